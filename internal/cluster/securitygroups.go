package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (c *comparison) securityGroups() {
	for _, role := range groupRoles {
		if c.seen.SecurityGroups.Has(role) {
			continue
		}
		c.take(cloud.Amounts{cloud.SecurityGroupQuota: 1, cloud.RuleQuota: newGroupRules})
		c.add("create security group "+c.name(role), keyGroups, nil, func(ctx context.Context, r *run) error {
			mark := r.mark(role)
			if role == roleMasters {
				mark = r.record.anchorMark()
			}
			return r.seen.SecurityGroups.Keep(r.Cloud.CreateSecurityGroup(ctx, mark, r.name(role)))
		})
	}
	if len(c.seen.PassThrough) > 0 && c.want.Settings.Labels[spec.NodePortSources] == "" && !c.onlyBehindOVN() {
		c.fault("The NodePorts admit anyone, and are left so, because OVN's load balancers keep each client's address: %s. "+
			"Name their clients in the label %s.", strings.Join(c.seen.PassThrough, ", "), spec.NodePortSources)
	}
	for _, role := range groupRoles {
		missing, stale := c.compareRules(role)
		if len(missing) > 0 {
			c.take(cloud.Amounts{cloud.RuleQuota: len(missing)})
			c.plan(c.describeRules(role, missing, stale), keyRules, []string{keyGroups}, func(ctx context.Context, r *run) error {
				// Again, now that both groups have IDs and their default rules.
				missing, _ := r.compareRules(role)
				if len(missing) == 0 {
					return nil
				}
				traffic := make([]cloud.Traffic, len(missing))
				for i, rule := range missing {
					traffic[i] = r.traffic(rule)
				}
				return r.Cloud.CreateRules(ctx, r.seen.SecurityGroups.Get(role), r.mark(role), traffic)
			})
		}
		for _, old := range stale {
			was := rule{old.Protocol, old.FirstPort, old.LastPort, cmp.Or(old.RemoteRange, c.roleOfGroup(old.RemoteGroup), "anywhere")}
			// After the additions, so that narrowing a range cuts nobody who stays in it.
			line := converge.Change{What: fmt.Sprintf("close %s on the %s to %s", was.ports(), role, was.from), Disrupts: true, Upkeep: true}
			c.plan(converge.Changes{line}, "", []string{keyRules}, func(ctx context.Context, r *run) error {
				return r.Cloud.DeleteRule(ctx, old)
			})
		}
	}
}

// compareRules returns what a role's group lacks, and those of our rules that
// are no longer wanted. Rules that others have added stay.
func (v view) compareRules(role string) (missing []rule, stale []cloud.Rule) {
	group, rules := v.seen.SecurityGroups.Get(role), v.rules(role)
	if group.ID != "" {
		rules = append(rules, egress)
	}
	var wanted []cloud.Traffic
	for _, r := range rules {
		traffic := v.traffic(r)
		present := slices.ContainsFunc(group.Rules, func(have cloud.Rule) bool { return have.Canonical() == traffic })
		if !present && !slices.Contains(wanted, traffic) {
			missing = append(missing, r)
		}
		wanted = append(wanted, traffic)
	}
	for _, r := range group.Rules {
		if r.Mark.Owner == v.record.Owner && !slices.Contains(wanted, r.Canonical()) {
			stale = append(stale, r)
		}
	}
	return missing, stale
}

func (v view) roleOfGroup(id string) string {
	for _, role := range groupRoles {
		if id != "" && v.seen.SecurityGroups.Get(role).ID == id {
			return role
		}
	}
	return id
}

// describeRules gives each range of ports a line, so that a plan shows what is exposed.
// A rule that takes the place of a stale one mends no damage.
func (v view) describeRules(role string, rules []rule, stale []cloud.Rule) (lines converge.Changes) {
	s := v.want.Settings
	own := append([]string{v.want.subnetCIDR().String(), s.DriverNeeds().Pods.CIDR.String(), s.Labels[spec.ServiceRange]}, groupRoles...)
	for i, r := range rules {
		switch {
		case r == egress:
			lines = append(lines, converge.Change{What: "let the " + role + " send anywhere"})
			continue
		case i > 0 && r.ports() == rules[i-1].ports():
			lines[len(lines)-1].What += ", " + r.from
		default:
			succeeds := slices.ContainsFunc(stale, func(old cloud.Rule) bool { return rule{old.Protocol, old.FirstPort, old.LastPort, r.from} == r })
			lines = append(lines, converge.Change{What: fmt.Sprintf("open %s on the %s to %s", r.ports(), role, r.from), Upkeep: succeeds})
		}
		if !slices.Contains(own, r.from) {
			lines[len(lines)-1].Disrupts = true
		}
	}
	return lines
}
