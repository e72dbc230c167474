package cluster

import (
	"net/netip"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// rangesOf returns the /24 of each of a server's ports.
func (f *fixture) rangesOf(name string) []string {
	return model.SortedSet(lo.Map(simtest.Must(f.manager.Cloud.PortsOf(f.Context(), f.server(name).ID))(f.T), func(p cloud.PluggedPort, _ int) string {
		return netip.PrefixFrom(p.Address(), 24).Masked().String()
	}))
}

func TestAGroupsFurtherPortsComeAndGoWithItsNodes(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	first, second := f.lend("10.8.0.0/24", false), f.lend("10.9.0.0/24", false)
	lent := f.Objects()
	f.groups(`{"db": {"node_count": 2, "networks": [{"subnet": "` + first.ID + `"}]}}`)
	f.apply()
	f.equal("the group's ranges", f.rangesOf("prod-db-1"), []string{"10.0.0.0/24", "10.8.0.0/24"})
	f.equal("another's", f.rangesOf("prod-worker-0"), []string{"10.0.0.0/24"})
	group := f.record.Observed.SecurityGroups.Get(model.RoleFurther)
	for _, p := range simtest.Must(f.manager.Cloud.PortsNamed(t.Context(), "prod-db-0-network"))(t) {
		f.equal("a further port's groups", p.SecurityGroups, []string{group.ID})
	}
	f.equal("which way their rules go", lo.Uniq(lo.Map(group.Rules, func(r cloud.Rule, _ int) string { return r.Direction })), []string{"egress"})
	ports := f.count("port")

	f.groups(`{"db": {"networks": [{"network": "` + second.NetworkID + `", "vnic_type": "direct", "port_security_enabled": false}]}}`)
	f.apply()
	f.equal("the group's ranges", f.rangesOf("prod-db-0"), []string{"10.0.0.0/24", "10.9.0.0/24"})
	f.equal("the ports, with one node fewer", f.count("port"), ports-2)

	f.groups(`{"db": {}}`)
	f.apply()
	f.equal("the ports, with no further network", f.count("port"), ports-3)
	f.destroy(lent...)
}

func TestANodeThatHasLostAFurtherPortIsReplaced(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.groups(`{"db": {"node_count": 2, "networks": [{"subnet": "` + f.lend("10.8.0.0/24", false).ID + `"}]}}`)
	f.apply()
	other := f.server("prod-db-1").ID
	further := simtest.Must(f.manager.Cloud.PortsNamed(t.Context(), "prod-db-0-network"))(t)[0]
	f.check(f.manager.Cloud.Delete(t.Context(), cloud.Ports, further.Object))
	f.equal("the plan", f.plan().Changes().Lines(), []string{
		"add surge worker prod-db-t0", "replace worker prod-db-0: its server has lost its port on a further network", "remove surge worker prod-db-t0",
	})
	f.apply()
	f.equal("its ranges, and the other server", []any{f.rangesOf("prod-db-0"), f.server("prod-db-1").ID}, []any{[]string{"10.0.0.0/24", "10.8.0.0/24"}, other})
}

func TestANodeStaysIfItsFurtherNetworkIsGone(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	lent := f.lend("10.8.0.0/24", false)
	f.groups(`{"db": {"networks": [{"subnet": "` + lent.ID + `"}]}}`)
	f.apply()
	f.check(f.manager.Cloud.Delete(t.Context(), cloud.Ports, simtest.Must(f.manager.Cloud.PortsNamed(t.Context(), "prod-db-0-network"))(t)[0].Object))
	f.check(f.manager.Cloud.Delete(t.Context(), cloud.Networks, cloud.Object{ID: lent.NetworkID}))
	f.equal("the plan", f.plan().Changes().Lines(), nil)
	f.equal("the warnings", f.warnings, []string{"Node prod-db-0 has lost its port on a further network"})
}

func TestFurtherNetworksThatCannotWorkAreRefused(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.AddSharedNetwork("open", "10.7.0.0/24", false)
	good, clashing := f.lend("10.8.0.0/24", false), f.lend("10.100.7.0/24", false)
	for network, phrase := range map[string]string{
		`{}`: "neither a network nor a subnet",
		`{"subnet": "` + good.ID + `"}, {"subnet": "` + good.ID + `"}`: "overlaps the cluster's further network",
		`{"network": "open"}`:                                                                     "port security off",
		`{"network": "open", "port_security_enabled": true}`:                                      "Only its owner",
		`{"subnet": "nowhere"}`:                                                                   "nowhere",
		`{"subnet": "` + clashing.ID + `"}`:                                                       "overlaps the cluster's pod range",
		`{"subnet": "` + good.ID + `", "network": "` + clashing.NetworkID + `"}`:                  "is not on network",
		`{"subnet": "` + good.ID + `", "vnic_type": "sriov"}`:                                     "direct",
		`{"subnet": "` + good.ID + `", "port_security_enabled": false, "security_groups": ["a"]}`: "only with port security",
	} {
		f.groups(`{"db": {"networks": [` + network + `]}}`)
		simtest.WantError(t, f.problems(), phrase)
	}
}

func TestSweepFurtherNetworks(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t, 1, 0)
		s.config.MasterLBEnabled = new(false)
		s.groups(`{"db": {"networks": [{"subnet": "` + s.lend("10.8.0.0/24", false).ID + `"}]}}`)
		s.bystanders = s.Objects()
		subject := s.subject()
		subject.Only = "network"
		return subject
	})
}
