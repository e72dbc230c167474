package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// joinAllowance is how long a new server may take to show in the API.
	joinAllowance = 30 * time.Minute
	// With over a third of the nodes down, the cause is hardly in the nodes.
	sickShare = 3
)

// Nova's states that someone has put a server in, and that only they can know when to end.
var heldStates = []string{"PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE", "VERIFY_RESIZE"}

// diagnose finds the nodes whose servers run and which do not work.
func (c *comparison) diagnose() {
	c.sick = map[string]string{}
	for _, node := range c.nodes {
		switch status := c.server(node).Status; {
		case !slices.Contains(heldStates, status):
		case c.outdated(node) != "":
			c.fault("The server of %s is in the state %s, so it cannot be drained before it is replaced. To have it drained, end that state in Nova first.", node.Name, status)
		default:
			c.fault("The server of %s is in the state %s, and is left so. End that state in Nova, or name the node in rebuild.", node.Name, status)
		}
	}
	labels := c.want.Settings.Labels
	down := where(c.nodes, func(n spec.Node) bool {
		return c.mayRunPods(n) && c.server(n).Status == cloud.ServerActive && c.notReady(n)
	})
	for _, node := range down {
		state, registered := c.state(node)
		since, reason := state.Since, "it has been NotReady since "+state.Since.UTC().Format(time.RFC3339)
		now := cmp.Or(c.seen.Cluster.At, c.seen.At)
		if !registered {
			now, since, reason = c.seen.At, born(c.server(node)).Add(joinAllowance), "the API does not know it"
		}
		switch {
		case now.Sub(since) < labels.Duration(spec.HealingDelay) || c.outdated(node) != "":
		case !labels.Bool(spec.AutoHealing) || (node.Master() && !c.hasOtherMaster(node)):
			c.fault("Node %s does not work: %s. To replace it, name it in rebuild.", node.Name, reason)
		default:
			c.sick[node.Name] = reason
		}
	}
	c.brake(down)
}

// brake stops the repairs that delete a server which may be running, when too much of the cluster is unhealthy at once.
func (c *comparison) brake(down []spec.Node) {
	failed := where(c.nodes, func(n spec.Node) bool { return !n.Master() && c.mayStillRun(n) })
	unhealthy := slices.Concat(down, failed)
	if len(unhealthy) <= max(1, len(c.nodes)/sickShare) && !c.record.promised.braked {
		return
	}
	c.spared = nameSet(failed)
	if len(c.sick) > 0 || slices.ContainsFunc(failed, func(n spec.Node) bool { return c.outdated(n) == "" }) {
		c.fault("No node that may still run is replaced, because %d of %d are unhealthy: %s. Look for a cause that they share, or name them in rebuild.",
			len(unhealthy), len(c.nodes), strings.Join(names(unhealthy[:min(len(unhealthy), linesShown)]), ", "))
	}
	clear(c.sick)
}

// mayStillRun reports whether a broken node has booted once, and so may have pods and their data.
func (v view) mayStillRun(node spec.Node) bool {
	server := v.server(node)
	return v.broken(node) != "" && server.ID != "" && !server.Deleting() && server.Metadata[boot.KeyName] == "" && v.record.Boots[server.ID] == ""
}
