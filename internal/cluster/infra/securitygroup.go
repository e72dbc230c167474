package infra

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	securityGroup reconcile.Kind = "security group"
	ruleKind      reconcile.Kind = "security group rule"

	// newGroupRules are those that Neutron gives a security group by default.
	newGroupRules = 2
)

var groupRoles = []string{model.RoleMasters, model.RoleWorkers}

var securityGroups = kind[cloud.SecurityGroup]{
	noun: securityGroup, in: cloud.SecurityGroups,
	of:   func(o *model.Observed) *model.Set[cloud.SecurityGroup] { return &o.SecurityGroups },
	plan: planSecurityGroups,
	holds: func(_ *model.Cluster, g cloud.SecurityGroup) cloud.Amounts {
		return cloud.Amounts{cloud.SecurityGroupQuota: 1, cloud.RuleQuota: len(g.Rules)}
	},
	tagged: every[cloud.SecurityGroup], idle: always[cloud.SecurityGroup],
	inUse: func(c *model.Cluster, g cloud.SecurityGroup) bool {
		return slices.ContainsFunc(c.Observed.Ports.All(), func(p cloud.Port) bool { return slices.Contains(p.SecurityGroups, g.ID) })
	},
	destroy: func(p *task.Plan) {
		for _, g := range deletableGroups(p, false) {
			p.Add(securityGroup.Delete(g.Name), task.After{port.Any(), leftoverObjects.Any()}, deleteGroup(g))
		}
	},
}

// PlanDestroyLock comes last: while anything else is left, the cluster's name stays taken.
func PlanDestroyLock(p *task.Plan) {
	for _, g := range deletableGroups(p, true) {
		p.Then(reconcile.Changes{securityGroup.Delete(g.Name)}, deleteGroup(g))
	}
}

func deletableGroups(p *task.Plan, lock bool) []cloud.SecurityGroup {
	return slices.DeleteFunc(p.Observed.SecurityGroups.All(), func(g cloud.SecurityGroup) bool {
		return p.Observed.Disowned(g.ID) || (g.OwnerTag.Role == model.RoleMasters) != lock
	})
}

// deleteGroup names the ports of others that keep a security group from being deleted.
func deleteGroup(g cloud.SecurityGroup) task.Run {
	return func(ctx context.Context, e *task.Env) error {
		refusal := e.Cloud.Delete(ctx, cloud.SecurityGroups, g.Object)
		if !cloud.HasStatus(refusal, http.StatusConflict) {
			return refusal
		}
		users, _ := e.Cloud.ListPorts(ctx, "") // without them, the refusal must do
		if users = slices.DeleteFunc(users, func(p cloud.Port) bool { return !slices.Contains(p.SecurityGroups, g.ID) }); len(users) == 0 {
			return refusal
		}
		return fmt.Errorf("security group %s is on ports that are not the cluster's, and they were left alone:%s\n\nTake the group off them, and destroy again", g.Name, describePorts(users))
	}
}

func planSecurityGroups(p *task.Plan, _ model.Roster) {
	roles := groupRoles
	if len(p.Spec.Attachments) > 0 {
		roles = append(slices.Clone(roles), model.RoleFurther)
	}
	for _, role := range roles {
		if ownerTag := lo.Ternary(role == model.RoleMasters, p.LockTag(), p.TagFor(role)); !p.Observed.SecurityGroups.Has(role) {
			p.Quota.Take(cloud.Amounts{cloud.SecurityGroupQuota: 1, cloud.RuleQuota: newGroupRules})
			p.Add(securityGroup.Create(p.Name(role)), nil, func(ctx context.Context, e *task.Env) error {
				err := e.Observed.SecurityGroups.Keep(e.Cloud.CreateSecurityGroup(ctx, ownerTag, e.Name(role)))
				if err == nil && role == model.RoleFurther {
					return createRules(ctx, e, role) // it needs none unless the cloud has given it no egress
				}
				return err
			})
		}
	}
	if len(p.Observed.PassThrough) > 0 && p.Spec.Settings.Labels[spec.NodePortSources] == "" && !onlyBehindOVN(p.Cluster) {
		p.Warnf("The NodePorts admit anyone, and are left so, because OVN's load balancers keep each client's address: %s. "+
			"Name their clients in the label %s.", strings.Join(p.Observed.PassThrough, ", "), spec.NodePortSources)
	}
	for _, role := range roles {
		missing, stale := compareRules(p.Cluster, role)
		if len(missing) > 0 {
			p.Quota.Take(cloud.Amounts{cloud.RuleQuota: len(missing)})
			p.AddAll(openings(p.Spec, role, missing, stale), task.After{securityGroup.Any(), ipv6Subnet(p)}, func(ctx context.Context, e *task.Env) error { return createRules(ctx, e, role) })
		}
		for _, old := range stale {
			was := rule{old.Protocol, old.FirstPort, old.LastPort, cmp.Or(old.RemoteRange, roleOfGroup(p.Cluster, old.RemoteGroup), "anywhere")}
			change := ruleKind.Delete(was.on(role)).To(was.from).With(reconcile.Access).For(reconcile.Cleanup).As("close {name} to {value}")
			// After the additions, so that narrowing a range cuts nobody who stays in it.
			p.Add(change, task.After{ruleKind.Every(reconcile.Create)}, func(ctx context.Context, e *task.Env) error { return e.Cloud.DeleteRule(ctx, old) })
		}
	}
}

// createRules compares again, now that both groups have IDs and their default rules.
func createRules(ctx context.Context, e *task.Env, role string) error {
	missing, _ := compareRules(e.Cluster, role)
	if len(missing) == 0 {
		return nil
	}
	all := lo.Map(missing, func(r rule, _ int) cloud.Traffic { return r.traffic(e.Cluster) })
	return e.Cloud.CreateRules(ctx, e.Observed.SecurityGroups.Get(role), e.TagFor(role), all)
}

// compareRules returns what a role's group lacks, and those of our rules that
// are no longer wanted. Rules that others have added stay.
func compareRules(c *model.Cluster, role string) (missing []rule, stale []cloud.Rule) {
	group, rules := c.Observed.SecurityGroups.Get(role), rulesOf(c, role)
	if group.ID != "" {
		if rules = append(rules, egress); c.Spec.Settings.DualStack() {
			rules = append(rules, ipv6Egress)
		}
	}
	var wanted []cloud.Traffic
	for _, r := range rules {
		traffic := r.traffic(c)
		present := slices.ContainsFunc(group.Rules, func(have cloud.Rule) bool { return have.Canonical() == traffic })
		if !present && !slices.Contains(wanted, traffic) {
			missing = append(missing, r)
		}
		wanted = append(wanted, traffic)
	}
	for _, r := range group.Rules {
		if r.OwnerTag.Owner == c.State.Owner && !slices.Contains(wanted, r.Canonical()) {
			stale = append(stale, r)
		}
	}
	return missing, stale
}

func roleOfGroup(c *model.Cluster, id string) string {
	return lo.FindOrElse(groupRoles, id, func(role string) bool { return id != "" && c.Observed.SecurityGroups.Get(role).ID == id })
}

// openings gives each range of ports a change, so that a plan shows what is exposed.
func openings(want model.Spec, role string, rules []rule, stale []cloud.Rule) (changes reconcile.Changes) {
	s := want.Settings
	own := append([]string{want.SubnetCIDR().String(), s.DriverNeeds().Pods.CIDR.String(), s.Labels[spec.ServiceRange]}, groupRoles...)
	own = append(own, ipv6Subnets, s.IPv6Pods().String(), s.Labels[spec.IPv6ServiceRange], want.ExistingSubnet.IPv6.CIDR.String(), model.RoleMasters+model.InIPv6, model.RoleWorkers+model.InIPv6)
	for i, r := range rules {
		change := ruleKind.Create(r.on(role)).To(r.from).As("open {name} to {value}")
		switch {
		case r == egress || r == ipv6Egress:
			changes = append(changes, ruleKind.Create(role+r.from).As("let the {name} send anywhere"))
			continue
		case i > 0 && r.on(role) == rules[i-1].on(role):
			changes[len(changes)-1].Value += ", " + r.from
		// One that takes the place of a stale rule repairs no drift.
		case slices.ContainsFunc(stale, func(old cloud.Rule) bool { return rule{old.Protocol, old.FirstPort, old.LastPort, r.from} == r }):
			changes = append(changes, change.For(reconcile.Cleanup))
		default:
			changes = append(changes, change)
		}
		if !slices.Contains(own, r.from) {
			changes[len(changes)-1].Impact = reconcile.Access
		}
	}
	return changes
}
