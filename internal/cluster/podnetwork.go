package cluster

import (
	"context"
	"fmt"
	"slices"

	"go4.org/netipx"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Where pods are ports, the provider makes what is there for the cluster's life: a
// pool for the namespaces' subnets, and a subnet for the Services. The agent makes the rest.

const (
	keyServiceNetwork = "service network"
	keyServiceSubnet  = "service subnet"
	keySubnetPool     = "subnet pool"
)

// agentsLeast is what the agent takes at once, for the API's Service and for DNS.
var agentsLeast = cloud.Amounts{
	cloud.NetworkQuota: 1, cloud.SubnetQuota: 1, cloud.PortQuota: 5, cloud.SecurityGroupQuota: 2, cloud.RuleQuota: 4,
	cloud.BalancerQuota: 2, cloud.ListenerQuota: 4, cloud.PoolQuota: 4, cloud.MemberQuota: 7, cloud.MonitorQuota: 3,
}

// hasPodNetwork goes by the Services' network, which is made before the rest and deleted after it.
func (i *Inventory) hasPodNetwork() bool { return i.Networks.Has(roleServices) }

func (o observation) podNetwork(ctx context.Context) error {
	if !o.seen.hasPodNetwork() && !o.applied.Settings.NativePods() {
		return nil
	}
	if err := gather(ctx, o, cloud.SubnetPools, &o.before.SubnetPools, &o.seen.SubnetPools, o.Cloud.ListSubnetPools); err != nil {
		return err
	}
	prefer(&o.seen.SubnetPools, &o.before.SubnetPools, func(cloud.SubnetPool) bool { return false })
	router, subnet := o.seen.Routers.Get(roleRouter), o.seen.Subnets.Get(roleServices)
	if router.ID == "" || subnet.ID == "" {
		return nil
	}
	ports, err := o.Cloud.PortsOf(ctx, router.ID)
	o.seen.ServicesRouted = slices.ContainsFunc(ports, func(p cloud.PluggedPort) bool { return p.IsRouterInterfaceOn(subnet.ID) })
	return err
}

func (c *comparison) podNetwork() {
	name, needs := c.name(roleServices), c.want.Settings.DriverNeeds()
	if !c.seen.Networks.Has(roleServices) {
		c.take(cloud.Amounts{cloud.NetworkQuota: 1})
		c.add("create network "+name, keyServiceNetwork, nil, func(ctx context.Context, r *run) error {
			return r.seen.Networks.Keep(r.Cloud.CreateNetwork(ctx, r.mark(roleServices), name))
		})
	}
	if !c.seen.Subnets.Has(roleServices) {
		c.take(cloud.Amounts{cloud.SubnetQuota: 1})
		c.add(fmt.Sprintf("create subnet %s: %s", name, c.want.Settings.Labels[spec.ServiceRange]), keyServiceSubnet, []string{keyServiceNetwork},
			func(ctx context.Context, r *run) error { return r.createServiceSubnet(ctx) })
	}
	if !c.seen.ServicesRouted {
		c.take(cloud.Amounts{cloud.PortQuota: 1})
		c.add("attach subnet "+name+" to the router", "", []string{keyServiceSubnet, keyRouter, keyRoute}, func(ctx context.Context, r *run) error {
			return r.Cloud.AttachSubnet(ctx, r.seen.Routers.Get(roleRouter), r.seen.Subnets.Get(roleServices).ID)
		})
	}
	if !c.seen.SubnetPools.Has(rolePods) {
		c.take(cloud.Amounts{cloud.SubnetPoolQuota: 1})
		c.take(agentsLeast)
		c.add(fmt.Sprintf("create subnet pool %s: %s", c.name(rolePods), needs.Pods.CIDR), keySubnetPool, []string{keyServiceNetwork}, func(ctx context.Context, r *run) error {
			return r.seen.SubnetPools.Keep(r.Cloud.CreateSubnetPool(ctx, r.mark(rolePods), r.name(rolePods), needs.Pods.CIDR, needs.Native.SubnetBits))
		})
	}
}

// createServiceSubnet keeps Neutron out of the cluster IPs. The first of those is the API's, so the gateway is at the other end.
func (r *run) createServiceSubnet(ctx context.Context) error {
	whole := r.want.Settings.Labels.CIDR(spec.ServiceRange)
	return r.seen.Subnets.Keep(r.Cloud.CreateSplitSubnet(ctx, cloud.Subnet{
		Object:    cloud.Object{Name: r.name(roleServices), Mark: r.mark(roleServices)},
		NetworkID: r.seen.Networks.Get(roleServices).ID, CIDR: whole, Gateway: netipx.PrefixLastIP(whole).Prev(),
	}, netipx.PrefixLastIP(r.want.Settings.ClusterIPs()).Next()))
}

func (v view) podSite() *addon.PodNetwork {
	needs := v.want.Settings.DriverNeeds()
	if needs.Native == nil {
		return nil
	}
	return &addon.PodNetwork{
		RouterID: v.seen.Routers.Get(roleRouter).ID, SubnetPoolID: v.seen.SubnetPools.Get(rolePods).ID, ServiceSubnetID: v.seen.Subnets.Get(roleServices).ID,
		Range: needs.Pods.CIDR, Nodes: v.want.subnetCIDR(), Services: v.want.Settings.Labels.CIDR(spec.ServiceRange),
		PortsPerNode: needs.Native.PortsPerNode, WarmPorts: needs.Native.WarmPorts,
	}
}
