package service

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A service that follows a cluster has no members in its Spec. They are observed, so that scaling changes no plan.

// AnyWorker stands for the endpoints until the ports that they get are settled.
var AnyWorker = netip.MustParseAddr("192.0.2.1")

// Workers names those that a service follows.
type Workers struct {
	ClusterID string `json:"cluster_id,omitempty"`
	// Group is empty for all.
	Group string `json:"worker_group,omitempty"`
}

// Fleet is what the project's ports show of a cluster.
type Fleet struct {
	// ClusterID is empty if they show nothing.
	ClusterID string            `json:"cluster_id"`
	Workers   []balancer.Worker `json:"workers,omitempty"`
	SubnetIDs []string          `json:"subnet_ids,omitempty"`
}

// Follow returns a service that sends to AnyWorker as one that sends to the workers.
func (s Service) Follow(workers Workers) Service {
	s.Workers, s.Addresses = workers, nil
	follow := func(p Port, _ int) Port {
		// A route may have endpoints of its own.
		if target := lo.FirstOrEmpty(p.Targets); target.Addr() == AnyWorker {
			p.OnWorkers, p.Targets = target.Port(), nil
		}
		return p
	}
	s.Ports = lo.Map(s.Ports, follow)
	s.HTTP.Routes = lo.Map(s.HTTP.Routes, func(r Route, i int) Route {
		r.Backend = follow(r.Backend, i)
		return r
	})
	return s
}

func (m Manager) observeFleet(ctx context.Context, clusterID string) (fleet Fleet, err error) {
	if clusterID == "" {
		return fleet, nil
	}
	ports, err := m.Cloud.ListPorts(ctx, "")
	for _, port := range ports {
		name, ofNode := strings.CutPrefix(port.OwnerTag.Role, cloud.NodeRolePrefix)
		if port.OwnerTag.ID != clusterID || !ofNode {
			continue
		}
		fleet.SubnetIDs = lo.Union(fleet.SubnetIDs, lo.Compact([]string{port.SubnetID(), port.IPv6().SubnetID}))
		switch node, _ := (spec.Settings{Name: port.OwnerTag.Name}).NodeNamed(name); {
		case node.Master():
			fleet.ClusterID = clusterID // a list without any is not to be believed
		case !node.Surge && port.DeviceID != "":
			fleet.Workers = append(fleet.Workers, balancer.Worker{Group: node.Group, Address: port.Address(), SubnetID: port.SubnetID(), IPv6: port.IPv6()})
		}
	}
	slices.SortFunc(fleet.Workers, func(a, b balancer.Worker) int { return a.Address.Compare(b.Address) })
	return fleet, err
}

// withMembers fills those in. Until the cluster has been observed, the pools keep the addresses that they have.
func (r *Record) withMembers(want Spec) cloud.BalancerSpec {
	lb, workers := want.Balancer, r.Observed.Fleet.Workers
	if want.ClusterID == "" {
		return lb
	}
	if r.Observed.Fleet.ClusterID != want.ClusterID {
		members := lo.FlatMap(r.Observed.Balancer().Tree.Pools, func(pool cloud.Pool, _ int) []cloud.Member { return pool.Members })
		workers = lo.Map(lo.UniqBy(members, func(m cloud.Member) netip.Addr { return m.Address }), func(m cloud.Member, _ int) balancer.Worker {
			if m.Address.Is6() {
				return balancer.Worker{Group: want.Group, IPv6: cloud.FixedIP{SubnetID: m.SubnetID, Address: m.Address}}
			}
			return balancer.Worker{Group: want.Group, Address: m.Address, SubnetID: m.SubnetID}
		})
	}
	front := balancer.Front{OVN: lb.Provider == cloud.OVN, SubnetID: lb.SubnetID, IPv4: want.Site.inFamily(AnyWorker), IPv6: want.Site.inFamily(netip.IPv6Loopback())}
	fill := func(pool cloud.Pool, _ int) cloud.Pool {
		if f, follows := balancer.FollowingOf(pool); follows {
			pool.Members = f.Members(front, pool, workers)
		}
		return pool
	}
	lb.PolicyPools = lo.Map(lb.PolicyPools, fill)
	lb.Routes = lo.Map(lb.Routes, func(r cloud.Route, i int) cloud.Route {
		return cloud.Route{Listener: r.Listener, Pool: fill(r.Pool, i)}
	})
	return lb
}

// Endpoints returns the addresses that the service is to send to.
func (r *Record) Endpoints() []netip.Addr {
	if r.Applied.ClusterID == "" {
		return r.Applied.Addresses
	}
	return lo.Map(balancer.Following{Group: r.Applied.Group}.Among(r.Observed.Fleet.Workers), func(w balancer.Worker, _ int) netip.Addr { return w.Address })
}

func checkFleet(fleet Fleet, want Spec) error {
	switch {
	case want.ClusterID == "":
		return nil
	case fleet.ClusterID == "":
		return fmt.Errorf("this project and region have no cluster with the ID %s; set cluster_id to the id of a bay_cluster", want.ClusterID)
	case !slices.Contains(fleet.SubnetIDs, want.Site.SubnetID):
		return fmt.Errorf("a cluster looks for its services only on its own subnets, and %s is none; set subnet_id to the cluster's", want.Site.SubnetID)
	default:
		return nil
	}
}

// SelectGroup applies the node selector as far as a service can without the cluster's API.
func (s *Service) SelectGroup() (problems spec.Problems) {
	selected, _ := labels.ConvertSelectorToLabelsMap(s.NodeSelector) // any other selector gives no group
	if group := selected[spec.GroupLabel]; s.Workers.ClusterID != "" && len(selected) == 1 && group != "" {
		s.Workers.Group = cmp.Or(s.Workers.Group, lo.Ternary(group == "default-worker", "worker", group))
	} else {
		problems.Errorf(spec.Path{"manifest"}, "Unsupported annotation", "Of the nodes' labels, only %s is known here, and only with cluster_id. "+
			"Select by that alone, or remove the annotation node-selector and list the wanted nodes in endpoints.", spec.GroupLabel)
	}
	return problems
}
