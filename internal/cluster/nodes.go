package cluster

import (
	"context"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file has what the plans for new and for running clusters share about nodes.

// broken says why a node's server can never work, or nothing if it can.
func (v view) broken(node spec.Node) string {
	switch server := v.server(node); {
	case server.ID == "":
		return "its server is gone"
	case server.Deleting():
		return "its server is being deleted"
	case server.Status == cloud.ServerFailed:
		return "its server is in ERROR"
	case v.record.Boots[server.ID].failed() && !v.limping(node):
		return v.record.bootFailure(server.ID)
	case v.seen.lostPort(server):
		return "its server has lost its port"
	default:
		return ""
	}
}

// limping reports whether a master of an unfinished cluster works although its boot has failed,
// as in a command of the user's. It can then hand over like any other.
func (v view) limping(node spec.Node) bool {
	state, _ := v.state(node)
	return v.record.Creating && node.Master() && node.Index == node.Place() && state.Ready && v.record.Boots[v.server(node).ID].failed()
}

func (v view) booting(node spec.Node) bool {
	server := v.server(node)
	return v.record.Boots[server.ID] == bootRunning || server.Status == cloud.ServerBuilding
}

// mayRunPods is false for a node that has never worked, or never will again.
func (v view) mayRunPods(node spec.Node) bool { return v.broken(node) == "" && !v.booting(node) }

func creation(node spec.Node) converge.Change {
	about := slices.DeleteFunc([]string{node.Flavor, node.Image, node.Zone}, func(s string) bool { return s == "" })
	return converge.Change{What: "create " + node.Kind() + " " + node.Name, Why: strings.Join(about, ", ")}
}

// replacement is a creation for a node without a server.
func (v view) replacement(node spec.Node, reason string) converge.Change {
	if v.server(node).ID != "" {
		return converge.Disruption("replace "+node.Kind()+" "+node.Name, reason)
	}
	change := creation(node)
	// A node that has lost its port too is known only by its number.
	if v.record.Created() && (v.seen.Ports.Has(nodeRole(node)) || node.Place() < v.record.baseline().Settings.Group(node.Group).Count && v.short(node.Group)) {
		change.Why = reason + "; " + change.Why
	}
	return change
}

// short reports whether a group has fewer nodes than the last apply left it with.
func (v view) short(group string) bool {
	return len(where(v.present(), inGroup(group))) < v.record.baseline().Settings.Group(group).Count
}

var beforeAnyServer = []string{
	keyMarks, keyRemovals, keyRoute, keyRules, keyServerGroup, keyMasterPorts, keyBalancer + roleAPI, keyBalancer + roleEtcd, keyAPIAddress, keyStep,
}

// newServer plans a server that boots as soon as all that it needs is there.
func (c *comparison) newServer(line converge.Change, node spec.Node, first bool) {
	c.takeServers(node)
	c.plan(converge.Changes{line}, keyServers, append([]string{keyPortUpdate + nodeRole(node)}, beforeAnyServer...),
		func(ctx context.Context, r *run) error { return r.createServer(ctx, node, first) })
}

// awaitBoots plans to see servers through their first boot: the fresh ones, and
// those among the kept ones that an earlier apply has not waited for.
func (c *comparison) awaitBoots(kept, fresh []spec.Node) {
	sealed := where(kept, func(n spec.Node) bool {
		return c.server(n).Status == cloud.ServerBuilding || c.server(n).Metadata[boot.KeyName] != ""
	})
	booting := where(kept, func(n spec.Node) bool { return c.record.Boots[c.server(n).ID] == bootRunning })
	after := []string{keyMarks, keyStep}
	if len(fresh) > 0 {
		after = beforeAnyServer // not after the last, by when the first may be running pods
	}
	if len(fresh)+len(sealed) > 0 {
		c.add(wordsIf(len(sealed), "take the sealing key out of the metadata of %s", "server"), keyActive, after,
			func(ctx context.Context, r *run) error { return r.awaitServers(ctx, slices.Concat(sealed, fresh)) })
	}
	if len(fresh)+len(sealed)+len(booting) > 0 {
		c.add(wordsIf(len(booting), "wait for %s to finish booting", "node"), "", []string{keyServers, keyActive, keyStep},
			func(ctx context.Context, r *run) error { return r.awaitNodes(ctx, slices.Concat(kept, fresh)) })
	}
}

func (c *comparison) serverGroup() {
	if c.seen.ServerGroups.Has(roleMasters) {
		c.grouped = len(where(c.presentMasters(), func(n spec.Node) bool { return c.server(n).ID != "" }))
	} else if !c.want.Settings.BareMetal {
		c.take(cloud.Amounts{cloud.ServerGroupQuota: 1})
		policy := c.want.Settings.Labels[spec.ServerGroupPolicy]
		c.add("create a server group for the masters: "+policy, keyServerGroup, nil, func(ctx context.Context, r *run) error {
			return r.seen.ServerGroups.Keep(r.Cloud.CreateServerGroup(ctx, r.mark(roleMasters), policy))
		})
	}
}
