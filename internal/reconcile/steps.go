package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
)

// Step makes one or more changes in an environment.
type Step[E any] struct {
	Changes Changes
	// After has patterns of the changes to wait for. Only earlier steps count, so there
	// can be no cycle, and what no step changes is ready.
	After []Key
	// Alone makes the step wait for every earlier one, and every later one for it.
	Alone bool
	// Run is nil if the step only announces what a later pass will plan.
	Run func(context.Context, E) error
}

// Shown returns the step's changes that are not hidden.
func (s Step[E]) Shown() Changes { return s.Changes.Where(func(c Change) bool { return !c.hidden }) }

// Steps are a plan.
type Steps[E any] []Step[E]

// Changes returns the lines of the plan.
func (s Steps[E]) Changes() (changes Changes) {
	for _, step := range s {
		changes = append(changes, step.Shown()...)
	}
	return changes
}

func (k Key) patterns() []Key {
	return []Key{k.Kind.Any(), k.Kind.Named(k.Name), k.Kind.Every(k.Action), {Action: k.Action, Kind: k.Kind, Name: k.Name}}
}

// Has reports whether any change, hidden or not, matches one of the patterns.
func (s Steps[E]) Has(patterns ...Key) bool {
	for _, step := range s {
		for _, change := range step.Changes {
			if slices.ContainsFunc(change.patterns(), func(p Key) bool { return slices.Contains(patterns, p) }) {
				return true
			}
		}
	}
	return false
}

// Sequential reports whether any step runs alone.
func (s Steps[E]) Sequential() bool {
	return slices.ContainsFunc(s, func(step Step[E]) bool { return step.Alone })
}

// Attribute gives each change the cause of the one among those with the same key, if there is one.
func (s Steps[E]) Attribute(to Changes) {
	causes := lo.SliceToMap(to, func(change Change) (Key, Cause) { return change.Key, change.Cause })
	for _, step := range s {
		for i, change := range step.Changes {
			step.Changes[i].Cause = cmp.Or(causes[change.Key], change.Cause)
		}
	}
}

// Order returns, for each step, the indexes of those that it waits for.
func (s Steps[E]) Order() [][]int {
	order, matching, barrier := make([][]int, len(s)), map[Key][]int{}, -1
	for i, step := range s {
		if step.Alone {
			for j := max(barrier, 0); j < i; j++ {
				order[i] = append(order[i], j)
			}
			barrier = i
			clear(matching)
			continue
		}
		if barrier >= 0 {
			order[i] = append(order[i], barrier)
		}
		for _, pattern := range step.After {
			order[i] = append(order[i], matching[pattern]...)
		}
		for _, change := range step.Changes {
			for _, pattern := range change.patterns() {
				if !slices.Contains(matching[pattern][max(0, len(matching[pattern])-1):], i) {
					matching[pattern] = append(matching[pattern], i)
				}
			}
		}
	}
	return order
}
