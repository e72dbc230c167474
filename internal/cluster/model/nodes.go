package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Nodes is a list of nodes. No method changes it.
type Nodes []spec.Node

// Where returns those that match.
func (n Nodes) Where(matches func(spec.Node) bool) Nodes {
	return slices.DeleteFunc(slices.Clone(n), func(node spec.Node) bool { return !matches(node) })
}

// Except returns those that do not match.
func (n Nodes) Except(matches func(spec.Node) bool) Nodes {
	return slices.DeleteFunc(slices.Clone(n), matches)
}

// Any reports whether one matches.
func (n Nodes) Any(matches func(spec.Node) bool) bool { return slices.ContainsFunc(n, matches) }

// Masters returns the masters.
func (n Nodes) Masters() Nodes { return n.Where(spec.Node.Master) }

// Workers returns the workers.
func (n Nodes) Workers() Nodes { return n.Except(spec.Node.Master) }

// InGroup returns those of a group.
func (n Nodes) InGroup(group string) Nodes {
	return n.Where(func(node spec.Node) bool { return node.Group == group })
}

// Has reports whether one has the node's name.
func (n Nodes) Has(node spec.Node) bool {
	return n.Any(func(other spec.Node) bool { return other.Name == node.Name })
}

// Without returns those that have none of the others' names.
func (n Nodes) Without(others ...spec.Node) Nodes {
	named := Nodes(others).NameSet()
	return n.Except(func(node spec.Node) bool { return named[node.Name] })
}

// Names returns their names.
func (n Nodes) Names() []string {
	return lo.Map(n, func(node spec.Node, _ int) string { return node.Name })
}

// NameSet returns their names, for looking many up.
func (n Nodes) NameSet() map[string]bool {
	return lo.SliceToMap(n, func(node spec.Node) (string, bool) { return node.Name, true })
}

// Sorted returns them by group, masters first, and then by place.
func (n Nodes) Sorted() Nodes {
	return slices.SortedFunc(slices.Values(n), func(a, b spec.Node) int {
		return cmp.Or(TrueFirst(a.Master(), b.Master()), TrueFirst(a.Group == spec.DefaultGroup, b.Group == spec.DefaultGroup),
			strings.Compare(a.Group, b.Group), a.Place()-b.Place(), a.Index-b.Index)
	})
}

// Roster sorts a cluster's nodes by what is to become of them.
type Roster struct {
	// Staying stay or are to be made, masters first.
	Staying Nodes
	// Leaving are beyond their groups' counts.
	Leaving Nodes
	// Superseded are masters whose replacements stay.
	Superseded Nodes
	// Surge are temporary workers that an interrupted rolling update has left.
	Surge Nodes
}

// LeavingMasters returns the masters that go, for either reason.
func (r Roster) LeavingMasters() Nodes { return slices.Concat(r.Superseded, r.Leaving.Masters()) }
