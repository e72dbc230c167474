package cluster

import (
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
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
		if status := c.server(node).Status; slices.Contains(heldStates, status) {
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
		if !registered {
			since, reason = born(c.server(node)).Add(joinAllowance), "the API does not know it"
		}
		switch {
		case c.seen.At.Sub(since) < labels.Duration(spec.HealingDelay) || c.outdated(node) != "":
		case !labels.Bool(spec.AutoHealing) || (node.Master() && !c.hasOtherMaster(node)):
			c.fault("Node %s does not work: %s. To replace it, name it in rebuild.", node.Name, reason)
		default:
			c.sick[node.Name] = reason
		}
	}
	if len(c.sick) > 0 && len(down) > max(1, len(c.nodes)/sickShare) {
		c.fault("Auto-healing replaces nothing, because %d of %d nodes are not Ready: %s. Look for a cause that they share, or name them in rebuild.",
			len(down), len(c.nodes), strings.Join(names(down[:min(len(down), linesShown)]), ", "))
		clear(c.sick)
	}
}
