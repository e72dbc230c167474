package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file decides which servers are made, replaced and removed. Whatever would
// need a drain, or a change to etcd's members, is refused.

// broken says why a node's server can never work, or nothing if it can.
func (v view) broken(node spec.Node) string {
	server := v.seen.Servers.Get(nodeRole(node))
	if why := v.dead(server); why != "" {
		return why
	}
	if v.seen.unplugged(server) {
		return "its server has lost its port"
	}
	return ""
}

func (v view) dead(server cloud.Server) string {
	switch {
	case server.ID == "":
		return "its server is gone"
	case server.Deleting():
		return "its server is being deleted"
	case server.Status == cloud.ServerFailed:
		return "its server is in ERROR"
	case v.record.Boots[server.ID] == bootFailed:
		return "its boot failed"
	default:
		return ""
	}
}

// expendable reports whether a server can go without a drain: it has never worked, or never will again.
func (v view) expendable(server cloud.Server) bool {
	return !v.record.Served || v.dead(server) != "" || v.record.Boots[server.ID] == bootRunning
}

// lostMaster reports a master of a cluster that has served as beyond repair.
func (c *comparison) lostMaster(node spec.Node) bool {
	if !c.record.Served || !node.Master() || c.broken(node) == "" {
		return false
	}
	// It may come back, and must then be what the state says.
	if edits, _ := c.edits(node); edits != "" {
		c.refuse("replace master %s: %s", node.Name, edits)
	}
	c.fault("Master %s is out of service: %s. It is left as it is, because the provider does not replace members of etcd. "+
		"Bring the server back if you can. The cluster works for as long as most of its masters do.", node.Name, c.broken(node))
	return true
}

// mustStartOver is for a cluster that has never served. If a master that may
// have joined etcd must go, or an address in the certificates, all servers go.
func (c *comparison) mustStartOver() bool {
	if c.record.Served || c.seen.Servers.Len() == 0 {
		return false
	}
	masters := c.masters()
	for i, master := range masters {
		server := c.seen.Servers.Get(nodeRole(master))
		neverBooted := server.ID == "" || server.Status == cloud.ServerFailed
		if (i == 0 || !neverBooted) && (c.broken(master) != "" || c.outdated(master, server) != "") {
			return true
		}
	}
	beyondLast := nodeRole(spec.Node{Name: c.want.Settings.NodeName(spec.MasterGroup, len(masters))})
	return c.seen.Servers.Has(beyondLast) || c.apiIP().Address != c.record.Endpoints.PublicAPI
}

// removals plans to delete the servers, ports and floating IPs that are not
// wanted, and the servers that are to be replaced.
func (c *comparison) removals() {
	wanted := map[string]spec.Node{}
	for _, node := range c.want.Settings.Nodes() {
		wanted[nodeRole(node)] = node
	}
	var doomed []cloud.Server
	var surplus []string
	applied, spared := c.record.Applied.Settings.Nodes(), map[string]bool{}
	for _, server := range c.seen.Servers.All() {
		if _, ok := wanted[server.OwnerMark().Role]; ok {
			continue
		}
		if name := nodeName(server.OwnerMark().Role); !c.expendable(server) {
			if slices.ContainsFunc(applied, func(n spec.Node) bool { return n.Name == name }) {
				c.refuse("remove %s, which would have to be drained", name)
			} else {
				c.fault("Server %s (%s) has the cluster's mark, and this state does not know it, as when an apply was killed. "+
					"The server is left running. Raise the count to take it in, or drain and delete it.", name, server.ID)
			}
			spared[server.OwnerMark().Role] = true
			continue
		}
		doomed, surplus = append(doomed, server), append(surplus, server.Name)
	}
	for _, node := range c.nodes {
		if server := c.seen.Servers.Get(nodeRole(node)); server.ID != "" && c.replacementReason(node, server) != "" {
			doomed = append(doomed, server)
		}
	}
	if len(doomed) > 0 {
		words := ""
		if len(surplus) > 0 {
			words = "delete the servers of " + strings.Join(surplus, ", ")
		}
		c.add(words, keyRemovals, []string{keyMarks}, func(ctx context.Context, r *run) error { return r.deleteServers(ctx, doomed) })
	}

	for _, ip := range c.seen.FloatingIPs.All() {
		if node, ok := wanted[ip.Mark.Role]; ip.Mark.Role != roleAPI && !spared[ip.Mark.Role] && (!ok || !c.hasOwnFloatingIP(node)) {
			c.delete(fmt.Sprintf("release floating IP %s of %s", ip.Address, nodeName(ip.Mark.Role)), "", nil, cloud.FloatingIPs, ip.Object)
		}
	}
	for _, port := range c.seen.Ports.All() {
		if _, ok := wanted[port.Mark.Role]; !ok && !spared[port.Mark.Role] {
			c.delete("delete the port of "+nodeName(port.Mark.Role), "", []string{keyRemovals}, cloud.Ports, port.Object)
		}
	}
}

func (c *comparison) delete(words, key string, after []string, in cloud.Collection, o cloud.Object) {
	if c.seen.unmarked(o.ID) {
		return
	}
	c.add(words, key, after, func(ctx context.Context, r *run) error { return r.Cloud.Delete(ctx, in, o) })
}

func (c *comparison) replacementReason(node spec.Node, server cloud.Server) string {
	switch reason := c.broken(node); {
	case reason != "" || !c.expendable(server):
		return reason
	case c.startOver:
		return cmp.Or(c.outdated(node, server), "the unfinished control plane is started anew")
	default:
		return c.outdated(node, server)
	}
}

func (c *comparison) servers() {
	if !c.want.Settings.BareMetal && !c.seen.ServerGroups.Has(roleMasters) && !c.record.Served {
		policy := c.want.Settings.Labels[spec.ServerGroupPolicy]
		c.add("create a server group for the masters: "+policy, keyServerGroup, nil, func(ctx context.Context, r *run) error {
			return r.seen.ServerGroups.Keep(r.Cloud.CreateServerGroup(ctx, r.mark(roleMasters), policy))
		})
	}
	var stopped []spec.Node
	unfinished, booting := 0, 0
	for i, node := range c.nodes {
		server := c.seen.Servers.Get(nodeRole(node))
		if c.server(node, server, i == 0 && !c.record.Served) {
			continue
		}
		if server.Status == cloud.ServerStopped {
			stopped = append(stopped, node)
		}
		if server.Status == cloud.ServerBuilding || server.Metadata[boot.KeyName] != "" {
			unfinished++
		}
		if c.record.Boots[server.ID] == bootRunning {
			booting++
		}
	}

	c.restarts(stopped)
	changed := c.planned(keyServers)
	if changed || unfinished > 0 {
		c.add(wordsIf(unfinished, "take the sealing key out of the metadata of %s", "server"), keyActive, []string{keyMarks, keyServers},
			func(ctx context.Context, r *run) error { return r.awaitServers(ctx, c.nodes) })
	}
	if changed || booting > 0 {
		c.add(wordsIf(booting, "wait for %s to finish booting", "node"), "", []string{keyActive},
			func(ctx context.Context, r *run) error { return r.awaitNodes(ctx) })
	}
}

// server plans a new server for the node if it needs one, and reports that.
func (c *comparison) server(node spec.Node, server cloud.Server, first bool) bool {
	kind := spec.DefaultGroup
	if node.Master() {
		kind = spec.MasterGroup
	}
	var words string
	if server.ID == "" {
		about := slices.DeleteFunc([]string{node.Flavor, node.Image, node.Zone}, func(s string) bool { return s == "" })
		words = fmt.Sprintf("create %s %s: %s", kind, node.Name, strings.Join(about, ", "))
	} else if reason := c.replacementReason(node, server); reason != "" {
		words = fmt.Sprintf("replace %s %s: %s", kind, node.Name, reason)
	} else {
		if reason := c.outdated(node, server); reason != "" {
			c.refuse("replace %s %s: %s", kind, node.Name, reason)
		}
		return false
	}
	c.newNodes = append(c.newNodes, node)
	c.add(words, keyServers, []string{
		keyMarks, keyRemovals, keyRoute, keyRules, keyServerGroup, keyMasterPorts, keyPortUpdate + nodeRole(node),
		keyBalancer + roleAPI, keyBalancer + roleEtcd, keyAPIAddress,
	}, func(ctx context.Context, r *run) error { return r.createServer(ctx, node, first) })
	return true
}

func wordsIf(n int, format, noun string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, count(n, noun))
}
