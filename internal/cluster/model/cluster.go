// Package model has a cluster's data, and what follows from that without I/O. A [Spec] is desired,
// a [State] is stored, an [Observed] is what the cloud has, and an [InFlight] lasts for one operation.
package model

import (
	"maps"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// Kind is that of every cluster's Owner.
const Kind = "cluster"

// Cluster is all that is known of a cluster, with the Spec that it is held to.
type Cluster struct {
	Spec     Spec
	State    *State
	Observed *Observed
	InFlight *InFlight
}

// New returns a cluster that is held to what was last applied, and has not been observed yet.
func New(state State) *Cluster {
	return &Cluster{Spec: state.Applied, State: &state, Observed: &Observed{}, InFlight: &InFlight{}}
}

// With returns the same cluster, held to another Spec.
func (c *Cluster) With(want Spec) *Cluster {
	return &Cluster{Spec: want, State: c.State, Observed: c.Observed, InFlight: c.InFlight}
}

// Adopt makes want what the cluster is held to from now on.
func (c *Cluster) Adopt(want Spec) {
	c.State.keepDefaults(want)
	c.Spec, want.WriteOnly = want, WriteOnly{}
	for _, g := range want.Settings.Groups {
		c.State.Additions = c.Withdrawn(g.Name)
	}
	c.State.Applied = want
	if text := want.Settings.AdminRotation; text != "" {
		c.State.AdminRotations = SortedSet(append(slices.Clone(c.State.AdminRotations), text))
	}
	c.SpendSnapshot()
}

// SpendSnapshot keeps a snapshot that stays in the arguments from being used again, long after.
func (c *Cluster) SpendSnapshot() {
	if sum := c.Spec.Settings.Restore.Once(); sum == "" || c.Present().Masters().Any(c.MayRunPods) {
		c.State.Restored = sum
	}
}

// SetObserved takes an observation in. The cloud's word that the cluster is provisioned is enough.
func (c *Cluster) SetObserved(observed *Observed) {
	c.Observed = observed
	c.State.Provisioned = c.State.Provisioned || c.LockGroup().OwnerTag.Created
}

// SetAPIState takes in what the cluster's API has said, or nil.
func (c *Cluster) SetAPIState(state *engine.State) {
	if c.Observed.API = state; state != nil {
		for _, holder := range engine.Holders {
			if state.CredentialOf(holder).ID != c.State.Installed.CredentialOf(holder).ID {
				c.State.RetireCredentials(holder)
			}
		}
		c.State.Installed = state.Installed
		c.State.Installed.Addons = maps.Clone(state.Addons)
	}
}

// Update is how steps that run side by side change State and InFlight.
func (c *Cluster) Update(edit func()) {
	c.InFlight.mu.Lock()
	defer c.InFlight.mu.Unlock()
	edit()
}

// Name returns the name of the cluster's object in a role.
func (c *Cluster) Name(role string) string { return c.Spec.Settings.Name + "-" + role }

// TagFor returns the ownership tag of the cluster's object in a role.
func (c *Cluster) TagFor(role string) cloud.OwnerTag { return c.State.Owner.TagFor(role) }

// LockGroup is the masters' security group. It is made first and deleted last,
// and its ownership tag reserves the cluster's name and holds its lock.
func (c *Cluster) LockGroup() cloud.SecurityGroup { return c.Observed.SecurityGroups.Get(RoleMasters) }

// LockTag is the ownership tag of a new LockGroup.
func (c *Cluster) LockTag() cloud.OwnerTag {
	return cloud.OwnerTag{Owner: c.State.Owner, Role: RoleMasters, Holder: c.State.Holder, Created: c.State.Created()}
}

// Keys returns the cluster's keys with all the private halves that are at hand. Those from
// elsewhere are laid over a copy, so that no failure can leave them in the State.
func (c *Cluster) Keys() engine.Keys {
	sets := []engine.CAs{c.Spec.WriteOnly.Keys, c.Spec.WriteOnly.NextKeys}
	for _, secret := range c.Observed.Secrets {
		sets = append(sets, secret.Keys)
	}
	return c.State.Keys.Unlocked(sets...)
}

// SortedSet returns the items sorted, and without repeats.
func SortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// TrueFirst sorts what is true before what is not.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
