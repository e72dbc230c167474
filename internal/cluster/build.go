package cluster

import (
	"cmp"
	"context"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file plans the servers of a cluster that has never served. They all boot
// at once, and any of them can go without a drain.

// mustStartOver holds if a master that may have joined etcd must go, or an
// address in the certificates. All servers then go.
func (c *comparison) mustStartOver() bool {
	if c.seen.Servers.Len() == 0 {
		return false
	}
	masters := where(c.nodes, spec.Node.Master)
	for i, master := range masters {
		server := c.server(master)
		neverBooted := server.ID == "" || server.Status == cloud.ServerFailed
		if (i == 0 || !neverBooted) && (c.broken(master) != "" || c.outdated(master) != "") {
			return true
		}
	}
	beyondLast := c.want.Settings.Node(spec.MasterGroup, len(masters))
	return c.server(beyondLast).ID != "" || c.apiIP().Address != c.record.Endpoints.PublicAPI
}

// whyAnew says why a node needs a server, or nothing if it has one that will do.
func (c *comparison) whyAnew(node spec.Node) string {
	reason := cmp.Or(c.broken(node), c.outdated(node))
	if c.startOver {
		return cmp.Or(reason, "the unfinished control plane is started anew")
	}
	return reason
}

// removals plans to delete the servers, ports and floating IPs that are not
// wanted, and the servers that are to be replaced.
func (c *comparison) removals() {
	wanted := map[string]spec.Node{}
	for _, node := range c.nodes {
		wanted[nodeRole(node)] = node
	}
	var doomed []cloud.Server
	var surplus converge.Changes
	for _, server := range c.seen.Servers.All() {
		if node, ok := wanted[server.OwnerMark().Role]; !ok {
			doomed, surplus = append(doomed, server), append(surplus, converge.Disruption("delete the server of "+server.Name, ""))
		} else if c.whyAnew(node) != "" {
			doomed = append(doomed, server)
		}
	}
	for _, server := range doomed {
		node, _ := c.want.Settings.NodeNamed(nodeName(server.OwnerMark().Role))
		c.giveServers(node)
	}
	if len(doomed) > 0 {
		c.plan(surplus, keyRemovals, []string{keyMarks}, func(ctx context.Context, r *run) error { return r.deleteServers(ctx, doomed) })
	}
	c.surplusFloatingIPs(c.nodes)
	for _, port := range c.seen.Ports.All() {
		if _, ok := wanted[port.Mark.Role]; !ok {
			node, _ := c.want.Settings.NodeNamed(nodeName(port.Mark.Role))
			c.departing = append(c.departing, node)
			c.delete("delete the port of "+nodeName(port.Mark.Role), "", []string{keyRemovals}, cloud.Ports, port.Object)
		}
	}
}

func (c *comparison) firstServers() {
	var kept, fresh []spec.Node
	for i, node := range c.nodes {
		if reason := c.whyAnew(node); reason != "" {
			c.newServer(c.replacement(node, reason), node, i == 0)
			fresh = append(fresh, node)
		} else {
			kept = append(kept, node)
		}
	}
	c.start(kept)
	c.awaitBoots(kept, fresh)
}
