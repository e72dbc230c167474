package infra

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const (
	network reconcile.Kind = "network"
	vacancy reconcile.Kind = "vacancy"

	// strangerPolls gives Octavia a moment to take its own ports away.
	strangerPolls = 5
)

var networks = kind[cloud.Network]{
	noun: network, in: cloud.Networks, onNetwork: true,
	of:     func(o *model.Observed) *model.Set[cloud.Network] { return &o.Networks },
	absent: makesNoNetwork,
	plan: func(p *task.Plan, _ model.Roster) {
		if !p.Spec.Settings.ExistingNetwork() {
			planNetwork(p, model.RoleNetwork, p.Spec.Settings.Name)
		}
	},
	holds: one[cloud.Network](cloud.NetworkQuota), tagged: every[cloud.Network],
	inUse: func(c *model.Cluster, n cloud.Network) bool {
		return slices.ContainsFunc(c.Observed.Subnets.All(), func(s cloud.Subnet) bool { return s.NetworkID == n.ID })
	},
	idle:        always[cloud.Network], // Neutron itself keeps one that is not
	deleteAfter: task.After{subnet.Any(), subnetPool.Any(), vacancy.Any()},
}

func makesNoNetwork(c *model.Cluster) bool {
	return c.Spec.ExistingSubnet.ID != "" && !c.Spec.Settings.NativePods()
}

func planNetwork(p *task.Plan, role, name string) {
	if !p.Observed.Networks.Has(role) {
		p.Quota.Take(cloud.Amounts{cloud.NetworkQuota: 1})
		p.Add(network.Create(name), nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.Networks.Keep(e.Cloud.CreateNetworkWithin(ctx, e.TagFor(role), name, e.Spec.ExistingRouter.MTU))
		})
	}
}

// networkUsers are what a destroy must take off a network first.
var networkUsers = task.After{port.Any(), floatingIP.Any(), balancer.LoadBalancer.Any(), leftoverObjects.Any()}

// afterVacating comes after the check for strangers, so that a stranger's server keeps its route.
var afterVacating = append(task.After{vacancy.Any(), route.Any()}, networkUsers...)

func planVacating(p *task.Plan) {
	for _, n := range p.Observed.Networks.All() {
		if !p.Observed.Disowned(n.ID) || p.Has(networkUsers...) {
			p.Add(vacancy.Wait(n.Name).Hidden(), networkUsers, func(ctx context.Context, e *task.Env) error { return awaitVacancy(ctx, e, n) })
		}
	}
}

// awaitVacancy names the ports of others that keep a network from being deleted.
func awaitVacancy(ctx context.Context, e *task.Env, n cloud.Network) error {
	ours := func(p cloud.Port) bool {
		// DHCP, and OVN's metadata port, go with the network.
		return p.DeviceOwner == "network:dhcp" || p.DeviceOwner == "network:distributed" ||
			slices.ContainsFunc(routersOf(e.Cluster), func(r cloud.Router) bool { return r.ID == p.DeviceID })
	}
	polls := 0
	return e.Poll(ctx, func() (string, error) {
		left, err := e.Cloud.ListPorts(ctx, n.ID)
		left = slices.DeleteFunc(left, ours)
		if err == nil && polls == 0 {
			err = e.Octavia().ReleaseStrayVIPs(ctx, left)
		}
		if err == nil && len(left) > 0 && lo.EveryBy(left, cloud.Port.ChecksForOVN) {
			left, err = nil, e.Cloud.DeleteCheckPorts(ctx, left)
		}
		if polls++; err != nil || len(left) == 0 || polls < strangerPolls {
			return phrase.Pending(len(left), "port", "to leave the network"), err
		}
		return "", fmt.Errorf("network %s still has ports that are not the cluster's, and they were left alone:%s\n\nRemove them, or what they belong to, and destroy again",
			n.Name, describePorts(left))
	})
}
