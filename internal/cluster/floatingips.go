package cluster

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (c *comparison) floatingIPs() {
	if c.want.Settings.PublicAPI {
		c.apiFloatingIP()
	}
	for _, node := range c.nodes {
		if c.hasOwnFloatingIP(node) {
			c.nodeFloatingIP(node)
		}
	}
}

// surplusFloatingIPs releases those that none of the nodes is to have.
func (c *comparison) surplusFloatingIPs(nodes []spec.Node) {
	holders := nameSet(where(slices.Concat(nodes, c.nodes), c.hasOwnFloatingIP))
	for _, ip := range c.seen.FloatingIPs.All() {
		if name := nodeName(ip.Mark.Role); ip.Mark.Role != roleAPI && !holders[name] {
			c.delete(fmt.Sprintf("release floating IP %s of %s", ip.Address, name), "", nil, cloud.FloatingIPs, ip.Object)
		}
	}
}

// hasOwnFloatingIP is false for a lone master that has the API's: a port can have only one.
func (v view) hasOwnFloatingIP(node spec.Node) bool {
	return v.want.Settings.NodeFloatingIPs && !v.hasAPIFloatingIP(node)
}

func (v view) hasAPIFloatingIP(node spec.Node) bool {
	return node.Master() && v.want.Settings.PublicAPI && !v.want.Settings.LoadBalancer
}

func (c *comparison) nodeFloatingIP(node spec.Node) {
	role, after := nodeRole(node), []string{keyPortUpdate + nodeRole(node), keyRoute}
	switch ip := c.seen.FloatingIPs.Get(role); {
	case ip.ID == "":
		c.take(cloud.Amounts{cloud.FloatingIPQuota: 1})
		// A master that this apply has brought in another's place gets what the plan has shown for that one.
		port := c.seen.Ports.Get(role)
		follows := port.ID != "" && !c.record.predates(port.ID)
		opens := !c.record.baseline().Settings.NodeFloatingIPs && !follows
		c.plan(converge.Changes{{What: "create a floating IP for " + node.Name, Disrupts: opens, Upkeep: follows}}, keyFloatingIPs, after, func(ctx context.Context, r *run) error {
			return r.seen.FloatingIPs.Keep(r.Cloud.CreateFloatingIP(ctx, r.mark(role), r.want.ExternalNetworkID, r.seen.Ports.Get(role).ID))
		})
	case ip.PortID == "" || ip.PortID != c.seen.Ports.Get(role).ID:
		c.add("point floating IP "+ip.Address.String()+" at "+node.Name, keyFloatingIPs, after, func(ctx context.Context, r *run) error {
			return r.seen.FloatingIPs.Keep(r.Cloud.Associate(ctx, ip, r.seen.Ports.Get(role).ID))
		})
	}
}

// apiFloatingIP allocates the address at once, because the certificates need it,
// and points it at the API when there is a route.
func (c *comparison) apiFloatingIP() {
	ip, lent := c.apiIP(), c.want.Settings.APIFloatingIP
	switch {
	case ip.ID == "" && c.record.Served:
		description := ""
		if lent == "" {
			description = fmt.Sprintf(", with the description %q", c.mark(roleAPI))
		}
		c.fault("The API's floating IP %s is gone, and the API's certificate names no other. Ask the cloud's operator to give the project "+
			"that address again%s. Meanwhile the API answers at %s within the network.",
			c.record.Endpoints.PublicAPI, description, c.record.Endpoints.API)
		return
	case ip.ID == "" && lent == "":
		c.take(cloud.Amounts{cloud.FloatingIPQuota: 1})
		c.add("create a floating IP for the API", keyAPIAddress, nil, func(ctx context.Context, r *run) error {
			return r.seen.FloatingIPs.Keep(r.Cloud.CreateFloatingIP(ctx, r.mark(roleAPI), r.want.ExternalNetworkID, ""))
		})
	case lent != "" && ip.PortID != "" && ip.PortID != c.apiPortID():
		if c.record.Served {
			c.fault("The API's floating IP %s points at port %s now, and is left there. Disassociate it, and apply.", lent, ip.PortID)
		} else {
			c.refuse(fmt.Sprintf("take floating IP %s away from port %s", lent, ip.PortID), "Disassociate it first.")
		}
		return
	case ip.PortID != "" && ip.PortID == c.apiPortID() && !c.planned(keyBalancer+roleAPI):
		return
	case !c.want.Settings.LoadBalancer && !slices.ContainsFunc(c.nodes, spec.Node.Master):
		return // the one master is lost, which is reported already
	}
	// OVN passes over a floating IP that comes before its load balancer.
	after := []string{keyAPIAddress, keyRoute, keyMasterPorts, keyBalancerUp + roleAPI}
	c.add("point the API's floating IP at it", keyAPIPointed, after, func(ctx context.Context, r *run) error {
		_, err := r.Cloud.Associate(ctx, r.apiIP(), r.apiPortID())
		return err
	})
}

func (v view) apiIP() cloud.FloatingIP {
	if v.want.Settings.APIFloatingIP != "" {
		return v.seen.LentIP
	}
	return v.seen.FloatingIPs.Get(roleAPI)
}

func (v view) apiPortID() string {
	if v.want.Settings.LoadBalancer {
		return v.seen.Balancers.Get(roleAPI).VIPPortID
	}
	return v.loneMastersPort().ID
}

func (v view) loneMastersPort() cloud.Port {
	return v.seen.Ports.Get(nodeRole(v.want.Settings.Node(spec.MasterGroup, 0)))
}

// endpoints returns the cluster's addresses as the cloud has them now, or as they were fixed.
func (v view) endpoints() Endpoints {
	if v.record.Served {
		return v.record.Endpoints
	}
	e := Endpoints{API: v.seen.Balancers.Get(roleAPI).VIP, PublicAPI: v.apiIP().Address, Etcd: v.seen.Balancers.Get(roleEtcd).VIP}
	if !v.want.Settings.LoadBalancer {
		e.API = v.loneMastersPort().Address()
	}
	return e
}
