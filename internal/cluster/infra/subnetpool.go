package infra

import (
	"context"
	"slices"

	"go4.org/netipx"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Where pods are ports, the provider makes what is there for the cluster's life: a
// pool for the namespaces' subnets, and a subnet for the Services. The agent makes the rest.

const (
	subnetPool   reconcile.Kind = "subnet pool"
	serviceRoute reconcile.Kind = "route to Services"
)

// agentsLeast is what the agent takes at once, for the API's Service and for DNS.
var agentsLeast = cloud.Amounts{
	cloud.NetworkQuota: 1, cloud.SubnetQuota: 1, cloud.PortQuota: 5, cloud.SecurityGroupQuota: 2, cloud.RuleQuota: 4,
	cloud.BalancerQuota: 2, cloud.ListenerQuota: 4, cloud.PoolQuota: 4, cloud.MemberQuota: 7, cloud.MonitorQuota: 3,
}

var subnetPools = kind[cloud.SubnetPool]{
	noun: subnetPool, in: cloud.SubnetPools, onNetwork: true,
	of:       func(o *model.Observed) *model.Set[cloud.SubnetPool] { return &o.SubnetPools },
	absent:   func(c *model.Cluster) bool { return !hasPodNetwork(c) },
	complete: observeServiceRoute, plan: planPodNetwork,
	holds: one[cloud.SubnetPool](cloud.SubnetPoolQuota), tagged: every[cloud.SubnetPool],
	idle: always[cloud.SubnetPool], deleteAfter: networkUsers,
}

// hasPodNetwork also goes by the Services' network, which is made before the rest and deleted after it.
func hasPodNetwork(c *model.Cluster) bool {
	return c.Observed.Networks.Has(model.RoleServices) || c.Spec.Settings.NativePods()
}

func observeServiceRoute(ctx context.Context, o *observer) ([]cloud.SubnetPool, error) {
	r, services := o.Observed.Routers.Get(model.RoleRouter), o.Observed.Subnets.Get(model.RoleServices)
	if r.ID == "" || services.ID == "" {
		return nil, nil
	}
	plugged, err := o.Cloud.PortsOf(ctx, r.ID)
	o.Observed.ServicesRouted = slices.ContainsFunc(plugged, func(p cloud.PluggedPort) bool { return p.IsRouterInterfaceOn(services.ID) })
	return nil, err
}

func planPodNetwork(p *task.Plan, _ model.Roster) {
	s, name := p.Spec.Settings, p.Name(model.RoleServices)
	if s.ExistingNetwork() || !s.NativePods() {
		return
	}
	planNetwork(p, model.RoleServices, name)
	if !p.Observed.Subnets.Has(model.RoleServices) {
		p.Quota.Take(cloud.Amounts{cloud.SubnetQuota: 1})
		p.Add(subnet.Create(name).Because(s.Labels[spec.ServiceRange]), task.After{network.Named(name)}, createServiceSubnet)
	}
	if !p.Observed.ServicesRouted {
		p.Quota.Take(cloud.Amounts{cloud.PortQuota: 1})
		after := task.After{subnet.Named(name), router.Any(), route.Any()}
		p.Add(serviceRoute.Create(name).As("attach subnet {name} to the router"), after, func(ctx context.Context, e *task.Env) error {
			return e.Cloud.AttachSubnet(ctx, e.Observed.Routers.Get(model.RoleRouter), e.Observed.Subnets.Get(model.RoleServices).ID)
		})
	}
	if needs, pool := s.DriverNeeds(), p.Name(model.RolePods); !p.Observed.SubnetPools.Has(model.RolePods) {
		p.Quota.Take(cloud.Amounts{cloud.SubnetPoolQuota: 1})
		p.Quota.Take(agentsLeast)
		p.Add(subnetPool.Create(pool).Because(needs.Pods.CIDR.String()), task.After{network.Named(name)}, func(ctx context.Context, e *task.Env) error {
			return e.Observed.SubnetPools.Keep(e.Cloud.CreateSubnetPool(ctx, e.TagFor(model.RolePods), pool, needs.Pods.CIDR, needs.Native.SubnetBits))
		})
	}
}

// createServiceSubnet keeps Neutron out of the cluster IPs. The first of those is the API's, so the gateway is at the other end.
func createServiceSubnet(ctx context.Context, e *task.Env) error {
	whole := e.Spec.Settings.Labels.CIDR(spec.ServiceRange)
	return e.Observed.Subnets.Keep(e.Cloud.CreateSplitSubnet(ctx, cloud.Subnet{
		Object:    cloud.Object{Name: e.Name(model.RoleServices), OwnerTag: e.TagFor(model.RoleServices)},
		NetworkID: e.Observed.Networks.Get(model.RoleServices).ID, CIDR: whole, Gateway: netipx.PrefixLastIP(whole).Prev(),
	}, netipx.PrefixLastIP(e.Spec.Settings.ClusterIPs()).Next()))
}
