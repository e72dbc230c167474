package infra

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const (
	router reconcile.Kind = "router"
	// route is a router's gateway, or its interface on the nodes' subnet.
	route reconcile.Kind = "route"
)

var routers = kind[cloud.Router]{
	noun: router, in: cloud.Routers,
	of:   func(o *model.Observed) *model.Set[cloud.Router] { return &o.Routers },
	plan: planRouter,
	holds: func(*model.Cluster, cloud.Router) cloud.Amounts {
		return cloud.Amounts{cloud.RouterQuota: 1, cloud.PortQuota: 1}
	},
	tagged: every[cloud.Router], inUse: isAttached,
	idle:    func(c *model.Cluster, r cloud.Router) bool { return !isAttached(c, r) },
	destroy: destroyRouters,
}

func isAttached(c *model.Cluster, r cloud.Router) bool {
	return slices.Contains(c.Observed.AttachedRouters, r.ID)
}

func planRouter(p *task.Plan, _ model.Roster) {
	name, external, have := p.Spec.Settings.Name, p.Spec.ExternalNetworkID, p.Observed.Routers.Get(model.RoleRouter)
	switch {
	case p.Spec.Settings.ExistingNetwork():
		return
	case have.ID == "":
		p.Quota.Take(cloud.Amounts{cloud.RouterQuota: 1})
		p.Add(router.Create(name), nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.Routers.Keep(e.Cloud.CreateRouter(ctx, e.TagFor(model.RoleRouter), name, external))
		})
	case external != "" && have.Gateway.NetworkID != external:
		p.Add(route.Update(name).As("set the gateway of router {name}"), nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.Routers.Keep(e.Cloud.SetGateway(ctx, have, external))
		})
	}
	if !isAttached(p.Cluster, have) {
		p.Quota.Take(cloud.Amounts{cloud.PortQuota: 1})
		p.Add(route.Create(name).As("attach the subnet to router {name}"), task.After{nodesSubnet(p), router.Any()}, func(ctx context.Context, e *task.Env) error {
			return e.Cloud.AttachSubnet(ctx, e.Observed.Routers.Get(model.RoleRouter), e.SubnetID())
		})
	}
	planIPv6Route(p, model.RoleSubnet+model.InIPv6, ipv6Subnet(p).Name)
}

// routersOf returns those that may have an interface on a subnet of the cluster's.
func routersOf(c *model.Cluster) []cloud.Router {
	if own := c.Observed.Routers.All(); len(own) > 0 || c.Router().ID == "" {
		return own
	}
	return []cloud.Router{c.Router()}
}

// destroyRouters takes only the cluster's own subnets off an existing router.
func destroyRouters(p *task.Plan) {
	for _, r := range routersOf(p.Cluster) {
		own := r.OwnerTag.Owner == p.State.Owner
		detach := func(attached bool, role string) {
			if s := p.Observed.Subnets.Get(role); attached {
				p.Add(route.Delete(r.Name).To(s.Name).As("detach subnet {value} from router {name}"), afterVacating, func(ctx context.Context, e *task.Env) error {
					return e.Cloud.DetachSubnet(ctx, r, s.ID)
				})
			}
		}
		detach(own && isAttached(p.Cluster, r), model.RoleSubnet)
		detach(p.Observed.ServicesRouted, model.RoleServices)
		for _, role := range p.Observed.RoutedIPv6 {
			detach(true, role)
		}
		if own {
			planDelete(p, router.Delete(r.Name), afterVacating, cloud.Routers, r.Object)
		}
	}
}
