package infra

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A dual-stack cluster has a counterpart of each subnet, on the same network and router.

const ipv6Route reconcile.Kind = "IPv6 route"

var ipv6Roles = []string{model.RoleSubnet + model.InIPv6, model.RoleServices + model.InIPv6}

func ipv6Subnet(p *task.Plan) reconcile.Key { return subnet.Named(p.Spec.Settings.Name + model.InIPv6) }

func planIPv6Subnet(p *task.Plan) {
	s, role, name := p.Spec.Settings, model.RoleSubnet+model.InIPv6, ipv6Subnet(p).Name
	if !s.DualStack() || s.ExistingNetwork() || p.Observed.Subnets.Has(role) {
		return
	}
	p.Quota.Take(cloud.Amounts{cloud.SubnetQuota: 1})
	change := subnet.Create(name).Because(s.Labels[spec.IPv6SubnetRange] + s.Labels[spec.IPv6SubnetPool] + ", " + s.Labels[spec.IPv6Mode])
	p.Add(change, task.After{network.Named(s.Name), nodesSubnet(p)}, func(ctx context.Context, e *task.Env) error {
		return e.Observed.Subnets.Keep(e.Cloud.CreateIPv6Subnet(ctx, cloud.Subnet{
			Object:    cloud.Object{Name: name, OwnerTag: e.TagFor(role)},
			NetworkID: e.NetworkID(), CIDR: s.Labels.CIDR(spec.IPv6SubnetRange), Mode: s.Labels[spec.IPv6Mode],
		}, e.Spec.IPv6PoolID))
	})
}

// planIPv6Route attaches the subnet of that role and name.
func planIPv6Route(p *task.Plan, role, name string) {
	if p.Spec.Settings.DualStack() && !slices.Contains(p.Observed.RoutedIPv6, role) {
		p.Quota.TakeElsewhere(cloud.Amounts{cloud.PortQuota: 1})
		after := task.After{subnet.Named(name), router.Any(), route.Any(), serviceRoute.Any(), ipv6Route.Any()}
		p.Add(ipv6Route.Create(name).As("attach subnet {name} to the router"), after, func(ctx context.Context, e *task.Env) error {
			return e.Cloud.AttachSubnet(ctx, e.Router(), e.Observed.Subnets.Get(role).ID)
		})
	}
}
