package watcher

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// subnetAnnotation names, on a namespace, a subnet that exists already.
const subnetAnnotation = "terraform-provider-bay/subnet"

// subnet is where pods' ports are.
type subnet struct {
	id, networkID string
	cidr          netip.Prefix
	gateway       netip.Addr
	mtu           int
	// ipv6 is its neighbour, in a dual-stack cluster.
	ipv6 struct {
		id      string
		cidr    netip.Prefix
		gateway netip.Addr
	}
}

func newSubnet(network cloud.Network, ipv4, ipv6 cloud.Subnet) subnet {
	s := subnet{id: ipv4.ID, networkID: network.ID, cidr: ipv4.CIDR, gateway: ipv4.Gateway, mtu: network.MTU}
	s.ipv6.id, s.ipv6.cidr, s.ipv6.gateway = ipv6.ID, ipv6.CIDR, ipv6.Gateway
	return s
}

func (s subnet) ids() []string { return lo.Compact([]string{s.id, s.ipv6.id}) }

// namespaceNetwork is the subnet of a namespace's new pods.
type namespaceNetwork struct {
	making sync.Mutex
	known  atomic.Pointer[chosenSubnet]
	held   atomic.Pointer[hold]
}

type chosenSubnet struct {
	subnet
	annotation string
}

// knownSubnet never waits for the cloud.
func (w *watcher) knownSubnet(namespace *corev1.Namespace) (s subnet, known bool) {
	chosen := w.networks.get(namespace.UID).known.Load()
	if chosen == nil || chosen.annotation != namespace.Annotations[subnetAnnotation] {
		return subnet{}, false
	}
	return chosen.subnet, true
}

// provideSubnet finds the namespace's, or makes what that lacks.
func (w *watcher) provideSubnet(ctx context.Context, namespace *corev1.Namespace) (err error) {
	network := w.networks.get(namespace.UID)
	network.making.Lock()
	defer network.making.Unlock()
	if _, known := w.knownSubnet(namespace); known {
		return nil
	}
	var s subnet
	existing := namespace.Annotations[subnetAnnotation]
	if existing == "" {
		s, err = w.ownSubnet(ctx, namespace)
	} else if s, err = w.findSubnet(ctx, existing); err != nil {
		err = fmt.Errorf("the namespace's annotation %s: %w", subnetAnnotation, err)
	}
	if err == nil {
		network.known.Store(&chosenSubnet{s, existing})
	}
	return err
}

func (w *watcher) findSubnet(ctx context.Context, reference string) (subnet, error) {
	found, err := w.cloud.FindSubnet(ctx, "", reference)
	switch {
	case err != nil:
		return subnet{}, err
	case !found.Gateway.IsValid():
		return subnet{}, fmt.Errorf("subnet %s has no gateway, so its pods could reach no Service; give it one, on the cluster's router", reference)
	case found.ID == w.VIPSubnet:
		// Isolated pods admit that range, and trust its load balancers to apply their policies.
		return subnet{}, fmt.Errorf("subnet %s is for the Services' load balancers; name another", reference)
	}
	network, err := w.cloud.FindNetwork(ctx, found.NetworkID)
	if err != nil || w.IPv6.SubnetPool == "" {
		return newSubnet(network, found, cloud.Subnet{}), err
	}
	all, err := w.cloud.AllSubnetsOf(ctx, network.ID)
	all = lo.Filter(all, func(s cloud.Subnet, _ int) bool { return s.CIDR.Addr().Is6() && s.Gateway.IsValid() })
	if err == nil && len(all) != 1 {
		err = fmt.Errorf("the network of subnet %s has %d IPv6 subnets with a gateway, and pods here need exactly one", reference, len(all))
	}
	return newSubnet(network, found, lo.FirstOrEmpty(all)), err
}

func (w *watcher) ownSubnet(ctx context.Context, namespace *corev1.Namespace) (subnet, error) {
	ownerTag := w.ownerTag(roleNamespace + string(namespace.UID))
	networks, err := cloud.List[cloud.Network](ctx, w.cloud, cloud.Networks)
	if err != nil {
		return subnet{}, err
	}
	subnets, err := cloud.List[cloud.Subnet](ctx, w.cloud, cloud.Subnets)
	if err != nil {
		return subnet{}, err
	}
	own, _ := lo.Find(subnets, func(s cloud.Subnet) bool { return s.OwnerTag == ownerTag && s.CIDR.Addr().Is4() })
	ipv6, _ := lo.Find(subnets, func(s cloud.Subnet) bool { return s.OwnerTag == ownerTag && s.CIDR.Addr().Is6() })
	network, made := lo.Find(networks, func(n cloud.Network) bool { return n.ID == own.NetworkID || (own.ID == "" && n.OwnerTag == ownerTag) })
	if !made {
		if network, err = w.cloud.CreateNetworkWithin(ctx, ownerTag, w.name(namespace.Name), w.MTU); err != nil {
			return subnet{}, err
		}
	}
	if own.ID == "" {
		w.Log(ctx, "Making the subnet of namespace "+namespace.Name)
		if own, err = w.cloud.CreatePooledSubnet(ctx, network, w.SubnetPool, w.PodRange); err != nil {
			return subnet{}, err
		}
	}
	if ipv6.ID == "" && w.IPv6.SubnetPool != "" {
		if ipv6, err = w.cloud.CreatePooledSubnet(ctx, network, w.IPv6.SubnetPool, w.IPv6.Pods); err != nil {
			return subnet{}, err
		}
	}
	s := newSubnet(network, own, ipv6)
	return s, w.route(ctx, s.ids()...)
}

func (w *watcher) route(ctx context.Context, subnetIDs ...string) error {
	for _, id := range subnetIDs {
		if err := w.cloud.AttachSubnet(ctx, cloud.Router{Object: cloud.Object{ID: w.Router, Name: w.Cluster.Name}}, id); err != nil {
			return err
		}
	}
	return nil
}
