package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// egress is among a new group's rules on most clouds, but an operator can leave it out.
var egress = cloud.Traffic{Direction: "egress", EtherType: "IPv4"}

func (c *comparison) securityGroups() {
	for _, role := range groupRoles {
		if c.seen.SecurityGroups.Has(role) {
			continue
		}
		c.add("create security group "+c.name(role), keyGroups, nil, func(ctx context.Context, r *run) error {
			mark := r.mark(role)
			if role == roleMasters {
				mark = r.record.anchorMark()
			}
			return r.seen.SecurityGroups.Keep(r.Cloud.CreateSecurityGroup(ctx, mark, r.name(role)))
		})
	}
	for _, role := range groupRoles {
		missing, words, stale := c.compareRules(role)
		if len(missing) > 0 {
			c.add(fmt.Sprintf("let %s take %s", role, strings.Join(words, ", ")), keyRules, []string{keyGroups}, func(ctx context.Context, r *run) error {
				// Again, now that both groups have IDs and their default rules.
				missing, _, _ := r.compareRules(role)
				if len(missing) == 0 {
					return nil
				}
				return r.Cloud.CreateRules(ctx, r.seen.SecurityGroups.Get(role), r.mark(role), missing)
			})
		}
		for _, old := range stale {
			was := rule{old.Protocol, old.FirstPort, old.LastPort, cmp.Or(old.RemoteRange, old.RemoteGroup, "anywhere")}
			// After the additions, so that narrowing a range cuts nobody who stays in it.
			c.add(fmt.Sprintf("stop letting %s take %s", role, was), "", []string{keyRules}, func(ctx context.Context, r *run) error {
				return r.Cloud.DeleteRule(ctx, old)
			})
		}
	}
}

// compareRules returns what a role's group lacks, also in words, and those of
// our rules that are no longer wanted. Rules that others have added stay.
func (v view) compareRules(role string) (missing []cloud.Traffic, words []string, stale []cloud.Rule) {
	group := v.seen.SecurityGroups.Get(role)
	var wanted []cloud.Traffic
	want := func(t cloud.Traffic, text string) {
		present := slices.ContainsFunc(group.Rules, func(r cloud.Rule) bool { return r.Canonical() == t })
		if !present && !slices.Contains(wanted, t) {
			missing, words = append(missing, t), append(words, text)
		}
		wanted = append(wanted, t)
	}
	for _, r := range v.rules(role) {
		want(v.traffic(r), r.String())
	}
	if group.ID != "" {
		want(egress, "replies to what they send")
	}
	for _, r := range group.Rules {
		if r.Mark.Owner == v.record.Owner && !slices.Contains(wanted, r.Canonical()) {
			stale = append(stale, r)
		}
	}
	return missing, words, stale
}
