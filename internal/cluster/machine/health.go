package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// JoinAllowance is how long a new server may take to show in the API.
	JoinAllowance = 30 * time.Minute
	// With over a third of the nodes down, the cause is hardly in the nodes.
	unhealthyShare = 3
)

// Nova's states that someone has put a server in, and that only they can know when to end.
var heldStates = []string{"PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE", "VERIFY_RESIZE"}

// diagnose finds the nodes whose servers run and which do not work, and warns of what is left as it is.
func diagnose(p *task.Plan, in *Inventory) {
	in.Unhealthy = map[string]string{}
	for _, node := range in.Staying {
		switch status := in.Server(node).Status; {
		case !slices.Contains(heldStates, status):
		case in.Outdated(node) != "":
			p.Warnf("The server of %s is in the state %s, so it cannot be drained before it is replaced. To have it drained, end that state in Nova first.", node.Name, status)
		default:
			p.Warnf("The server of %s is in the state %s, and is left so. End that state in Nova, or name the node in rebuild.", node.Name, status)
		}
	}
	labels := in.Spec.Settings.Labels
	down := in.Staying.Where(func(n spec.Node) bool {
		return in.MayRunPods(n) && in.Server(n).Status == cloud.ServerActive && in.NotReady(n)
	})
	for _, node := range down {
		switch reason := Overdue(in.Cluster, node); {
		case reason == "" || in.Outdated(node) != "":
		case !labels.Bool(spec.AutoHealing) || (node.Master() && !in.HasOtherMaster(node)):
			p.Warnf("Node %s does not work: %s. To replace it, name it in rebuild.", node.Name, reason)
		default:
			in.Unhealthy[node.Name] = reason
		}
	}
	shortCircuit(p, in, down)
	for _, node := range in.Staying.Where(in.MayRunPods) {
		state, _ := in.NodeState(node)
		if id := cmp.Or(state.ServerID, state.BootedServer); state.Ready && id != "" && id != in.Server(node).ID && in.Outdated(node) == "" {
			p.Warnf("Node %s is that of an earlier server, as after a restore, and Kubernetes cannot change its range for pods or its providerID. Name the node in rebuild.", node.Name)
		}
	}
	// Nova names a server's flavor, and gives no ID.
	for _, node := range in.Staying {
		has, wanted := in.Server(node).Flavor.Name, in.Spec.FlavorName(node)
		if has != "" && has != wanted && wanted != in.Spec.Flavors[node.Flavor] && in.Outdated(node) == "" {
			p.Warnf("The server of %s was resized from %s to %s, and is left so. Resize it back, or name the node in rebuild.", node.Name, wanted, has)
		}
	}
}

// Overdue says what is wrong with a node that has not been Ready for auto_healing_delay, or nothing.
func Overdue(c *model.Cluster, node spec.Node) string {
	if !c.NotReady(node) {
		return ""
	}
	state, registered := c.NodeState(node)
	now, since, reason := cmp.Or(c.Observed.API.At, c.Observed.At), state.Since, "it has been NotReady since "+state.Since.UTC().Format(time.RFC3339)
	if !registered {
		now, since, reason = c.Observed.At, c.Born(node).Add(JoinAllowance), "the API does not know it"
	}
	return lo.Ternary(now.Sub(since) < c.Spec.Settings.Labels.Duration(spec.HealingDelay), "", reason)
}

// TooMany reports whether so many of a cluster's nodes are unhealthy that none is to be replaced for it.
func TooMany(unhealthy, all int) bool { return unhealthy > max(1, all/unhealthyShare) }

// shortCircuit stops the repairs that delete a server which may be running, when too much of the cluster is unhealthy at once.
func shortCircuit(p *task.Plan, in *Inventory, down model.Nodes) {
	failed := in.Staying.Workers().Where(in.MayStillRun)
	unhealthy := slices.Concat(down, failed).Names()
	if !TooMany(len(unhealthy), len(in.Staying)) && !in.InFlight.ShortCircuited {
		return
	}
	in.Spared = failed.NameSet()
	if len(in.Unhealthy) > 0 || failed.Any(func(n spec.Node) bool { return in.Outdated(n) == "" }) {
		p.Warnf("No node that may still run is replaced, because %d of %d are unhealthy: %s. Look for a cause that they share, or name them in rebuild.",
			len(unhealthy), len(in.Staying), phrase.Some(unhealthy))
	}
	clear(in.Unhealthy)
}

// Held reports whether someone has put a server aside, as by a pause or a rescue.
func Held(server cloud.Server) bool { return slices.Contains(heldStates, server.Status) }
