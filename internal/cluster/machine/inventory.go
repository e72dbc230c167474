// Package machine has what masters and workers share: which nodes there are to be, whether
// their servers are up to date and healthy, and the steps that create, await, drain and delete those.
package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Inventory is what the planners of masters and workers go by.
type Inventory struct {
	*model.Cluster
	model.Roster
	// Trust is the value of model.TrustKey that nodes are to have.
	Trust string
	// WantedKeyring is that of model.KeyringKey, for masters.
	WantedKeyring engine.Keyring
	// Halted says why no node may change, if none may.
	Halted string
	// Unhealthy says, by name, why auto-healing replaces a node.
	Unhealthy map[string]string
	// Spared has the failed workers that are left as they are. It is nil unless too many nodes are unhealthy.
	Spared map[string]bool
}

// Survey takes the inventory of a provisioned cluster.
func Survey(p *task.Plan, trust string, keyring engine.Keyring, halted string) *Inventory {
	in := &Inventory{Cluster: p.Cluster, Trust: trust, WantedKeyring: keyring, Halted: halted}
	in.choose()
	checkNamed(p, in)
	// A node that needs a server and cannot be given one is left out, so that nothing is built for it.
	in.Staying = in.Staying.Where(func(node spec.Node) bool {
		if !in.Failed(node) || (p.Restoring && halted == "") {
			return true
		}
		reasons := []string{halted}
		if traits := p.Spec.Traits(); node.Master() && !in.HasOtherMaster(node) {
			reasons = append(reasons, "No other master works, and this one may hold the only copy of "+traits.StoreName+"'s data. Bring its server back, or delete it. "+traits.Recovery)
		} else if node.Master() {
			reasons = append(reasons, NeedsStore(p))
		}
		return p.Can(in.Replacement(node, in.Failure(node)), reasons...)
	})
	diagnose(p, in)
	return in
}

func (in *Inventory) choose() {
	byGroup := map[string]model.Nodes{}
	// The node controller is making or deleting those, or will clear them away.
	for _, node := range in.Present().Without(in.Delegated().Where(in.Lost)...) {
		if node.Surge {
			in.Surge = append(in.Surge, node)
		} else {
			byGroup[node.Group] = append(byGroup[node.Group], node)
		}
	}
	byGroup[spec.MasterGroup] = in.pairOff(byGroup[spec.MasterGroup])
	for _, group := range in.Spec.Settings.Groups {
		nodes := slices.SortedFunc(slices.Values(byGroup[group.Name]), in.soonerToLeave)
		group.Count = in.count(group, len(nodes))
		surplus := max(0, len(nodes)-group.Count)
		in.Leaving, in.Staying = append(in.Leaving, nodes[:surplus]...), append(in.Staying, in.fill(group, nodes[surplus:])...)
		delete(byGroup, group.Name)
	}
	for _, nodes := range byGroup {
		in.Leaving = append(in.Leaving, nodes...)
	}
	in.Staying, in.Leaving = in.Staying.Sorted(), in.Leaving.Sorted()
}

// count leaves an autoscaled group the nodes that it has, within its bounds.
func (in *Inventory) count(group spec.Group, has int) int {
	if !in.State.Created() || in.State.Baseline().Settings.Group(group.Name).Count != group.Count {
		has = max(has, group.Count)
	}
	return min(max(has, group.Least()), group.Most())
}

// pairOff keeps one master of each pair that an interrupted replacement has left.
func (in *Inventory) pairOff(masters model.Nodes) (kept model.Nodes) {
	for _, master := range masters {
		last := len(kept) - 1
		if last < 0 || kept[last].Place() != master.Place() {
			kept = append(kept, master)
			continue
		}
		if in.soonerToStay(master, kept[last]) < 0 {
			kept[last], master = master, kept[last]
		}
		in.Superseded = append(in.Superseded, master)
	}
	return kept
}

func (in *Inventory) soonerToStay(a, b spec.Node) int {
	unless := func(is func(spec.Node) bool) int { return model.TrueFirst(is(b), is(a)) }
	return cmp.Or(
		unless(in.Failed),
		// Before its settings: one whose removal has begun may have left etcd, even if the change is undone.
		unless(func(n spec.Node) bool { return in.Cordoned(n) || in.Stopped(n) }),
		unless(func(n spec.Node) bool { return in.Outdated(n) != "" }),
		unless(in.NotReady),
	)
}

// fill gives a group the lowest free places up to its count.
func (in *Inventory) fill(group spec.Group, nodes model.Nodes) model.Nodes {
	taken := lo.SliceToMap(nodes, func(n spec.Node) (int, bool) { return n.Place(), true })
	for i := 0; len(nodes) < group.Count; i++ {
		if node := in.Spec.Settings.Node(group.Name, i); !taken[i] && (node.Master() || !in.inNodesToRemove(node)) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (in *Inventory) inNodesToRemove(node spec.Node) bool {
	return slices.Contains(in.Spec.Settings.NodesToRemove, node.Name)
}

func (in *Inventory) soonerToLeave(a, b spec.Node) int {
	by := func(is func(spec.Node) bool) int { return model.TrueFirst(is(a), is(b)) }
	stateA, _ := in.NodeState(a)
	stateB, _ := in.NodeState(b)
	return cmp.Or(
		by(in.InFlight.Leaving.Has), // pods come and go between a plan and its apply
		by(in.inNodesToRemove),
		by(in.Failed),
		by(func(n spec.Node) bool { return in.Server(n).Status != cloud.ServerActive || in.NotReady(n) }),
		by(in.Cordoned),
		stateA.Pods-stateB.Pods,
		b.Place()-a.Place(),
	)
}

// Vanished lists the nodes that only the API still knows. One that is Ready has a machine, whoever's that is.
func (in *Inventory) Vanished() (nodes model.Nodes) {
	if in.Observed.API == nil {
		return nil
	}
	known := slices.Concat(in.Present(), in.Staying).NameSet()
	for _, name := range slices.Sorted(maps.Keys(in.Observed.API.Nodes)) {
		node, ours := in.Spec.Settings.NodeNamed(name)
		if state := in.Observed.API.Nodes[name]; ours && !state.Ready && state.BootedServer != "" && !known[name] {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// checkNamed refuses a new name that no node has, if a wrong node would go for it
// or none be rebuilt. After an apply that was killed, the node may be gone for good reason.
func checkNamed(p *task.Plan, in *Inventory) {
	was, now, present := p.State.Applied.Settings, p.Spec.Settings, p.Present()
	refuse := func(argument, name string) {
		p.Refuse("find "+name+", which is in "+argument, "The attribute nodes lists the cluster's nodes.")
	}
	for _, name := range now.NodesToRemove {
		node, _ := now.NodeNamed(name)
		others := in.Leaving.InGroup(node.Group).Except(in.inNodesToRemove).Except(in.Failed)
		if len(others) > 0 && !present.Has(node) && !slices.Contains(was.NodesToRemove, name) {
			refuse("nodes_to_remove", name)
		}
		if present.Has(node) && in.Staying.Has(node) {
			count := lo.Ternary(now.Group(node.Group).Autoscaling == nil, "count", "max_node_count")
			p.Warnf("%s is in nodes_to_remove and stays, as that only says who goes first when a count is lowered. Lower the %s of group %s, or to replace the node, name it in rebuild.", name, count, node.Group)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now.Rebuild)) {
		node, isNode := now.NodeNamed(name)
		token, before := was.Rebuild[name]
		found := present.InGroup(node.Group).Any(func(n spec.Node) bool { return n.Place() == node.Place() })
		if isNode && !found && (!before || token != now.Rebuild[name]) {
			refuse("rebuild", name)
		}
	}
}
