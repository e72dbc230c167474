package model

import (
	"slices"

	"github.com/samber/lo"
)

// Additions are what a user has the provider put on nodes, and other tools may put there too.
type Additions struct {
	// Groups has the IDs of security groups.
	Groups []string `json:"added_groups,omitempty"`
	// Keys and Tags are those of the servers.
	Keys []string `json:"added_keys,omitempty"`
	Tags []string `json:"added_tags,omitempty"`
}

// Additions returns those of a node group.
func (s Spec) Additions(group string) Additions {
	g := s.Settings.Group(group)
	ids := lo.Map(s.Settings.ForGroup(group).SecurityGroups, func(name string, _ int) string { return s.SecurityGroups[name] })
	return Additions{ids, lo.Keys(g.ServerMetadata), g.ServerTags}
}

// Withdrawn returns those that are to come off a group's nodes, unless it has them still.
func (c *Cluster) Withdrawn(group string) Additions {
	begun, was, now := c.State.Additions, c.State.Applied.Additions(group), c.Spec.Additions(group)
	gone := func(begun, was, now []string) []string {
		return SortedSet(slices.Concat(begun, lo.Without(was, now...)))
	}
	return Additions{gone(begun.Groups, was.Groups, now.Groups), gone(begun.Keys, was.Keys, now.Keys), gone(begun.Tags, was.Tags, now.Tags)}
}
