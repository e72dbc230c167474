package contract

import (
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

func (c *cloud) securityGroup(t *testing.T, name string) *groups.SecGroup {
	t.Helper()
	g := must(groups.Create(ctx, c.neutron, groups.CreateOpts{Name: name}).Extract())(t)
	cleanUp(t, func() error { return groups.Delete(ctx, c.neutron, g.ID).Err })
	return g
}

func tcpRule(group string, low, high int, prefix string) rules.CreateOpts {
	return rules.CreateOpts{
		SecGroupID: group, Direction: rules.DirIngress, EtherType: rules.EtherType4, Protocol: rules.ProtocolTCP,
		PortRangeMin: low, PortRangeMax: high, RemoteIPPrefix: prefix,
	}
}

func TestSecurityGroups(t *testing.T) {
	c := connect(t)
	g, other := c.securityGroup(t, c.name), c.securityGroup(t, c.name+"-other")
	add := func(opts ...rules.CreateOpts) ([]rules.SecGroupRule, error) {
		return rules.CreateBulk(ctx, c.neutron, opts).Extract()
	}
	current := func(t *testing.T) groups.SecGroup {
		t.Helper()
		return only(t, "groups", all(t, groups.List(c.neutron, groups.ListOpts{Name: c.name, ProjectID: c.project}), groups.ExtractGroups))
	}
	ruleIDs := func(t *testing.T) []string {
		t.Helper()
		return each(current(t).Rules, func(r rules.SecGroupRule) string { return r.ID })
	}

	t.Run("a new group allows all egress", func(t *testing.T) {
		got := each(g.Rules, func(r rules.SecGroupRule) string {
			return r.Direction + " " + r.EtherType + r.Protocol + r.RemoteIPPrefix
		})
		equal(t, "rules", got, []string{"egress IPv4", "egress IPv6"})
		err := errOf(add(rules.CreateOpts{SecGroupID: g.ID, Direction: rules.DirEgress, EtherType: rules.EtherType4, RemoteIPPrefix: "0.0.0.0/0"}))
		neutronRefused(t, err, http.StatusConflict, "SecurityGroupRuleExists")
	})

	t.Run("ports 1-65535 read back as none, and host bits stay", func(t *testing.T) {
		id := must(add(tcpRule(g.ID, 1, 65535, "192.0.2.7/24")))(t)[0].ID
		r := must(rules.Get(ctx, c.neutron, id).Extract())(t)
		equal(t, "ports", []int{r.PortRangeMin, r.PortRangeMax}, []int{0, 0})
		equal(t, "prefix", r.RemoteIPPrefix, "192.0.2.7/24")
		neutronRefused(t, errOf(add(tcpRule(g.ID, 0, 0, "192.0.2.7/24"))), http.StatusConflict, "SecurityGroupRuleExists")
	})

	t.Run("a duplicate fails the whole batch, whatever its description", func(t *testing.T) {
		ssh, fresh := tcpRule(g.ID, 22, 22, ""), tcpRule(g.ID, 80, 80, "")
		check(t, errOf(add(ssh)))
		before := ruleIDs(t)
		ssh.Description, ssh.Protocol = "again", "6"
		neutronRefused(t, errOf(add(fresh, ssh)), http.StatusConflict, "SecurityGroupRuleExists")
		neutronRefused(t, errOf(add(fresh, fresh)), http.StatusConflict, "DuplicateSecurityGroupRuleInPost")
		equal(t, "rules", ruleIDs(t), before)
	})

	t.Run("bad rules are 400", func(t *testing.T) {
		neutronRefused(t, errOf(add(tcpRule(g.ID, 1, 2, ""), tcpRule(other.ID, 1, 2, ""))), http.StatusBadRequest, "SecurityGroupNotSingleGroupRules")
		neutronRefused(t, errOf(add(tcpRule(g.ID, 2, 1, ""))), http.StatusBadRequest, "SecurityGroupInvalidPortRange")
		neutronRefused(t, errOf(add(tcpRule(g.ID, 1, 2, "2001:db8::/32"))), http.StatusBadRequest, "SecurityGroupRuleParameterConflict")
	})

	t.Run("If-Match lets one of two writers win", func(t *testing.T) {
		seen := current(t).RevisionNumber
		describe := func(text string) groups.UpdateResult {
			return groups.Update(ctx, c.neutron, g.ID, groups.UpdateOpts{Description: &text, RevisionNumber: &seen})
		}
		won := must(describe("first").Extract())(t)
		equal(t, "revision in the reply", won.RevisionNumber, current(t).RevisionNumber)
		neutronRefused(t, describe("second").Err, http.StatusPreconditionFailed, "RevisionNumberConstraintFailed")
		equal(t, "description", current(t).Description, "first")
	})

	t.Run("an update that changes nothing leaves the revision", func(t *testing.T) {
		before := current(t)
		check(t, groups.Update(ctx, c.neutron, g.ID, groups.UpdateOpts{Description: &before.Description}).Err)
		equal(t, "the revision", current(t).RevisionNumber, before.RevisionNumber)
	})

	t.Run("rules and tags move the revision", func(t *testing.T) {
		start := current(t).RevisionNumber
		id := must(add(tcpRule(g.ID, 443, 443, "")))(t)[0].ID
		added := current(t).RevisionNumber
		check(t, rules.Delete(ctx, c.neutron, id).Err)
		deleted := current(t).RevisionNumber
		check(t, attributestags.Add(ctx, c.neutron, "security-groups", g.ID, "a").Err)
		equal(t, "moved on add, delete, tag", []bool{added > start, deleted > added, current(t).RevisionNumber > deleted}, []bool{true, true, true})
	})

	t.Run("deleting a group removes the rules that name it", func(t *testing.T) {
		before := ruleIDs(t)
		fromOther := tcpRule(g.ID, 2379, 2380, "")
		fromOther.RemoteGroupID = other.ID
		check(t, errOf(add(fromOther)))
		check(t, groups.Delete(ctx, c.neutron, other.ID).Err)
		equal(t, "rules", ruleIDs(t), before)
	})

	t.Run("a group on a port cannot be deleted", func(t *testing.T) {
		c.port(t, ports.CreateOpts{NetworkID: c.subnet(t, "10.250.3.0/24", false).NetworkID, SecurityGroups: &[]string{g.ID}})
		neutronRefused(t, groups.Delete(ctx, c.neutron, g.ID).Err, http.StatusConflict, "SecurityGroupInUse")
	})
}
