package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// keepFor is how long a kept port outlasts both its pod and its place in a StatefulSet.
	keepFor = time.Hour
	// vacatePause is the wait for the nodes to let go of a deleted namespace's ports.
	vacatePause = 15 * time.Second
)

// Each collection lists the cloud first and then asks the API server itself, so that
// whatever it finds in the one was made for something that the other still shows.
func (w *watcher) collectOrphans(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if w.groups.urgent.Load() {
		return reconcile.Result{RequeueAfter: vacatePause}, nil
	}
	pause, err := resync, w.collectBalancers(ctx)
	if w.nativePods() {
		pending, failure := w.collectPodNetwork(ctx)
		if err = errors.Join(err, failure); pending {
			pause = vacatePause
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: pause}, nil
}

// collectBalancers is for Services whose finalizer was taken off, or that a restored etcd has never had.
func (w *watcher) collectBalancers(ctx context.Context) error {
	balancers, err := w.cloud.ListLoadBalancers(ctx, cloud.Owner{})
	if err != nil {
		return err
	}
	ips, err := cloud.List[cloud.FloatingIP](ctx, w.cloud, cloud.FloatingIPs)
	if err != nil {
		return err
	}
	secrets, err := w.certificates(ctx)
	if err != nil {
		return err
	}
	var services corev1.ServiceList
	if err := w.live.List(ctx, &services); err != nil {
		return err
	}
	owners := map[cloud.Owner]bool{}
	for _, lb := range balancers {
		owners[lb.WithOwnerFromTags().OwnerTag.Owner] = true
	}
	for _, ip := range ips {
		owners[ip.OwnerTag.Owner] = true
	}
	certified := lo.Keyify(lo.Map(secrets, func(s cloud.Secret, _ int) cloud.Owner { return s.OwnerTag.Owner }))
	for _, owner := range lo.Union(lo.Keys(owners), lo.Keys(certified)) {
		uid, ours := owner.MadeIn(w.Cluster)
		if ours && !slices.ContainsFunc(services.Items, func(s corev1.Service) bool {
			return string(s.UID) == uid && (w.serves(&s) || slices.Contains(s.Finalizers, addon.AgentFinalizer))
		}) {
			record := w.services().Resident(owner, netip.Addr{})
			record.HasCertificates = lo.HasKey(certified, owner)
			err = errors.Join(err, w.services().Delete(ctx, record))
		}
	}
	return err
}

// certificates has none where the agent may store none.
func (w *watcher) certificates(ctx context.Context) ([]cloud.Secret, error) {
	if !w.cloud.HasSecrets() {
		return nil, nil
	}
	secrets, err := w.cloud.ListCertificates(ctx, w.Cluster.ID+".")
	return secrets, lo.Ternary(cloud.Refused(err), nil, err)
}

func (w *watcher) collectPodNetwork(ctx context.Context) (pending bool, err error) {
	ports, err := w.cloud.ListPorts(ctx, "")
	if err != nil {
		return false, err
	}
	networks, err := cloud.List[cloud.Network](ctx, w.cloud, cloud.Networks)
	if err != nil {
		return false, err
	}
	var namespaces corev1.NamespaceList
	if err := w.live.List(ctx, &namespaces); err != nil {
		return false, err
	}
	uids := map[string]types.UID{}
	alive := map[types.UID]bool{}
	for _, namespace := range namespaces.Items {
		uids[namespace.Name], alive[namespace.UID] = namespace.UID, true
	}
	err = errors.Join(w.collectPorts(ctx, ports, uids, alive), w.releaseStrayVIPs(ctx, ports))

	for _, network := range networks {
		uid, forNamespace := strings.CutPrefix(network.OwnerTag.Role, roleNamespace)
		if network.OwnerTag.Owner != w.Cluster.Agent() || !forNamespace {
			continue
		}
		on := slices.DeleteFunc(slices.Clone(ports), func(p cloud.Port) bool { return p.NetworkID != network.ID })
		switch chosen := w.networks.get(types.UID(uid)).known.Load(); {
		case alive[types.UID(uid)]:
			if chosen != nil && chosen.networkID == network.ID {
				err = errors.Join(err, w.route(ctx, lo.Reject(chosen.ids(), func(id string, _ int) bool {
					return slices.ContainsFunc(on, func(p cloud.Port) bool { return p.IsRouterInterfaceOn(id) })
				})...))
			}
		case w.groups.urgent.Load(), slices.ContainsFunc(on, func(p cloud.Port) bool { return p.OwnerTag.Owner == w.Cluster.Agent() }):
			pending = true
		default:
			w.Log(ctx, "Deleting network "+network.Name)
			w.networks.forget(types.UID(uid))
			err = errors.Join(err, w.cloud.DeleteRoutedNetwork(ctx, network))
		}
	}
	return pending, err
}

// collectPorts deletes the kept ports that nobody will come back for. Any other is its node's worker's.
func (w *watcher) collectPorts(ctx context.Context, ports []cloud.Port, uids map[string]types.UID, alive map[types.UID]bool) error {
	wanted, err := w.keptRoles(ctx, uids)
	if err != nil {
		return err
	}
	// Open vSwitch's agent leaves its device owner on a port that has left its trunk.
	var trunks []cloud.Trunk
	if slices.ContainsFunc(ports, func(p cloud.Port) bool { return p.DeviceOwner == cloud.SubPortOwner }) {
		if trunks, err = cloud.List[cloud.Trunk](ctx, w.cloud, cloud.Trunks); err != nil {
			return err
		}
	}
	unclaimed := map[string]time.Time{}
	for _, port := range ports {
		if port.OwnerTag.Owner != w.Cluster.Agent() {
			continue
		}
		if node, pooled := strings.CutPrefix(port.OwnerTag.Role, rolePool); pooled {
			if w.cache.Get(ctx, types.NamespacedName{Name: node}, &corev1.Node{}) != nil {
				w.nodeQueue.wake(types.NamespacedName{Name: node})
			}
			continue
		}
		// A second port in the role is unclaimed once the pod has the first.
		carried := slices.ContainsFunc(trunks, func(t cloud.Trunk) bool { return t.Carries(port.ID) })
		if id, claimed := wanted[port.OwnerTag.Role]; port.DeviceID != "" || carried || (claimed && cmp.Or(id, port.ID) == port.ID) {
			continue
		}
		unclaimed[port.ID] = cmp.Or(w.unclaimed[port.ID], w.now())
		namespace, _, _ := strings.Cut(strings.TrimPrefix(port.OwnerTag.Role, roleKept), "/")
		if !alive[types.UID(namespace)] || w.now().Sub(unclaimed[port.ID]) >= keepFor {
			w.Log(ctx, "Deleting port "+port.Name)
			err = errors.Join(err, w.cloud.Delete(ctx, cloud.Ports, port.Object))
		}
	}
	w.unclaimed = unclaimed
	return err
}

// keptRoles has those of the pods that there are or should be, each with the ID of the pod's port if it has one.
func (w *watcher) keptRoles(ctx context.Context, namespaces map[string]types.UID) (map[string]string, error) {
	var sets appsv1.StatefulSetList
	var pods corev1.PodList
	if err := cmp.Or(w.live.List(ctx, &sets), w.cache.List(ctx, &pods)); err != nil {
		return nil, err
	}
	roles := map[string]string{}
	for _, set := range sets.Items {
		first := cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start
		for i := range min(*cmp.Or(set.Spec.Replicas, new(int32(1))), maxKeptReplicas) {
			roles[keptRole(namespaces[set.Namespace], fmt.Sprintf("%s-%d", set.Name, first+i))] = ""
		}
	}
	for _, p := range pods.Items {
		port, _ := binding.Of(&p)
		roles[keptRole(namespaces[p.Namespace], p.Name)] = port.ID
	}
	return roles, nil
}

// maxKeptReplicas keeps a mistyped count from using up the watcher's memory.
const maxKeptReplicas = 10_000

// releaseStrayVIPs frees the cluster IPs that Octavia has kept from a create call which it refused as the last watcher died.
func (w *watcher) releaseStrayVIPs(ctx context.Context, ports []cloud.Port) error {
	balancers, err := w.cloud.ListLoadBalancers(ctx, cloud.Owner{})
	strays := slices.DeleteFunc(slices.Clone(ports), func(p cloud.Port) bool {
		return p.VIPOf() == "" || p.SubnetID() != w.VIPSubnet ||
			slices.ContainsFunc(balancers, func(lb cloud.LoadBalancer) bool { return lb.ID == p.VIPOf() })
	})
	if err != nil || len(strays) == 0 {
		return err
	}
	done, err := w.cloud.BalancerTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	return w.services().ReleaseStrayVIPs(ctx, strays)
}
