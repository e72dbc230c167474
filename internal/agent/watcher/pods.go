package watcher

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// reconcilePod gives a pod a port, and that its groups. It waits for neither: their workers wake it.
func (w *watcher) reconcilePod(ctx context.Context, request reconcile.Request) (done reconcile.Result, err error) {
	p := pod{Pod: &corev1.Pod{}}
	if err := w.cache.Get(ctx, request.NamespacedName, p.Pod); err != nil || !needsPort(p.Pod) {
		return done, client.IgnoreNotFound(err)
	}
	if p.namespace, err = w.namespace(ctx, p.Namespace); err != nil {
		return done, err
	}
	policies, err := w.policies(ctx)
	if err != nil {
		return done, err
	}
	port, has, err := w.claim(ctx, p, len(policies.IdleGroups(p.Namespace)) == 0)
	if err != nil || !has {
		return done, err
	}
	groups, made, failure := w.groups.idsOf(policies.GroupsOf(p.forPolicy()))
	if !made {
		if failure != nil {
			w.warn(p.Pod, "PolicyNotApplied", failure.Error())
		}
		return done, nil
	}
	name := p.Spec.NodeName
	if p.keepsPort() {
		name = p.Namespace + "/" + p.Name
	}
	if err := w.recast(ctx, p.Spec.NodeName, port.PluggedPort, name, p.role(), groups); err != nil {
		w.warn(p.Pod, "PolicyNotApplied", err.Error())
		return done, err
	}
	return done, w.annotate(ctx, p, port)
}

func (w *watcher) claim(ctx context.Context, p pod, closed bool) (port slot, has bool, err error) {
	pool := w.pools.get(p.Spec.NodeName)
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pods, err := w.podsOn(ctx, p.Spec.NodeName)
	if err != nil || !slices.ContainsFunc(pods, func(other pod) bool { return other.UID == p.UID }) {
		return port, false, err
	}
	s := pool.settle(pods, w.now())[p.UID]
	if subnet, known := w.knownSubnet(p.namespace); s == nil && known {
		s = pool.take(p, subnet.id, closed)
	}
	if bound, _ := binding.Of(p.Pod); s != nil && (s.ID == bound.ID || pool.ready(s)) {
		return *s, true, nil
	}
	// Only once, or a worker that keeps failing would get no pause.
	if !pool.asked[p.UID] {
		pool.asked[p.UID] = true
		w.nodeQueue.wake(types.NamespacedName{Name: p.Spec.NodeName})
	}
	return port, false, nil
}

// recast makes no call for a port that is as it should be, as a warm one mostly is.
func (w *watcher) recast(ctx context.Context, node string, port cloud.PluggedPort, name, role string, groups []string) error {
	if port.OwnerTag.Role == role && hasGroups(port, groups) {
		return nil
	}
	port.Name, port.OwnerTag, port.SecurityGroups = w.name(name), w.ownerTag(role), groups
	w.groups.leaving.RLock()
	reply, err := w.cloud.RecastPort(ctx, port.Port)
	w.groups.leaving.RUnlock()
	w.pools.get(node).wrote(port.ID, reply, err)
	return err
}

func hasGroups(port cloud.PluggedPort, sorted []string) bool {
	return port.Revision != unknownRevision && slices.Equal(slices.Sorted(slices.Values(port.SecurityGroups)), sorted)
}

func (w *watcher) annotate(ctx context.Context, p pod, port slot) (err error) {
	before, wasBound := binding.Of(p.Pod)
	// A port that was taken off its trunk comes back under another tag.
	if before.ID == port.ID && (before.Tag == port.tag || port.tag == 0) {
		return nil
	}
	subnet, _ := w.knownSubnet(p.namespace)
	// A kept port stays on its subnet when the namespace gets another.
	if own := port.SubnetID(); own != subnet.id {
		if subnet, err = w.findSubnet(ctx, own); err != nil {
			return err
		}
	}
	bound := binding.Port{
		Pod: p.UID, Binding: binding.Interface, ID: port.ID, MAC: port.MAC,
		Address: netip.PrefixFrom(port.Address(), subnet.cidr.Bits()), Gateway: subnet.gateway, MTU: subnet.mtu,
	}
	if subnet.ipv6.id != "" {
		bound.IPv6, bound.IPv6Gateway = netip.PrefixFrom(port.IPv6().Address, subnet.ipv6.cidr.Bits()), subnet.ipv6.gateway
	}
	if port.tag != 0 {
		bound.Binding, bound.Tag, bound.Parent = binding.VLAN, port.tag, w.pools.get(p.Spec.NodeName).nodesPort().MAC
	}
	// With the UID, the patch fails on a successor of the same name. A kubelet's updates do not get in its way.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": p.UID, "annotations": map[string]string{binding.Annotation: bound.String()}}})
	if err := w.cache.Patch(ctx, p.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return client.IgnoreNotFound(err)
	}
	if port.tag != 0 {
		w.expectMore(ctx, p.Namespace)
	}
	if wasBound && p.Status.PodIP != "" {
		w.warn(p.Pod, "PortLost", fmt.Sprintf("Port %s was deleted or taken off its trunk, or has lost its ownership tag. Delete the pod to give it another.", before.ID))
	}
	if slices.ContainsFunc(p.forPolicy().Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }) {
		w.warn(p.Pod, "HostPortIgnored", "The pod's traffic does not pass through its node, so no hostPort works. Use its own address, or a Service.")
	}
	return nil
}
