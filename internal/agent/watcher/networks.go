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
}

// namespaceNetwork is the subnet of a namespace's new pods.
type namespaceNetwork struct {
	making sync.Mutex
	known  atomic.Pointer[chosenSubnet]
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

// subnetOf makes what the namespace lacks.
func (w *watcher) subnetOf(ctx context.Context, namespace *corev1.Namespace) (s subnet, err error) {
	network := w.networks.get(namespace.UID)
	network.making.Lock()
	defer network.making.Unlock()
	if s, known := w.knownSubnet(namespace); known {
		return s, nil
	}
	existing := namespace.Annotations[subnetAnnotation]
	if existing == "" {
		s, err = w.ownSubnet(ctx, namespace)
	} else if s, err = w.findSubnet(ctx, existing); err != nil {
		err = fmt.Errorf("the namespace's annotation %s: %w", subnetAnnotation, err)
	}
	if err == nil {
		network.known.Store(&chosenSubnet{s, existing})
	}
	return s, err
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
	return subnet{found.ID, network.ID, found.CIDR, found.Gateway, network.MTU}, err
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
	own, _ := lo.Find(subnets, func(s cloud.Subnet) bool { return s.OwnerTag == ownerTag })
	network, made := lo.Find(networks, func(n cloud.Network) bool { return n.ID == own.NetworkID || (own.ID == "" && n.OwnerTag == ownerTag) })
	if !made {
		if network, err = w.cloud.CreateNetwork(ctx, ownerTag, w.name(namespace.Name)); err != nil {
			return subnet{}, err
		}
	}
	if own.ID == "" {
		w.Log(ctx, "Making the subnet of namespace "+namespace.Name)
		if own, err = w.cloud.CreatePooledSubnet(ctx, network, w.SubnetPool); err != nil {
			return subnet{}, err
		}
	}
	return subnet{own.ID, network.ID, own.CIDR, own.Gateway, network.MTU}, w.route(ctx, own.ID)
}

func (w *watcher) route(ctx context.Context, subnetID string) error {
	return w.cloud.AttachSubnet(ctx, cloud.Router{Object: cloud.Object{ID: w.Router, Name: w.Cluster.Name}}, subnetID)
}
