package converge

import (
	"fmt"
	"slices"
	"strings"
)

// Change is one line of a plan.
type Change struct {
	// What tells the change from every other, in a plan and in its apply. Why may differ between the two.
	What, Why string
	// Disrupts marks a change that deletes or replaces something, or alters who may connect.
	// An apply makes none of those that its plan has not shown.
	Disrupts bool
	// Upkeep marks one that time brings, or that clears up after another. It mends no damage.
	Upkeep bool
}

// Disruption returns a change that disrupts.
func Disruption(what, why string) Change { return Change{What: what, Why: why, Disrupts: true} }

func (c Change) String() string {
	if c.Why == "" {
		return c.What
	}
	return c.What + ": " + c.Why
}

// Changes are the lines of a plan.
type Changes []Change

// Say returns a harmless change for each text that is not empty.
func Say(texts ...string) (changes Changes) {
	for _, text := range texts {
		if text != "" {
			changes = append(changes, Change{What: text})
		}
	}
	return changes
}

// Lines is for people. It is never nil.
func (c Changes) Lines() []string {
	lines := make([]string, len(c))
	for i, change := range c {
		lines[i] = change.String()
	}
	return lines
}

// Where returns the changes that match.
func (c Changes) Where(matches func(Change) bool) Changes {
	return slices.DeleteFunc(slices.Clone(c), func(change Change) bool { return !matches(change) })
}

// Disruptions returns the changes that disrupt.
func (c Changes) Disruptions() Changes {
	return c.Where(func(change Change) bool { return change.Disrupts })
}

// Names returns the What of each, sorted and without repeats. It is never nil.
func (c Changes) Names() []string {
	names := make([]string, len(c))
	for i, change := range c {
		names[i] = change.What
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Beyond returns the changes that are not among those sorted names.
func (c Changes) Beyond(names []string) Changes {
	return c.Where(func(change Change) bool {
		_, found := slices.BinarySearch(names, change.What)
		return !found
	})
}

// CheckApproved fails if the changes would disrupt something that the user was not shown.
func CheckApproved(changes, shown Changes) error {
	if surprises := changes.Disruptions().Beyond(shown.Names()); len(surprises) > 0 {
		return fmt.Errorf("the cloud has changed since the plan, and the apply would now also %s. Plan again", strings.Join(surprises.Lines(), "; "))
	}
	return nil
}
