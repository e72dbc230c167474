package cluster

import (
	"cmp"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The cloud says which nodes a cluster has, and the settings only how many. So
// nothing is lost with a state that was not saved, and any change can be resumed.

// roster sorts the nodes by their fates.
type roster struct {
	// nodes stay or are to be made, masters first.
	nodes []spec.Node
	// leaving are beyond their groups' counts.
	leaving []spec.Node
	// superseded are masters whose twins stay.
	superseded []spec.Node
	// temporary are surge nodes that an interrupted change has left.
	temporary []spec.Node
}

// present lists the nodes that have a port or a server, in the order of the groups.
func (v view) present() []spec.Node {
	var nodes []spec.Node
	for _, role := range sortedSet(append(v.seen.Ports.roles(), v.seen.Servers.roles()...)) {
		if node, ok := v.want.Settings.NodeNamed(nodeName(role)); ok {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, inOrder)
	return nodes
}

func inOrder(a, b spec.Node) int {
	return cmp.Or(sooner(a.Master(), b.Master()), sooner(a.Group == spec.DefaultGroup, b.Group == spec.DefaultGroup),
		strings.Compare(a.Group, b.Group), a.Place()-b.Place(), a.Index-b.Index)
}

// sooner sorts what is true before what is not.
func sooner(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func where(nodes []spec.Node, keep func(spec.Node) bool) []spec.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n spec.Node) bool { return !keep(n) })
}

func names(nodes []spec.Node) []string {
	list := make([]string, len(nodes))
	for i, node := range nodes {
		list[i] = node.Name
	}
	return list
}

func nameSet(nodes []spec.Node) map[string]bool {
	set := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		set[node.Name] = true
	}
	return set
}

func without(nodes, these []spec.Node) []spec.Node {
	named := nameSet(these)
	return where(nodes, func(n spec.Node) bool { return !named[n.Name] })
}

func (v view) presentMasters() []spec.Node { return where(v.present(), spec.Node.Master) }

func (v view) server(node spec.Node) cloud.Server { return v.seen.Servers.Get(nodeRole(node)) }

// state returns what the API has said of a node, if anything.
func (v view) state(node spec.Node) (state engine.NodeState, registered bool) {
	if v.seen.Cluster != nil {
		state, registered = v.seen.Cluster.Nodes[node.Name]
	}
	return state, registered
}

// notReady is false if the API is out of reach.
func (v view) notReady(node spec.Node) bool {
	state, _ := v.state(node)
	return v.seen.Cluster != nil && !state.Ready
}

// cordoned reports whether a drain of the provider's has left the node so.
func (v view) cordoned(node spec.Node) bool {
	state, _ := v.state(node)
	return state.Cordoned
}

func (c *comparison) chooseNodes() {
	present := c.present()
	c.temporary = where(present, func(n spec.Node) bool { return n.Temporary })
	byGroup := map[string][]spec.Node{}
	for _, node := range where(present, func(n spec.Node) bool { return !n.Temporary }) {
		byGroup[node.Group] = append(byGroup[node.Group], node)
	}
	byGroup[spec.MasterGroup] = c.pairOff(byGroup[spec.MasterGroup])
	for _, group := range c.want.Settings.Groups {
		nodes := slices.SortedFunc(slices.Values(byGroup[group.Name]), c.soonerToLeave)
		surplus := max(0, len(nodes)-group.Count)
		c.leaving, c.nodes = append(c.leaving, nodes[:surplus]...), append(c.nodes, c.fill(group, nodes[surplus:])...)
		delete(byGroup, group.Name)
	}
	for _, nodes := range byGroup {
		c.leaving = append(c.leaving, nodes...)
	}
	slices.SortFunc(c.nodes, inOrder)
	slices.SortFunc(c.leaving, inOrder)
}

// pairOff keeps one master of each pair that an interrupted replacement has left.
func (c *comparison) pairOff(masters []spec.Node) []spec.Node {
	var kept []spec.Node
	for _, master := range masters {
		last := len(kept) - 1
		if last < 0 || kept[last].Place() != master.Place() {
			kept = append(kept, master)
			continue
		}
		a, b := kept[last], master
		if c.soonerToStay(b, a) < 0 {
			a, b = b, a
		}
		kept[last], c.superseded = a, append(c.superseded, b)
	}
	return kept
}

func (c *comparison) soonerToStay(a, b spec.Node) int {
	by := func(is func(spec.Node) bool) int { return sooner(is(a), is(b)) }
	return cmp.Or(
		by(func(n spec.Node) bool { return c.broken(n) == "" }),
		// Before its settings: one whose removal has begun may have left etcd, even if the change is undone.
		by(func(n spec.Node) bool { return !c.cordoned(n) && c.server(n).Status != cloud.ServerStopped }),
		by(func(n spec.Node) bool { return c.outdated(n) == "" }),
		by(func(n spec.Node) bool { return !c.notReady(n) }),
	)
}

// fill gives a group the lowest free places up to its count.
func (c *comparison) fill(group spec.Group, nodes []spec.Node) []spec.Node {
	taken := map[int]bool{}
	for _, node := range nodes {
		taken[node.Place()] = true
	}
	for i := 0; len(nodes) < group.Count; i++ {
		if node := c.want.Settings.Node(group.Name, i); !taken[i] && (node.Master() || !c.inNodesToRemove(node)) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (c *comparison) inNodesToRemove(node spec.Node) bool {
	return slices.Contains(c.want.Settings.NodesToRemove, node.Name)
}

func (c *comparison) soonerToLeave(a, b spec.Node) int {
	by := func(is func(spec.Node) bool) int { return sooner(is(a), is(b)) }
	stateA, _ := c.state(a)
	stateB, _ := c.state(b)
	return cmp.Or(
		// Pods come and go between a plan and its apply.
		by(func(n spec.Node) bool { return slices.Contains(c.record.promised.leaving, n.Name) }),
		by(c.inNodesToRemove),
		by(func(n spec.Node) bool { return c.broken(n) != "" }),
		by(func(n spec.Node) bool { return c.server(n).Status != cloud.ServerActive || c.notReady(n) }),
		by(c.cordoned),
		stateA.Pods-stateB.Pods,
		b.Place()-a.Place(),
	)
}

// removal says in the plan why this node is the one to go.
func (c *comparison) removal(node spec.Node) converge.Change {
	state, _ := c.state(node)
	var why string
	switch broken := c.broken(node); {
	case c.inNodesToRemove(node):
		why = "it is in nodes_to_remove"
	case broken != "":
		why = broken
	case c.want.Settings.Group(node.Group).Count == 0:
		why = "its group is to have no nodes"
	case c.notReady(node):
		why = "it is not Ready"
	case c.server(node).Status != cloud.ServerActive:
		why = "its server is " + c.server(node).Status
	case state.Cordoned:
		why = "an interrupted drain has cordoned it"
	case c.seen.Cluster == nil:
		why = "it is among the last of its group"
	default:
		why = "it is among the emptiest, with " + count(state.Pods, "pod")
	}
	return converge.Disruption("remove "+node.Kind()+" "+node.Name, why)
}

// checkNamed refuses a new name that no node has, if a wrong node would go for it
// or none be rebuilt. After an apply that was killed, the node may be gone for good reason.
func (c *comparison) checkNamed() {
	was, now, present := c.record.Applied.Settings, c.want.Settings, c.present()
	refuse := func(argument, name string) {
		c.refuse("find "+name+", which is in "+argument, "The attribute nodes lists the cluster's nodes.")
	}
	for _, name := range now.NodesToRemove {
		node, _ := now.NodeNamed(name)
		another := slices.ContainsFunc(c.leaving, func(n spec.Node) bool { return n.Group == node.Group && !c.inNodesToRemove(n) && c.broken(n) == "" })
		if another && !slices.Contains(present, node) && !slices.Contains(was.NodesToRemove, name) {
			refuse("nodes_to_remove", name)
		}
		if slices.Contains(present, node) && slices.Contains(c.nodes, node) {
			c.fault("%s is in nodes_to_remove and stays, as that only says who goes first when a count is lowered. Lower the count of group %s, or to replace the node, name it in rebuild.", name, node.Group)
		}
	}
	for _, name := range sortedKeys(now.Rebuild) {
		node, isNode := now.NodeNamed(name)
		token, before := was.Rebuild[name]
		found := slices.ContainsFunc(present, func(n spec.Node) bool { return n.Group == node.Group && n.Place() == node.Place() })
		if isNode && !found && (!before || token != now.Rebuild[name]) {
			refuse("rebuild", name)
		}
	}
}

// leaveOutLost drops the nodes that need a server and cannot be given one, so that nothing is built for them.
func (c *comparison) leaveOutLost() {
	c.nodes = where(c.nodes, func(node spec.Node) bool {
		broken := c.broken(node)
		if broken == "" || (c.restoring && c.whyHalted == "") {
			return true
		}
		reasons := []string{c.whyHalted}
		if node.Master() && !c.hasOtherMaster(node) {
			reasons = append(reasons, c.whyLastMember())
		} else if node.Master() {
			reasons = append(reasons, c.needsStore())
		}
		return c.can(c.replacement(node, broken), reasons...)
	})
}
