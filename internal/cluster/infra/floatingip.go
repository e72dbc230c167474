package infra

import (
	"context"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const floatingIP reconcile.Kind = "floating IP"

var (
	apiAddress = floatingIP.Create("the API").As("create a floating IP for {name}")
	apiPointed = floatingIP.Update("the API").As("point the API's floating IP at it")
)

var floatingIPs = kind[cloud.FloatingIP]{
	noun: floatingIP, in: cloud.FloatingIPs,
	of:   func(o *model.Observed) *model.Set[cloud.FloatingIP] { return &o.FloatingIPs },
	name: func(ip cloud.FloatingIP) string { return ip.Address.String() },
	list: listFloatingIPs, holds: one[cloud.FloatingIP](cloud.FloatingIPQuota),
	plan: func(p *task.Plan, nodes model.Roster) {
		if p.Spec.Settings.PublicAPI {
			planAPIFloatingIP(p, nodes)
		}
		for _, node := range nodes.Staying.Where(p.Spec.HasOwnFloatingIP) {
			planNodeFloatingIP(p, node)
		}
	},
	// For nodes, a tag would be a call each.
	tagged: func(ip cloud.FloatingIP) bool { return ip.OwnerTag.Role == model.RoleAPI },
	inUse: func(c *model.Cluster, ip cloud.FloatingIP) bool {
		return ip.PortID != "" || ip.Address == c.State.Endpoints.PublicAPI
	},
	idle: func(_ *model.Cluster, ip cloud.FloatingIP) bool { return ip.PortID == "" },
}

// AfterAPI is what a step waits for that asks the cluster, whose load balancer may be rebuilt meanwhile.
func AfterAPI(p *task.Plan) task.After {
	return task.After{balancer.LoadBalancer.Wait(p.Name(model.RoleAPI)).Key, apiPointed.Key}
}

// listFloatingIPs also finds the one that the user has supplied.
func listFloatingIPs(ctx context.Context, o *observer, known []cloud.FloatingIP) ([]cloud.FloatingIP, error) {
	ips, err := cloud.Confirmed(ctx, o.Cloud, cloud.FloatingIPs, append(known, o.before.ExistingIP))
	for _, ip := range ips {
		if ip.Address.String() == o.Spec.Settings.APIFloatingIP {
			o.Observed.ExistingIP = ip
		}
	}
	return ips, err
}

// PlanSurplusFloatingIPs releases those that none of the nodes is to have.
func PlanSurplusFloatingIPs(p *task.Plan, nodes model.Nodes) {
	holders := nodes.Where(p.Spec.HasOwnFloatingIP).NameSet()
	for _, ip := range p.Observed.FloatingIPs.All() {
		if name := model.NodeName(ip); ip.OwnerTag.Role != model.RoleAPI && !holders[name] {
			planDelete(p, floatingIP.Delete(name).To(ip.Address.String()).As("release floating IP {value} of {name}"), nil, cloud.FloatingIPs, ip.Object)
		}
	}
}

func planNodeFloatingIP(p *task.Plan, node spec.Node) {
	role, after := model.NodeRole(node), task.After{port.Named(node.Name), route.Any()}
	switch ip, portID := p.Observed.FloatingIPs.Get(role), p.Port(node).ID; {
	case ip.ID == "":
		p.Quota.Take(cloud.Amounts{cloud.FloatingIPQuota: 1})
		change := floatingIP.Create(node.Name).WithIf(!p.State.Baseline().Settings.NodeFloatingIPs, reconcile.Access).As("create a floating IP for {name}")
		// A master that this apply has brought in another's place gets what the plan has shown for that one.
		if portID != "" && !p.InFlight.Predates(portID) {
			change = change.With(reconcile.Harmless).For(reconcile.Cleanup)
		}
		p.Add(change, after, func(ctx context.Context, e *task.Env) error {
			return e.Observed.FloatingIPs.Keep(e.Cloud.CreateFloatingIP(ctx, e.TagFor(role), e.Spec.ExternalNetworkID, e.Port(node).ID))
		})
	case ip.PortID == "" || ip.PortID != portID:
		p.Add(floatingIP.Update(node.Name).To(ip.Address.String()).As("point floating IP {value} at {name}"), after, func(ctx context.Context, e *task.Env) error {
			return e.Observed.FloatingIPs.Keep(e.Cloud.Associate(ctx, ip, e.Port(node).ID))
		})
	}
}

// GiveFloatingIP does for one node what a plan would.
func GiveFloatingIP(ctx context.Context, e *task.Env, node spec.Node) error {
	p := &task.Plan{Cluster: e.Cluster}
	if e.Spec.HasOwnFloatingIP(node) {
		planNodeFloatingIP(p, node)
	}
	return p.Apply(ctx, e.Pace, e, reconcile.StopAll)
}

// planAPIFloatingIP allocates the address at once, because the certificates need it,
// and points it at the API when there is a route.
func planAPIFloatingIP(p *task.Plan, nodes model.Roster) {
	ip, supplied := p.APIFloatingIP(), p.Spec.Settings.APIFloatingIP
	switch {
	case ip.ID == "" && p.State.Provisioned:
		description := ""
		if supplied == "" {
			description = fmt.Sprintf(", with the description %q", p.TagFor(model.RoleAPI))
		}
		p.Warnf("The API's floating IP %s is gone, and the API's certificate names no other. Ask the cloud's operator to give the project "+
			"that address again%s. Meanwhile the API answers at %s within the network.", p.State.Endpoints.PublicAPI, description, p.State.Endpoints.API)
		return
	case ip.ID == "" && supplied == "":
		p.Quota.Take(cloud.Amounts{cloud.FloatingIPQuota: 1})
		p.Add(apiAddress, nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.FloatingIPs.Keep(e.Cloud.CreateFloatingIP(ctx, e.TagFor(model.RoleAPI), e.Spec.ExternalNetworkID, ""))
		})
	case supplied != "" && ip.PortID != "" && ip.PortID != p.APIPortID():
		if p.State.Provisioned {
			p.Warnf("The API's floating IP %s points at port %s now, and is left there. Disassociate it, and apply.", supplied, ip.PortID)
		} else {
			p.Refuse(fmt.Sprintf("take floating IP %s away from port %s", supplied, ip.PortID), "Disassociate it first.")
		}
		return
	case ip.PortID != "" && ip.PortID == p.APIPortID() && !p.Has(balancerMade(p, model.RoleAPI)...):
		return
	case !p.Spec.Settings.LoadBalancer && len(nodes.Staying.Masters()) == 0:
		return // the one master is lost, which is reported already
	}
	// OVN passes over a floating IP that comes before its load balancer.
	p.Add(apiPointed, append(AfterAPI(p), apiAddress.Key, route.Any(), masterPorts.Any()), func(ctx context.Context, e *task.Env) error {
		_, err := e.Cloud.Associate(ctx, e.APIFloatingIP(), e.APIPortID())
		return err
	})
}
