package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// checkMasters expects those servers, members of etcd and members of the load balancer, and returns etcd's data.
func (f *fixture) checkMasters(numbers ...int) string {
	f.Helper()
	var want, addresses, balanced []string
	for _, n := range numbers {
		want = append(want, fmt.Sprint("prod-master-", n))
		addresses = append(addresses, f.server(want[len(want)-1]).Address)
	}
	members, data := f.Etcd(want[0])
	for _, member := range f.record.Observed.Balancers.Get(model.RoleAPI).Tree.Pools[0].Members {
		balanced = append(balanced, member.Address.String())
	}
	f.equal("members of etcd", members, model.SortedSet(want))
	f.equal("masters", model.SortedSet(f.record.Present().Masters().Names()), model.SortedSet(want))
	f.equal("members of the load balancer", model.SortedSet(balanced), model.SortedSet(addresses))
	return data
}

func TestMastersGrowAndShrink(t *testing.T) {
	f := running(t, 1, 0)
	data := f.checkMasters(0)
	for _, masters := range [][]int{{0, 1, 2}, {0, 1, 2, 3, 4}, {0, 1, 2}} {
		f.config.MasterCount = new(len(masters))
		f.apply()
		f.equal("data", f.checkMasters(masters...), data)
	}
	f.config.MasterCount, f.config.NodesToRemove = new(1), []string{"prod-master-0", "prod-master-2"}
	f.apply()
	f.equal("data", f.checkMasters(1), data)
	f.equal("elections", f.events("election"), nil)
	f.destroy()
}

func TestFirstMasterIsReplacedByOneThatJoins(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterCount, f.config.Labels[spec.AvailabilityZone] = new(3), "nova,zone-b"
	f.apply()
	data := f.checkMasters(0, 1, 2)
	f.Events()
	f.config.Rebuild = map[string]string{"prod-master-0": "1"}
	f.equal("plan", f.plan().Changes().Lines(), []string{"replace master prod-master-0: rebuild asks for it; prod-master-10 takes its place"})
	f.apply()
	events := f.Events()
	f.equal("leadership moves before the removal", strings.HasPrefix(events[2], "lead "), true)
	f.equal("events", slices.Delete(events, 2, 3), []string{"join prod-master-10", "cordon prod-master-0", "remove member prod-master-0", "forget prod-master-0"})
	f.equal("data", f.checkMasters(10, 1, 2), data)
	f.equal("zone", f.server("prod-master-10").Zone, "nova")
	f.equal("floating IPs", f.record.Observed.FloatingIPs.Roles(), []string{"api", "node/prod-master-1", "node/prod-master-10", "node/prod-master-2", "node/prod-worker-0"})
}

func TestDeadMembersGoBeforeAnyIsAdded(t *testing.T) {
	f := running(t, 5, 0)
	data := f.checkMasters(0, 1, 2, 3, 4)
	f.deleteServer("prod-master-0")
	f.Sicken("prod-master-3", time.Now())
	f.config.Rebuild = map[string]string{"prod-master-3": "1"}
	f.apply()
	f.equal("events", f.events("remove", "join"), []string{"remove member prod-master-0", "remove member prod-master-3", "join prod-master-0", "join prod-master-3"})
	f.equal("data", f.checkMasters(0, 1, 2, 3, 4), data)
}

func TestNoMasterChangesWhileAnotherIsUnhealthy(t *testing.T) {
	f := running(t, 3, 0)
	f.Sicken("prod-master-1", time.Now())
	before := f.serverIDs()
	f.config.Rebuild = map[string]string{"prod-master-0": "1"}
	simtest.WantError(t, f.tryApply(), "prod-master-1 is not Ready")
	f.equal("servers", f.serverIDs(), before)
}

func TestWithoutQuorumNothingChangesAndThePlanSaysHowToRecover(t *testing.T) {
	f := running(t, 3, 1)
	f.deleteServer("prod-master-0")
	f.deleteServer("prod-master-1")
	f.warned("create master prod-master-0", "no quorum", "restore a snapshot")
	f.config.MasterCount = new(1)
	f.refused("no quorum")
	f.destroy()
}

func TestInitNeverRunsAgainOnceTheClusterHasServed(t *testing.T) {
	f := running(t, 1, 1)
	f.deleteServer("prod-master-0")
	// The mark in the cloud is enough, even if the state has lost the fact.
	f.record.State.Provisioned = false
	f.warned("Every master is gone")
	from := len(f.Calls())
	f.apply()
	f.equal("writes", f.writes(from), nil)
	f.destroy()
}

func TestMasterWithoutALoadBalancerIsNotReplaced(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.MasterLBEnabled = new(false)
	f.apply()
	f.config.MasterFlavor = "m1.large"
	f.refused("replace master prod-master-0", "Without a load balancer")
}

func TestUpgradeTakesMastersFirstAndLeavesAPinnedGroup(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels[spec.KubeTag] = "v1.33.4"
	f.config.NodeGroups = map[string]spec.NodeGroup{"old": {Labels: map[string]string{spec.KubeTag: "v1.33.4"}}}
	f.apply()
	f.Events()
	f.config.Labels[spec.KubeTag], f.config.NodeCount = "v1.34.3", new(2)
	f.apply()
	f.equal("joins", f.events("join"), []string{"join prod-master-10", "join prod-worker-1", "join prod-worker-t0", "join prod-worker-0"})
	f.config.Labels[spec.KubeTag] = "v1.34.2"
	f.refused("cannot be downgraded")
	f.config.Labels[spec.KubeTag], f.config.NodeGroups = "v1.99.0", nil
	f.refused("cannot be skipped")
}

func TestFailedUpgradeCanBeUndone(t *testing.T) {
	f := running(t, 1, 1)
	worker := f.server("prod-worker-0").ID
	f.SetOutcome(failing("prod-master-10", simnode.Outcome{Step: "join", Cause: "unknown flag"}))
	f.config.Labels[spec.KubeTag] = "v1.37.0"
	simtest.WantError(t, f.tryApply(), "unknown flag")

	f.SetOutcome(nil)
	delete(f.config.Labels, spec.KubeTag)
	f.equal("plan", f.plan().Changes().Lines(), []string{
		`remove master prod-master-10: its boot failed at step "join" (unknown flag)`,
		"replace master prod-master-0: only a new master can take back what an unfinished change wrote into the cluster; prod-master-10 takes its place",
	})
	f.apply()
	f.checkMasters(10)
	f.equal("worker", f.server("prod-worker-0").ID, worker)
}

func TestRollThatIsInterruptedAnywhereResumes(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			f := running(t, 1, 2)
			data, census := f.checkMasters(0), simtest.Census(f.World)
			f.AddPod("prod-worker-0", "web")
			f.config.Template.PreJoinCommands = []string{"true"}
			// Each apply gets a little further than the last would have, so every step is cut somewhere.
			applies := 0
			for f.interrupt(2+applies%5, killed) {
				if applies++; applies > 100 {
					t.Fatalf("the roll does not end: %q", f.plan().Changes().Lines())
				}
			}
			f.apply()
			f.equal("interrupted often", applies > 5, true)
			f.equal("data", f.checkMasters(10), data)
			f.equal("objects", simtest.Census(f.World), census)
			f.equal("each node boots once, and no pod is lost", f.events("join", "lose"), []string{"join prod-master-10", "join prod-worker-t0", "join prod-worker-0", "join prod-worker-1"})
		})
	}
}

// refuseToDelete makes a master's removal fail after it has left etcd.
func (f *fixture) refuseToDelete(master string, stops bool) (allow func()) {
	id := f.server(master).ID
	return f.Inject(simcloud.Fault{Status: 403, Match: func(c simcloud.Call) bool {
		return strings.Contains(c.Path, id) && (c.Method == "DELETE" || (!stops && strings.Contains(c.Body, "os-stop")))
	}})
}

func TestUndoneScaleInReplacesAMasterThatHasLeftEtcd(t *testing.T) {
	for _, stops := range []bool{false, true} {
		t.Run(fmt.Sprint("stops=", stops), func(t *testing.T) {
			f := running(t, 3, 0)
			data, allow := f.checkMasters(0, 1, 2), f.refuseToDelete("prod-master-1", stops)
			f.config.MasterCount = new(1)
			simtest.WantError(t, f.tryApply(), "403")

			allow()
			f.config.MasterCount = new(3)
			plan := strings.Join(f.plan().Changes().Lines(), "\n")
			if !strings.Contains(plan, "replace master prod-master-1:") || strings.Contains(plan, "uncordon") {
				t.Errorf("the plan is %q, want the master replaced and its cordon kept until then", plan)
			}
			f.apply()
			f.equal("data", f.checkMasters(0, 1, 2), data)
		})
	}
}

func TestUndoneRollDoesNotCountOnAMasterThatHasLeftEtcd(t *testing.T) {
	for name, tt := range map[string]struct{ stops, skipDrain bool }{
		"running": {}, "stopped": {stops: true}, "stopped without a drain": {stops: true, skipDrain: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := running(t, 1, 0)
			data, allow := f.checkMasters(0), f.refuseToDelete("prod-master-0", tt.stops)
			f.config.Template.PreJoinCommands, f.config.Rollout.SkipDrain = []string{"true"}, &tt.skipDrain
			simtest.WantError(t, f.tryApply(), "403")
			members, _ := f.Etcd("prod-master-10")
			f.equal("members of etcd", members, []string{"prod-master-10"})

			allow()
			f.config.Template.PreJoinCommands = nil
			f.apply()
			f.equal("data", f.checkMasters(0), data)
		})
	}
}

func TestRestoreStartsFromTheSnapshotOnlyWhenEveryMasterIsGone(t *testing.T) {
	f := running(t, 3, 0)
	sum, endpoints := strings.Repeat("ab", 32), f.record.State.Endpoints
	f.config.Restore = spec.Restore{URL: "https://objects.example/etcd.db?signature=hunter2", SHA256: sum}
	f.refused("restore a snapshot while a master has a server")

	loseMasters := func() {
		for i := range 3 {
			f.deleteServer(fmt.Sprint("prod-master-", i))
		}
	}
	loseMasters()
	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "restore", Cause: "cannot download"}))
	simtest.WantError(t, f.tryApply(), "cannot download")
	f.SetOutcome(nil)
	before := f.saved()
	f.apply()
	// As if that apply had been killed.
	before.State.Applied.Settings.Restore = spec.Restore{}
	f.record, before.Spec = before, before.State.Applied
	f.apply()
	f.equal("data, addresses", []any{f.checkMasters(0, 1, 2), f.record.State.Endpoints}, []any{sum, endpoints})
	f.equal("the URL is sealed", strings.Contains(f.Payload(f.server("prod-master-0").ID).Text, "hunter2"), false)

	loseMasters()
	f.warned("has been used before")
}

func TestRestoredMasterThatMayHaveTakenWritesIsNeverRestoredOver(t *testing.T) {
	f := minimal(t) // a simulated snapshot has no add-ons
	f.deleteServer("prod-master-0")
	f.config.Restore = spec.Restore{URL: "https://objects.example/etcd.db", SHA256: strings.Repeat("ab", 32)}
	f.SetOutcome(failing("prod-master-0", simnode.Outcome{Step: "post-join", Cause: "exit 1"}))
	simtest.WantError(t, f.tryApply(), "post-join")
	f.SetReachable(false)
	f.warned("replace master prod-master-0", "only copy")

	f.record = nil
	f.equal("refusals of a new cluster", len(planner.Create(f.want()).Errors), 1)
}

func TestMasterThatFailsAfterJoiningLeavesEtcdAtOnce(t *testing.T) {
	f := running(t, 1, 0)
	f.SetOutcome(failing("prod-master-1", simnode.Outcome{Step: "post-join", Cause: "exit 1"}))
	f.config.MasterCount = new(3)
	simtest.WantError(t, f.tryApply(), "post-join")
	f.equal("events", f.Events(), []string{"join prod-master-1", "remove member prod-master-1"})
}

func TestMastersThatHaveVanishedLeaveNoMemberBehind(t *testing.T) {
	for _, lost := range [][]string{{"prod-master-4"}, {"prod-master-3", "prod-master-4"}} {
		t.Run(strings.Join(lost, ","), func(t *testing.T) {
			f := running(t, 5, 0)
			for _, name := range lost {
				f.deleteServer(name)
				f.check(f.manager.Cloud.Delete(f.Context(), cloud.Ports, f.record.Observed.Ports.Get("node/"+name).Object))
			}
			f.config.MasterCount = new(3)
			f.apply()
			f.checkMasters(0, 1, 2)
		})
	}
}

func TestApplyThatWasKilledAtItsEndIsResumedWithItsNames(t *testing.T) {
	f := running(t, 1, 2)
	before := f.saved()
	f.config.Rebuild, f.config.NodesToRemove, f.config.NodeCount = map[string]string{"prod-master-0": "1"}, []string{"prod-worker-0"}, new(1)
	f.apply()
	f.record = before
	f.equal("importable", simtest.Must(model.NewestImportMetadata(f.record.State.Owner, simtest.Must(f.manager.Cloud.ListServers(f.Context(), f.record.State.Owner))(t)))(t).State.Midway, true)
	f.apply()

	f.config.NodesToRemove, f.config.NodeCount = []string{"prod-worker-7"}, new(0)
	f.refused("find prod-worker-7")
}
