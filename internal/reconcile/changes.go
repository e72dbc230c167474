package reconcile

import (
	"fmt"
	"slices"
	"strings"
)

// Changes are the lines of a plan.
type Changes []Change

// Each returns a change for each item.
func Each[S ~[]T, T any](items S, change func(T) Change) Changes { return each(items, change) }

func each[S ~[]T, T, U any](items S, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Lines is for people. It is never nil.
func (c Changes) Lines() []string { return each(c, Change.String) }

// Summaries is for people too: sorted, without repeats, and never nil.
func (c Changes) Summaries() []string {
	summaries := each(c, Change.Summary)
	slices.Sort(summaries)
	return slices.Compact(summaries)
}

// Keys returns the key of each.
func (c Changes) Keys() []Key { return each(c, func(change Change) Key { return change.Key }) }

// Where returns the changes that match.
func (c Changes) Where(matches func(Change) bool) Changes {
	return slices.DeleteFunc(slices.Clone(c), func(change Change) bool { return !matches(change) })
}

// Disruptions returns the changes that are not harmless.
func (c Changes) Disruptions() Changes {
	return c.Where(func(change Change) bool { return change.Impact != Harmless })
}

// Beyond returns the changes that have none of those keys.
func (c Changes) Beyond(keys []Key) Changes {
	known := map[Key]bool{}
	for _, key := range keys {
		known[key] = true
	}
	return c.Where(func(change Change) bool { return !known[change.Key] })
}

// Approve fails if other changes would disrupt something that these, which the user was shown, do not.
func (c Changes) Approve(others Changes) error {
	if surprises := others.Disruptions().Beyond(c.Keys()); len(surprises) > 0 {
		return fmt.Errorf("the cloud has changed since the plan, and the apply would now also %s. Plan again", strings.Join(surprises.Lines(), "; "))
	}
	return nil
}
