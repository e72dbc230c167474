package acceptance

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform.local/local/terraform-provider-bay/internal/pki/pkitest"
)

// checkServedIngress has the agent serve an Ingress and renew its certificate. It leaves both to the destroy.
func (c *cluster) checkServedIngress(t *testing.T) {
	if onOVN() {
		t.Skip("OVN reads no HTTP")
	}
	const host = "www.example.com"
	in := c.newNamespace(t, nil)
	front, back := c.start(t, c.whoPod(c.workers[0], in, webPort), corev1.PodRunning), c.start(t, c.whoPod(c.workers[0], in, webPort), corev1.PodRunning)
	serve := func(pod *corev1.Pod, kind corev1.ServiceType, port int32, annotations map[string]string) {
		must(c.api.Services(in).Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Annotations: annotations},
			Spec:       corev1.ServiceSpec{Type: kind, Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(webPort)}}},
		}, metav1.CreateOptions{}))(t)
	}
	secret := func(chain, key string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "site"}, Type: corev1.SecretTypeTLS, StringData: map[string]string{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}}
	}
	chain, key := pkitest.Server(t, host)
	must(c.api.Secrets(in).Create(t.Context(), secret(chain, key), metav1.CreateOptions{}))(t)
	serve(back, corev1.ServiceTypeNodePort, 80, nil)
	ingresses := c.client.NetworkingV1().Ingresses(in)
	must(ingresses.Create(t.Context(), &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "site"}, Spec: networkingv1.IngressSpec{
		TLS: []networkingv1.IngressTLS{{SecretName: "site"}},
		Rules: []networkingv1.IngressRule{{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
			Paths: []networkingv1.HTTPIngressPath{{Path: "/name", PathType: new(networkingv1.PathTypeExact), Backend: networkingv1.IngressBackend{
				Service: &networkingv1.IngressServiceBackend{Name: back.Name, Port: networkingv1.ServiceBackendPort{Number: 80}},
			}}},
		}}}},
	}}, metav1.CreateOptions{}))(t)
	serve(front, corev1.ServiceTypeLoadBalancer, 443, map[string]string{"terraform-provider-bay/ingress": "site", "terraform-provider-bay/http-redirect": "true"})

	renewed, renewedKey := pkitest.Server(t, host)
	b := browser{trusted: pkitest.Trusting(chain, renewed)}
	eventually(t, "the Ingress to have an address", func() error {
		at := must(ingresses.Get(t.Context(), "site", metav1.GetOptions{}))(t).Status.LoadBalancer.Ingress
		if len(at) == 0 {
			return fmt.Errorf("its Service has %v", must(c.api.Services(in).Get(t.Context(), front.Name, metav1.GetOptions{}))(t).Status)
		}
		b.address = at[0].IP
		return nil
	})
	checkAnswers(t, b.get("https://"+host+"/name"), []string{back.Name})
	checkAnswers(t, b.get("https://"+host+"/./name"), []string{front.Name})
	checkAnswers(t, b.get("http://"+host+"/name"), []string{"308 https://" + host + "/name"})

	defer keepAsking(t, b.get("https://"+host+"/name"))()
	must(c.api.Secrets(in).Update(t.Context(), secret(renewed, renewedKey), metav1.UpdateOptions{}))(t)
	checkAnswers(t, browser{b.address, pkitest.Trusting(renewed)}.get("https://"+host+"/name"), []string{back.Name})
	eventually(t, "the old certificate to go", func() error {
		if all := certificatesOf(t, c.attributes["id"]); len(all) != 1 {
			return fmt.Errorf("there are %v", all)
		}
		return nil
	})
}
