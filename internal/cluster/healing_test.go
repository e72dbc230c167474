package cluster

import (
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var longAgo = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

func TestAutoHealingReplacesANodeThatStaysNotReady(t *testing.T) {
	f := running(t, 3, 3)
	f.Sicken("prod-worker-1", longAgo)
	f.warned("prod-worker-1 does not work", "rebuild")

	f.config.Labels[spec.AutoHealing] = "true"
	f.Sicken("prod-worker-2", time.Now())
	f.equal("plan", f.plan().Changes().Lines(), []string{"replace worker prod-worker-1: it has been NotReady since 2020-01-02T03:04:05Z"})
	f.apply()

	f.Sicken("prod-master-1", longAgo)
	f.apply()
	f.equal("events", f.events("remove", "join"), []string{"join prod-worker-1", "remove member prod-master-1", "join prod-master-1"})

	f.Sicken("prod-worker-0", longAgo)
	f.Sicken("prod-worker-1", longAgo)
	f.warned("No node that may still run is replaced", "3 of 6")
}

func TestRepairCanBeSwitchedOff(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Repair = new(false)
	f.apply()
	f.deleteServer("prod-worker-1")
	f.warned("With repair = true", "create worker prod-worker-1")

	f.config.NodeCount = new(3)
	f.refused("repair = false", "create worker prod-worker-1")
	// An edit that leaves nothing to mend goes ahead.
	f.config.NodeCount = new(1)
	f.apply()
	f.equal("ports", f.record.Observed.Ports.Len(), 2)
}

func TestServerThatSomeoneHasPausedIsNamedAndLeft(t *testing.T) {
	f := running(t, 1, 1)
	server := f.record.Observed.Servers.Get("node/prod-worker-0")
	server.Status = "PAUSED"
	f.check(f.record.Observed.Servers.Keep(server, nil))
	plan := planner.Update(f.record, f.want())
	f.equal("changes, faults", []any{plan.Changes().Lines(), plan.Warnings}, []any{[]string{}, []string{
		"The server of prod-worker-0 is in the state PAUSED, and is left so. End that state in Nova, or name the node in rebuild.",
	}})
}

func TestServerThatHasLostItsStampsIsNotReplacedForThat(t *testing.T) {
	f := running(t, 1, 1)
	f.config.Rebuild = map[string]string{"worker": "1"}
	f.apply()
	for _, server := range f.record.Observed.Servers.All() {
		for _, key := range []string{model.SpecHashKey, model.VersionKey, model.TrustKey, model.RebuiltKey, model.BornKey} {
			f.check(f.manager.Cloud.DeleteMetadata(f.Context(), server, key))
		}
	}
	f.equal("plan", f.plan().Changes().Lines(), nil)

	f.config.Flavor = "m1.large"
	old := f.server("prod-worker-0").ID
	f.apply()
	f.equal("an edit still replaces it", f.server("prod-worker-0").ID != old, true)
}

func TestRepairStaysOffAfterAnApplyAroundAnObstacle(t *testing.T) {
	f := running(t, 3, 1)
	f.deleteServer("prod-master-0")
	f.SetReachable(false)
	f.config.Repair, f.config.NodeCount = new(false), new(2)
	f.apply()
	f.deleteServer("prod-worker-0")
	f.equal("plan", f.plan().Changes().Lines(), nil)
}

func TestSickNodeThatStillHasItsSealingKeyIsOnlyReplaced(t *testing.T) {
	f := running(t, 1, 3)
	server := f.record.Observed.Servers.Get("node/prod-worker-1")
	f.check(f.manager.Cloud.SetMetadata(f.Context(), server, map[string]string{boot.KeyName: "key"}))
	f.config.Labels[spec.AutoHealing] = "true"
	f.Sicken("prod-worker-1", longAgo)
	f.equal("plan", f.plan().Changes().Lines(), []string{"replace worker prod-worker-1: it has been NotReady since 2020-01-02T03:04:05Z"})
	f.apply()
}

// Terraform applies an empty plan after an update that has failed before its first write.
func TestApplyOfAnEmptyPlanMendsNothingWhileRepairIsOff(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Repair = new(false)
	f.apply()
	f.deleteServer("prod-worker-1")
	from := len(f.Calls())
	f.apply()
	f.equal("writes", f.writes(from), nil)
}
