package infra

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/samber/lo"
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
	complete: observeRoutes, plan: planPodNetwork,
	holds: one[cloud.SubnetPool](cloud.SubnetPoolQuota), tagged: every[cloud.SubnetPool],
	idle: always[cloud.SubnetPool], deleteAfter: networkUsers,
}

// hasPodNetwork also goes by the Services' network, which is made before the rest and deleted after it.
func hasPodNetwork(c *model.Cluster) bool {
	return c.Observed.Networks.Has(model.RoleServices) || c.Spec.Settings.NativePods()
}

func observeRoutes(ctx context.Context, o *observer) ([]cloud.SubnetPool, error) {
	if err := findServicesRouter(ctx, o); err != nil {
		return nil, err
	}
	r := o.Router()
	if r.ID == "" || !slices.ContainsFunc(append([]string{model.RoleServices}, ipv6Roles...), o.Observed.Subnets.Has) {
		return nil, nil
	}
	plugged, err := o.Cloud.PortsOf(ctx, r.ID)
	routed := func(role string, _ int) bool {
		return slices.ContainsFunc(plugged, func(p cloud.PluggedPort) bool { return p.IsRouterInterfaceOn(o.Observed.Subnets.Get(role).ID) })
	}
	o.Observed.ServicesRouted, o.Observed.RoutedIPv6 = routed(model.RoleServices, 0), lo.Filter(ipv6Roles, routed)
	return nil, err
}

// findServicesRouter is for clearing an abandoned cluster, whose settings are lost.
func findServicesRouter(ctx context.Context, o *observer) error {
	services := o.Observed.Subnets.Get(model.RoleServices)
	if !o.InFlight.Destroying || services.ID == "" || o.Router().ID != "" {
		return nil
	}
	all, err := o.Cloud.ListPorts(ctx, services.NetworkID)
	ipv6 := o.Observed.Subnets.Get(model.RoleServices + model.InIPv6)
	found, _ := lo.Find(all, func(p cloud.Port) bool { return p.IsRouterInterfaceOn(services.ID) || p.IsRouterInterfaceOn(ipv6.ID) })
	o.Observed.ServicesRouterID = found.DeviceID
	return err
}

func planPodNetwork(p *task.Plan, _ model.Roster) {
	s, name := p.Spec.Settings, p.Name(model.RoleServices)
	if !s.NativePods() {
		return
	}
	planNetwork(p, model.RoleServices, name)
	planServiceSubnet(p, model.RoleServices, s.Labels.CIDR(spec.ServiceRange), s.ClusterIPs())
	if !p.Observed.SubnetPools.Has(model.RolePods) {
		p.Quota.TakeElsewhere(agentsLeast)
	}
	planPool(p, model.RolePods, s.DriverNeeds().Pods.CIDR, s.DriverNeeds().Native.SubnetBits)
	if s.DualStack() {
		planPool(p, model.RolePods+model.InIPv6, s.IPv6Pods(), spec.IPv6NodeBits)
	}
	moved := p.State.Provisioned && s.ExistingNetwork() && !slices.Contains(p.Observed.AttachedRouters, p.Router().ID)
	if moved {
		p.Warnf("The nodes' subnet is no longer on router %s, and so is cut off from the pods and Services. Attach it again. "+
			"If that router is gone, take a snapshot and replace the cluster.", p.Router().ID)
	} else if !p.Observed.ServicesRouted {
		p.Quota.TakeElsewhere(cloud.Amounts{cloud.PortQuota: 1})
		after := task.After{subnet.Named(name), router.Any(), route.Any(), subnetPool.Any()}
		p.Add(serviceRoute.Create(name).As("attach subnet {name} to the router"), after, routeServices)
	}
	if role := model.RoleServices + model.InIPv6; s.DualStack() {
		planServiceSubnet(p, role, s.Labels.CIDR(spec.IPv6ServiceRange), s.IPv6ClusterIPs())
		if !moved {
			planIPv6Route(p, role, p.Name(role))
		}
	}
}

// routeServices looks at an existing router afterwards, as another cluster may have come to it since the plan.
func routeServices(ctx context.Context, e *task.Env) error {
	nodes := e.Spec.ExistingSubnet
	if err := e.Cloud.AttachSubnet(ctx, e.Router(), e.Observed.Subnets.Get(model.RoleServices).ID); err != nil || nodes.ID == "" || e.State.Provisioned {
		return err
	}
	var taken []cloud.TakenRange
	// A later pass would find the subnet attached, and not look.
	err := e.Retry(ctx, func(ctx context.Context) error {
		around, err := e.Cloud.Around(ctx, nodes.NetworkID, nodes.ID)
		if err == nil {
			taken, err = e.Cloud.RangesOf(ctx, around)
		}
		return err
	})
	for _, clash := range e.Spec.Clashes(taken) {
		err = errors.Join(err, errors.New(clash.Message))
	}
	return err
}

func planPool(p *task.Plan, role string, cidr netip.Prefix, bits int) {
	if name := p.Name(role); !p.Observed.SubnetPools.Has(role) {
		p.Quota.Take(cloud.Amounts{cloud.SubnetPoolQuota: 1})
		p.Add(subnetPool.Create(name).Because(cidr.String()), task.After{network.Named(p.Name(model.RoleServices))}, func(ctx context.Context, e *task.Env) error {
			return e.Observed.SubnetPools.Keep(e.Cloud.CreateSubnetPool(ctx, e.TagFor(role), name, cidr, bits))
		})
	}
}

// planServiceSubnet keeps Neutron out of the cluster IPs. The first of those is the API's, so the gateway is at the other end.
func planServiceSubnet(p *task.Plan, role string, whole, clusterIPs netip.Prefix) {
	if p.Observed.Subnets.Has(role) {
		return
	}
	p.Quota.Take(cloud.Amounts{cloud.SubnetQuota: 1})
	after := task.After{network.Named(p.Name(model.RoleServices)), subnet.Named(p.Name(model.RoleServices))}
	p.Add(subnet.Create(p.Name(role)).Because(whole.String()), after, func(ctx context.Context, e *task.Env) error {
		return e.Observed.Subnets.Keep(e.Cloud.CreateSplitSubnet(ctx, cloud.Subnet{
			Object:    cloud.Object{Name: e.Name(role), OwnerTag: e.TagFor(role)},
			NetworkID: e.Observed.Networks.Get(model.RoleServices).ID, CIDR: whole, Gateway: netipx.PrefixLastIP(whole).Prev(),
		}, netipx.PrefixLastIP(clusterIPs).Next()))
	})
}
