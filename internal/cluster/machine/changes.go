package machine

import (
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Kind is that of a change to the node's server.
func Kind(node spec.Node) reconcile.Kind { return reconcile.Kind(node.Kind()) }

// Creation is the change that gives a new node its server.
func Creation(node spec.Node) reconcile.Change {
	about := slices.DeleteFunc([]string{node.Flavor, node.Image, node.Zone}, func(s string) bool { return s == "" })
	return Kind(node).Create(node.Name).Because(strings.Join(about, ", ")).Toward(node.Flavor + "/" + node.Image + "/" + node.Zone)
}

// Replacement is a Creation for a node without a server.
func (in *Inventory) Replacement(node spec.Node, reason string) reconcile.Change {
	if in.HasServer(node) {
		return Kind(node).Replace(node.Name).Because(reason).Toward(in.revision(node))
	}
	change := Creation(node)
	// A node that has lost its port too is known only by its number.
	if had := in.State.Baseline().Settings.Group(node.Group).Least(); in.State.Created() && (in.HasPort(node) || (node.Place() < had && len(in.Present().InGroup(node.Group)) < had)) {
		change.Detail = reason + "; " + change.Detail
	}
	return change
}

// Removal says why this node is the one to go.
func (in *Inventory) Removal(node spec.Node) reconcile.Change {
	state, _ := in.NodeState(node)
	var why string
	switch {
	case in.inNodesToRemove(node):
		why = "it is in nodes_to_remove"
	case in.Failed(node):
		why = in.Failure(node)
	case in.Spec.Settings.Group(node.Group).Most() == 0:
		why = "its group is to have no nodes"
	case in.NotReady(node):
		why = "it is not Ready"
	case in.Server(node).Status != cloud.ServerActive:
		why = "its server is " + in.Server(node).Status
	case state.Cordoned:
		why = "an interrupted drain has cordoned it"
	case in.Observed.API == nil:
		why = "it is among the last of its group"
	default:
		why = "it is among the emptiest, with " + phrase.Count(state.Pods, "pod")
	}
	return Kind(node).Delete(node.Name).Because(why).As("remove " + node.Kind() + " {name}")
}

// NeedsStore says why the members of etcd or Raft cannot change, or nothing.
func NeedsStore(p *task.Plan) string {
	traits := p.Spec.Traits()
	return p.NeedsAPI(traits.StoreName + "'s members are changed through the cluster's API, which does not answer here. " + task.BringInReach +
		" If half of the masters or more are down, they have no quorum: bring their servers back. " + traits.Recovery)
}

// NeedsRoom says why there cannot be so many more nodes for a while, or nothing.
func NeedsRoom(p *task.Plan, group string, extra int) string {
	if p.Spec.SpareNodes(group) >= extra {
		return ""
	}
	return "The subnet or the pod range has no room for " + phrase.Count(extra, "more node") + " meanwhile. Lower a count, or for workers set rollout = { max_surge = 0 }."
}

// TakeServers records that the nodes get new servers.
func TakeServers(p *task.Plan, nodes ...spec.Node) {
	p.NewServers = append(p.NewServers, nodes...)
	for _, node := range nodes {
		p.Quota.Server(infra.BesideServer(p.Spec, node), p.Spec.Flavors[node.Flavor], 1)
	}
}

// GiveServers records that the nodes lose the servers that they have.
func GiveServers(p *task.Plan, nodes ...spec.Node) {
	for _, node := range model.Nodes(nodes).Where(p.HasServer) {
		p.Quota.Give(infra.ServerHolds(p.Cluster, p.Server(node)))
	}
}

// GiveServersAndPorts records that the nodes lose their ports as well.
func GiveServersAndPorts(p *task.Plan, nodes ...spec.Node) {
	GiveServers(p, nodes...)
	p.Quota.Give(cloud.Amounts{cloud.PortQuota: len(model.Nodes(nodes).Where(p.HasPort))})
}
