package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// exactly expects the next apply to be refused for each quota that is one short,
// and to succeed with all of them just enough.
func (f *fixture) exactly(used, need cloud.Amounts) {
	f.Helper()
	for quota, n := range need {
		f.SetQuota(quota.Name, used[quota]+n-1)
		f.refused(fmt.Sprintf("%s's %s: %d needed, %d in use, and the limit is %d", quota.Service, quota.Name, n, used[quota], used[quota]+n-1))
		f.SetQuota(quota.Name, used[quota]+n)
	}
	f.apply()
}

func TestCreateNeedsExactlyWhatItTakes(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterCount, f.config.NodeCount, f.config.Labels[spec.BootVolumeSize] = new(3), new(2), "10"
	// The project's default security group comes with the first list.
	f.exactly(cloud.Amounts{cloud.SecurityGroupQuota: 1, cloud.RuleQuota: 4}, cloud.Amounts{
		cloud.NetworkQuota: 1, cloud.SubnetQuota: 1, cloud.RouterQuota: 1, cloud.PortQuota: 8, cloud.FloatingIPQuota: 6, cloud.SecurityGroupQuota: 2, cloud.RuleQuota: 18,
		cloud.ServerQuota: 5, cloud.CoreQuota: 8, cloud.MemoryQuota: 16384, cloud.ServerGroupQuota: 1, cloud.GroupMemberQuota: 3,
		cloud.BalancerQuota: 1, cloud.ListenerQuota: 1, cloud.PoolQuota: 1, cloud.MemberQuota: 3, cloud.MonitorQuota: 1,
		cloud.VolumeQuota: 5, cloud.GigabyteQuota: 50,
	})
	census := simtest.Census(f.World)
	f.equal("ports and rules", []int{census["port"], census["security_group_rule"]}, []int{8, 18})
}

func TestRollNeedsRoomForItsSurgeAndItsLargerFlavor(t *testing.T) {
	f := running(t, 1, 3)
	f.config.Flavor, f.config.Rollout.MaxSurge = "m1.medium", new(2)
	// Three workers go from one core to two, beside two temporary ones of two cores.
	f.exactly(cloud.Amounts{cloud.ServerQuota: 4, cloud.CoreQuota: 5, cloud.PortQuota: 7}, cloud.Amounts{cloud.ServerQuota: 2, cloud.CoreQuota: 7, cloud.PortQuota: 2})
}

func TestMastersRollWithRoomForOne(t *testing.T) {
	f := running(t, 3, 0)
	f.config.Rebuild = map[string]string{spec.AllNodes: "1"}
	f.exactly(cloud.Amounts{cloud.ServerQuota: 3, cloud.PortQuota: 6, cloud.MemberQuota: 3},
		cloud.Amounts{cloud.ServerQuota: 1, cloud.PortQuota: 1, cloud.MemberQuota: 1, cloud.GroupMemberQuota: 4})
}

func TestWhatTakesNothingMoreWorksOverQuota(t *testing.T) {
	f := running(t, 1, 2)
	f.SetQuota("instances", 3)
	f.SetQuota("port", 1)
	f.config.Rebuild, f.config.Rollout.MaxSurge = map[string]string{spec.DefaultGroup: "1"}, new(0)
	f.apply()
	f.SetQuota("instances", 1)
	f.config.NodeCount = new(1)
	f.apply()
}

func TestAbandonedClusterDoesNotCountAgainstItsSuccessor(t *testing.T) {
	f := newFixture(t, simcloud.Config{Quotas: map[string]int{"router": 1, "security_group": 3}})
	remove := f.Inject(simcloud.Fault{Match: on(http.MethodPost, "servers"), Status: http.StatusForbidden})
	simtest.WantError(t, f.tryApply(), "403")
	remove()
	f.record = nil
	f.apply()
}

func TestQuotaThatIsUnlimitedPassesAndOneThatCannotBeReadIsNamed(t *testing.T) {
	f := newFixture(t, simcloud.Config{Quotas: map[string]int{"instances": -1, "router": 0}})
	f.Inject(simcloud.Fault{Match: on(http.MethodGet, "details"), Status: http.StatusNotFound})
	report := f.manager.CheckQuotas(t.Context(), planner.Create(f.want()))
	f.check(report.Short)
	simtest.WantError(t, report.Unread, "quotas: Neutron answered 404")
	f.SetQuota("router", 1)
	f.apply()

	from := len(f.Calls())
	f.check(f.manager.CheckQuotas(t.Context(), planner.Update(f.record, f.want())).Unread)
	f.equal("calls about quotas for an empty plan", fmt.Sprint(f.Calls()[from:]), "[]")
}

func TestDeadMasterComesBackInAProjectThatIsFull(t *testing.T) {
	f := running(t, 3, 0)
	_, held := infra.Holdings(f.record)
	for quota, n := range held {
		f.SetQuota(quota.Name, n)
	}
	f.deleteServer("prod-master-1")
	f.apply()
}

func TestReplacementNeedsOnlyWhatItsPredecessorDoesNotGiveBack(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels[spec.BootVolumeSize] = "10"
	f.apply()
	f.config.NodeCount = new(2)
	plan := planner.Create(f.want())
	plan.Replacing(f.record)
	need := plan.Quota.Need(simtest.Must(f.manager.Cloud.Flavors(t.Context()))(t))
	maps.DeleteFunc(need, func(_ cloud.Quota, n int) bool { return n == 0 })
	f.equal("the need", need, cloud.Amounts{
		cloud.ServerQuota: 1, cloud.CoreQuota: 1, cloud.MemoryQuota: 2048, cloud.GroupMemberQuota: 1, cloud.ServerGroupQuota: -1,
		cloud.PortQuota: 1, cloud.FloatingIPQuota: 1, cloud.VolumeQuota: 1, cloud.GigabyteQuota: 10,
	})
}
