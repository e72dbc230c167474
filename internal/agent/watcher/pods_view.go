package watcher

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
)

const (
	// keepAnnotation, set to "true" on a pod, keeps its port for the next of its name.
	keepAnnotation = "terraform-provider-bay/keep-address"

	nodeIndex = "spec.nodeName"
)

// pod is one that is on a node and needs a port. It is shared with the cache, and never written to.
type pod struct {
	*corev1.Pod
	namespace *corev1.Namespace
}

func nodeOf(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }

func needsPort(p *corev1.Pod) bool {
	return p.Spec.NodeName != "" && !p.Spec.HostNetwork && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

// pods puts those first that run, and then the older ones.
func (w *watcher) pods(ctx context.Context, options ...client.ListOption) (found []pod, err error) {
	var all corev1.PodList
	if err := w.cache.List(ctx, &all, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	namespaces := map[string]*corev1.Namespace{}
	for i := range all.Items {
		p := &all.Items[i]
		if !needsPort(p) {
			continue
		}
		if namespaces[p.Namespace] == nil {
			// A pod can outlast a namespace whose finalizer was taken off. It keeps what it has, and holds nothing up.
			if namespaces[p.Namespace], err = w.namespace(ctx, p.Namespace); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
		found = append(found, pod{p, namespaces[p.Namespace]})
	}
	slices.SortFunc(found, func(a, b pod) int {
		return cmp.Or(min(len(b.Status.PodIP), 1)-min(len(a.Status.PodIP), 1), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	return found, nil
}

func (w *watcher) podsOn(ctx context.Context, node string) ([]pod, error) {
	return w.pods(ctx, client.MatchingFields{nodeIndex: node})
}

func (w *watcher) namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	return namespace, w.cache.Get(ctx, types.NamespacedName{Name: name}, namespace)
}

func (w *watcher) policies(ctx context.Context) (policy.Set, error) {
	var all networkingv1.NetworkPolicyList
	err := w.cache.List(ctx, &all, client.UnsafeDisableDeepCopy)
	return policy.Read(all.Items), err
}

func (p pod) keepsPort() bool {
	owner := metav1.GetControllerOf(p)
	if said, given := p.Annotations[keepAnnotation]; given {
		return said == "true"
	}
	// A static pod runs on while its mirror is made again.
	return owner != nil && (owner.Kind == "StatefulSet" || owner.Kind == "Node")
}

func keptRole(namespace types.UID, pod string) string {
	return roleKept + string(namespace) + "/" + digest(pod)
}

// role is that of the pod's port.
func (p pod) role() string {
	if p.keepsPort() {
		return keptRole(p.namespace.UID, p.Name)
	}
	return rolePool + p.Spec.NodeName
}

func (p pod) forPolicy() policy.Pod {
	port, _ := binding.Of(p.Pod)
	seen := policy.Pod{Namespace: p.Namespace, Node: p.Spec.NodeName, Labels: p.Labels, NamespaceLabels: p.namespace.Labels, Address: port.Address.Addr(), IPv6: port.IPv6.Addr()}
	for _, container := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		seen.Ports = append(seen.Ports, container.Ports...)
	}
	return seen
}
