package watcher

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A Service can name an Ingress of its namespace, whose routes and TLS Secrets its load balancer then serves.

// ingressOf returns the zero one if there is none.
func (w *watcher) ingressOf(ctx context.Context, s *corev1.Service) (ingress networkingv1.Ingress, err error) {
	if name := manifest.IngressOf(s); name != "" {
		err = w.cache.Get(ctx, types.NamespacedName{Namespace: s.Namespace, Name: name}, &ingress)
	}
	return ingress, client.IgnoreNotFound(err)
}

func (w *watcher) addIngress(ctx context.Context, objects *manifest.Objects) error {
	ingress, err := w.ingressOf(ctx, &objects.Service.Value)
	if ingress.Name == "" {
		return err
	}
	objects.Ingresses = []manifest.Object[networkingv1.Ingress]{{Origin: manifest.Origin("Ingress " + ingress.Name), Value: ingress}}
	for _, name := range manifest.BackendsOf(ingress) {
		backend := manifest.Object[corev1.Service]{Origin: manifest.Origin("Service " + name)}
		if err := w.cache.Get(ctx, types.NamespacedName{Namespace: ingress.Namespace, Name: name}, &backend.Value); err == nil {
			objects.Backends = append(objects.Backends, backend)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// addCertificates reads each Secret anew, as the agent may not watch them.
func (w *watcher) addCertificates(ctx context.Context, want *service.Service, ingress networkingv1.Ingress) (problems spec.Problems, err error) {
	for _, name := range lo.Compact(lo.Map(ingress.Spec.TLS, func(tls networkingv1.IngressTLS, _ int) string { return tls.SecretName })) {
		var secret corev1.Secret
		if err := w.live.Get(ctx, types.NamespacedName{Namespace: ingress.Namespace, Name: name}, &secret); err != nil {
			return nil, fmt.Errorf("reading a Secret of Ingress %s: %w", ingress.Name, err)
		}
		certificate, err := service.ReadCertificate(string(secret.Data[corev1.TLSCertKey]), string(secret.Data[corev1.TLSPrivateKeyKey]))
		if err != nil {
			problems.Errorf(nil, "", "In Secret %s, %s.", name, err)
		}
		want.HTTP.Certificates = append(want.HTTP.Certificates, certificate)
	}
	return problems, nil
}

// reportIngress gives it the Service's addresses, for people and for programs that keep DNS.
func (w *watcher) reportIngress(ctx context.Context, s *corev1.Service) error {
	ingress, err := w.ingressOf(ctx, s)
	before := ingress.DeepCopy()
	ingress.Status.LoadBalancer.Ingress = lo.Map(s.Status.LoadBalancer.Ingress, func(at corev1.LoadBalancerIngress, _ int) networkingv1.IngressLoadBalancerIngress {
		return networkingv1.IngressLoadBalancerIngress{IP: at.IP}
	})
	if ingress.Name == "" || equality.Semantic.DeepEqual(before.Status, ingress.Status) {
		return err
	}
	return client.IgnoreNotFound(w.cache.Status().Patch(ctx, &ingress, client.MergeFrom(before)))
}

// routers returns the Services that may route to an object, or by it.
func (w *watcher) routers(ctx context.Context, o client.Object) (names []types.NamespacedName) {
	var all corev1.ServiceList
	if err := w.cache.List(ctx, &all, client.InNamespace(o.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "The change takes effect at the next resync")
	}
	for s := range slices.Values(all.Items) {
		if manifest.IngressOf(&s) != "" {
			names = append(names, client.ObjectKeyFromObject(&s))
		}
	}
	return names
}
