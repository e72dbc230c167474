// Package reconcile is the loop that every resource runs: observe, plan, apply, until the plan is empty.
// A plan is a list of [Steps], which make [Change]s. Its text, its approval, its order and its progress all come from those.
package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Action is what a change does.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Wait    Action = "wait"
)

// Cause is why a change is needed.
type Cause string

// The causes.
const (
	// Edit is the configuration.
	Edit Cause = "edit"
	// Drift is something that has happened in the cloud.
	Drift Cause = "drift"
	// Resume is an earlier apply that did not finish.
	Resume Cause = "resume"
	// Expiry is the passing of time.
	Expiry Cause = "expiry"
	// Cleanup is another change, which this one follows from.
	Cleanup Cause = "cleanup"
)

// Maintenance reports whether changes with this cause go ahead although repairs are switched off.
func (c Cause) Maintenance() bool { return c == Expiry || c == Cleanup }

// Impact is how disruptive a change is. An apply makes only harmless changes beyond its plan.
type Impact string

// The impacts.
const (
	Harmless Impact = "harmless"
	// Access alters who may connect.
	Access Impact = "access"
	// Destructive deletes or replaces something.
	Destructive Impact = "destructive"
)

// Kind is a kind of object, as a noun.
type Kind string

// Key tells a change from every other, in a plan and in its apply. As a pattern, it
// matches the changes of its Kind, narrowed by Action and Name if those are set.
type Key struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name,omitempty"`
	// Value is what the object is set to. Approving one value approves no other.
	Value string `json:"value,omitempty"`
}

// Change is one line of a plan.
type Change struct {
	Key
	Cause  Cause  `json:"cause"`
	Impact Impact `json:"impact"`
	// Detail is for people, and may differ between a plan and its apply.
	Detail string `json:"detail,omitempty"`
	// Revision stands for the settings that the object is to get. It tells an edit from a repair with the same Key.
	Revision string `json:"-"`

	wording string
	hidden  bool
}

func (k Kind) change(action Action, name string, impact Impact) Change {
	return Change{Key: Key{Action: action, Kind: k, Name: name}, Cause: Edit, Impact: impact, wording: string(action) + " " + string(k) + " {name}"}
}

// Create returns a harmless change.
func (k Kind) Create(name string) Change { return k.change(Create, name, Harmless) }

// Update returns a harmless change.
func (k Kind) Update(name string) Change { return k.change(Update, name, Harmless) }

// Replace returns a destructive change.
func (k Kind) Replace(name string) Change { return k.change(Replace, name, Destructive) }

// Delete returns a destructive change.
func (k Kind) Delete(name string) Change { return k.change(Delete, name, Destructive) }

// Wait returns a harmless change.
func (k Kind) Wait(name string) Change {
	return k.change(Wait, name, Harmless).As("wait for " + string(k) + " {name}")
}

// Any matches every change of the kind.
func (k Kind) Any() Key { return Key{Kind: k} }

// Named matches every change of one object.
func (k Kind) Named(name string) Key { return Key{Kind: k, Name: name} }

// Every matches the changes of the kind with that action.
func (k Kind) Every(action Action) Key { return Key{Action: action, Kind: k} }

// To sets the value.
func (c Change) To(value string) Change { c.Value = value; return c }

// Because sets the detail.
func (c Change) Because(detail string) Change { c.Detail = detail; return c }

// For sets the cause.
func (c Change) For(cause Cause) Change { c.Cause = cause; return c }

// With sets the impact.
func (c Change) With(impact Impact) Change { c.Impact = impact; return c }

// WithIf sets the impact if the condition holds, and otherwise makes the change harmless.
func (c Change) WithIf(condition bool, impact Impact) Change {
	return c.With(lo.Ternary(condition, impact, Harmless))
}

// As words the change otherwise than by its action, kind and name. {name} and {value} stand for those.
func (c Change) As(wording string) Change { c.wording = wording; return c }

// Hidden returns the change as a part of another, which has no line in a plan and needs no approval.
func (c Change) Hidden() Change { c.hidden = true; return c }

// Toward sets the revision.
func (c Change) Toward(revision string) Change { c.Revision = revision; return c }

// reported leaves out the hidden changes that neither make nor delete an object.
func (c Change) reported() bool {
	return !c.hidden || (c.Name != "" && (c.Action == Create || c.Action == Delete))
}

// Summary words the change's Key.
func (c Change) Summary() string {
	return strings.NewReplacer("{name}", c.Name, "{value}", c.Value).Replace(c.wording)
}

func (c Change) String() string {
	if c.Detail == "" {
		return c.Summary()
	}
	return c.Summary() + ": " + c.Detail
}

// Changes are the lines of a plan.
type Changes []Change

// Each returns a change for each item.
func Each[S ~[]T, T any](items S, change func(T) Change) Changes {
	return lo.Map(items, func(item T, _ int) Change { return change(item) })
}

// For returns the changes with that cause.
func (c Changes) For(cause Cause) Changes {
	return Each(c, func(change Change) Change { return change.For(cause) })
}

// Lines is for people. It is never nil.
func (c Changes) Lines() []string {
	return lo.Map(c, func(change Change, _ int) string { return change.String() })
}

// Summaries is for people too: sorted, without repeats, and never nil.
func (c Changes) Summaries() []string {
	summaries := lo.Map(c, func(change Change, _ int) string { return change.Summary() })
	slices.Sort(summaries)
	return slices.Compact(summaries)
}

// Keys returns the key of each.
func (c Changes) Keys() []Key { return lo.Map(c, func(change Change, _ int) Key { return change.Key }) }

// Covers returns a test of whether a change asks for nothing beyond these.
func (c Changes) Covers() func(Change) bool {
	revisions := lo.SliceToMap(c, func(change Change) (Key, string) { return change.Key, change.Revision })
	return func(change Change) bool {
		revision, found := revisions[change.Key]
		return found && (change.Revision == "" || change.Revision == revision)
	}
}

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
	known := lo.Keyify(keys)
	return c.Where(func(change Change) bool { return !lo.HasKey(known, change.Key) })
}

// Approve fails if other changes would disrupt something that these, which the user was shown, do not.
func (c Changes) Approve(others Changes) error {
	if surprises := others.Disruptions().Beyond(c.Keys()); len(surprises) > 0 {
		return fmt.Errorf("the cloud has changed since the plan, and the apply would now also %s. Plan again", strings.Join(surprises.Lines(), "; "))
	}
	return nil
}
