package service

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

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
	s.Ports = lo.Map(s.Ports, func(p Port, _ int) Port {
		p.OnWorkers, p.Targets = lo.FirstOrEmpty(p.Targets).Port(), nil
		return p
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
		fleet.SubnetIDs = lo.Union(fleet.SubnetIDs, []string{port.SubnetID()})
		switch node, _ := (spec.Settings{Name: port.OwnerTag.Name}).NodeNamed(name); {
		case node.Master():
			fleet.ClusterID = clusterID // a list without any is not to be believed
		case !node.Surge && port.DeviceID != "":
			fleet.Workers = append(fleet.Workers, balancer.Worker{Group: node.Group, Address: port.Address(), SubnetID: port.SubnetID()})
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
		workers = lo.UniqBy(lo.FlatMap(r.Observed.Balancer().Tree.Pools, func(pool cloud.Pool, _ int) []balancer.Worker {
			return lo.Map(pool.Members, func(m cloud.Member, _ int) balancer.Worker {
				return balancer.Worker{Group: want.Group, Address: m.Address, SubnetID: m.SubnetID}
			})
		}), func(w balancer.Worker) netip.Addr { return w.Address })
	}
	lb.Routes = lo.Map(lb.Routes, func(route cloud.Route, _ int) cloud.Route {
		f, _ := balancer.FollowingOf(route.Pool)
		route.Pool.Members = f.Members(lb.Provider, lb.SubnetID, workers)
		return route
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
