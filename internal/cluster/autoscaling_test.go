package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestPlansAreEmptyAfterScalingAndDestroyCoversItsNodes(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	f.equal("warnings", f.warnings, nil)
	f.equal("whether the controller has a key", strings.Contains(f.secret("bay-nodes-state")["state.json"], "PRIVATE KEY"), false)
	c := f.controller()
	f.check(errors.Join(c.launch("", ""), c.launch("m1.large", "zone-b"), c.launch("", "")))
	simtest.WantError(t, c.launch("", ""), "max_node_count of 3")
	f.equal("the plan while they boot", f.plan().Changes().Lines(), nil)
	c.settle()
	f.applies()

	f.check(c.Remove(c.ctx, f.server("prod-burst-0").ID))
	f.applies()
	f.loseState("prod")
	f.equal("the plan after an import", f.plan().Changes().Lines(), nil)
	f.equal("servers", f.names(), []string{"prod-burst-1", "prod-burst-2", "prod-master-0"})
	f.destroy()
}

func TestWorkerFromTheSuccessorOfARetiredImageChangesNoPlan(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 1)
	f.apply()
	f.RemoveImage(f.server("prod-worker-0").ImageID)
	image := f.AddImage("node")
	f.grow("m1.small")
	grown := f.server("prod-burst-0")
	f.equal("its image", grown.ImageID, image)
	f.equal("the plan", f.plan().Changes().Lines(), nil)

	f.config.NodeCount = new(2)
	f.apply()
	f.equal("its server, once an apply has taken that image too", f.server("prod-burst-0").ID, grown.ID)
}

func TestTerraformOwnsTheBoundsAndTheSettings(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	bound := func(least, most int, want ...string) {
		t.Helper()
		f.config.NodeGroups["burst"] = spec.NodeGroup{MinNodeCount: &least, MaxNodeCount: &most, AlternativeFlavors: []string{"m1.large"}}
		f.apply()
		f.equal(fmt.Sprint("servers within ", least, " and ", most), f.names(), append(want, "prod-master-0"))
	}
	bound(1, 3, "prod-burst-0")
	f.grow("m1.large", "")
	bound(0, 2, "prod-burst-0", "prod-burst-1")

	before := f.serverIDs()
	f.config.Labels["kubelet_options"] = "--max-pods=77"
	f.apply()
	for name, id := range before {
		f.equal("whether "+name+" is kept", f.serverIDs()[name] == id, false)
	}
	f.equal("the flavor that the controller chose", f.record.Server(f.record.Spec.Settings.Node("burst", 1)).Flavor.Name, "m1.large")
}

func TestApplyCoversANodeThatCameAfterItsPlan(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	f.config.Labels["kubelet_options"] = "--max-pods=77"
	f.plan()
	f.grow("")
	late := f.server("prod-burst-0").ID
	f.check(f.manager.Apply(t.Context(), f.record, f.want()))
	f.equal("whether it is kept", f.server("prod-burst-0").ID == late, false)
	f.applies()
}

func TestRotationCoversTheControllersNodes(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	f.grow("")
	old := f.server("prod-burst-0").ID
	for _, stage := range []string{spec.StageTrust, spec.StageSign} {
		f.config.Rotation = spec.Rotation{Name: "1", Stage: stage}
		f.apply()
		f.grow("")
		f.applies()
	}
	f.equal("its server, and what that trusts", []any{f.server("prod-burst-0").ID, f.Payload(old).Files["ca.crt"]}, []any{old, f.record.State.Keys.Bundle()})
}

func TestControllerKilledAtAnyWriteLeaksNothing(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.config.FloatingIPEnabled = new(true)
	f.apply()
	empty, n := f.shrunk(), int32(0)
	for killed := true; killed; {
		n++
		c := f.controller()
		var writes atomic.Int32
		remove := f.Inject(simcloud.Fault{LoseReply: true, Match: func(call simcloud.Call) bool {
			if call.Method == http.MethodGet || call.Service == "identity" || writes.Add(1) != n {
				return false
			}
			c.kill()
			return true
		}})
		if c.launch("", "") == nil {
			c.settle()
			_ = c.Remove(c.ctx, c.Cluster().Server(c.Cluster().Spec.Settings.Node("burst", 0)).ID) // it may be killed
		}
		killed = c.ctx.Err() != nil
		c.stop()
		remove()

		// Karpenter keeps a claim for a whole node, and for nothing else.
		next := f.controller()
		next.settle()
		if id := f.serverIDs()["prod-burst-0"]; id != "" {
			f.check(next.Remove(next.ctx, id))
		}
		next.stop()
		f.equal(fmt.Sprint("objects after a kill at write ", n), f.Objects(), empty)
		f.equal("whether its Node is left", f.Node("prod-burst-0") != nil, false)
	}
	f.equal("whether a node's life took six writes", n > 6, true)
}

func TestShortageIsToldBackedOffAndClearedAway(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	empty, c, now := f.shrunk(), f.controller(), time.Now()
	c.Clock = func() time.Time { return now }
	offer := func(flavor, zone string) bool {
		return c.Available(keeper.Offer{Group: "burst", Flavor: flavor, Zone: zone})
	}

	f.SetQuota("instances", 1)
	f.equal("whether a full quota is a shortage", errors.Is(c.launch("m1.large", "nova"), keeper.ErrShortage), true)
	c.settle()
	f.equal("the event", c.said("LaunchFailed", "Quota exceeded", "tried for 1m"), true)
	f.equal("that flavor in another zone", offer("m1.large", "zone-b"), false)
	now = now.Add(simtest.Pace.Scale(time.Hour))
	f.equal("that flavor, later", offer("m1.large", "zone-b"), true)

	f.SetQuota("instances", 10)
	f.FailServers(func(string) bool { return true }, "No valid host was found.")
	f.check(c.launch("m1.large", "nova"))
	c.tendUntilSaid("LaunchFailed", "No valid host")
	c.settle()
	f.equal("that zone, and another", []bool{offer("m1.large", "nova"), offer("m1.large", "zone-b")}, []bool{false, true})
	f.equal("objects", f.Objects(), empty)
	f.applies()
}

func TestControllerHealsWithinItsBudget(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	before, c, long := f.serverIDs(), f.controller(), time.Now().Add(-time.Hour)
	c.budget = 3

	f.SetServerStatus(before["prod-worker-0"], "ERROR")
	c.tendUntilSaid("Replacing", "prod-worker-0")
	c.settle()
	f.Sicken("prod-worker-1", long)
	c.tendUntilSaid("Replacing", "prod-worker-1", "NotReady")
	c.settle()
	f.StopServer(before["prod-worker-2"])
	f.Sicken("prod-worker-2", long)
	c.tendUntilSaid("Restarting", "prod-worker-2")
	f.Sicken("prod-worker-2", time.Time{})
	c.settle()
	kept := slices.DeleteFunc(f.names(), func(name string) bool { return f.serverIDs()[name] != before[name] })
	f.equal("the servers that are kept", kept, []string{"prod-master-0", "prod-worker-2"})
	f.applies()

	before = f.serverIDs()
	f.Sicken("prod-worker-0", long)
	c.tendUntilSaid("RepairHeld", "auto_healing_budget")
	f.equal("servers", f.serverIDs(), before)
}

func TestControllerHealsNothingWhenMuchIsUnhealthy(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	before, c := f.serverIDs(), f.controller()
	f.Sicken("prod-worker-0", time.Now().Add(-time.Hour))
	f.Sicken("prod-worker-1", time.Now().Add(-time.Hour))
	c.tendUntilSaid("RepairHeld", "2 of 4 nodes are unhealthy")
	f.equal("servers", f.serverIDs(), before)
}

func TestFenceClosesBeforeAnApplysFirstChange(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	fence := simtest.Must(f.manager.AwaitFence(t.Context(), f.record.State.Owner))(t)
	f.plan()
	f.check(fence.Check(t.Context()))

	held, release, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	f.Inject(simcloud.Fault{Times: 1, Until: release, Match: func(call simcloud.Call) bool {
		is := on(http.MethodPost, "/ports")(call)
		if is {
			close(held)
		}
		return is
	}})
	f.config.NodeCount = new(1)
	owner, want := f.record.State.Owner, f.want()
	go func() { ended <- f.manager.Apply(t.Context(), f.record, want) }()
	<-held
	f.equal("whether the fence is closed", errors.Is(fence.Check(t.Context()), ErrApplied), true)
	brief, stop := context.WithTimeout(t.Context(), 20*simtest.Tick)
	defer stop()
	_, err := f.manager.AwaitFence(brief, owner)
	f.equal("whether a new one waits", errors.Is(err, context.DeadlineExceeded), true)

	close(release)
	f.check(<-ended)
	f.check(simtest.Must(f.manager.AwaitFence(t.Context(), owner))(t).Check(t.Context()))
}

func TestControllersCredentialIsNarrowWhereTheCloudAllows(t *testing.T) {
	for _, narrow := range []bool{true, false} {
		t.Run(fmt.Sprint(narrow), func(t *testing.T) {
			f := autoscaled(t, simcloud.Config{NoAccessRules: !narrow}, 0)
			f.apply()
			f.equal("credentials", len(f.credentials()), 1)
			f.equal("whether it has warned", slices.Contains(f.warnings, "The node controller's credential has no access rules"), !narrow)
			f.grow("")
			_, err := simtest.Connect(t, f.secret("bay-nodes")).CreateNetwork(t.Context(), cloud.OwnerTag{}, "other")
			f.equal("whether it can make a network", err == nil, !narrow)
		})
	}
}

func TestControllerDeletesNoServerThatItCouldNotReplace(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	before, c := f.serverIDs(), f.controller()
	f.RemoveImage(f.record.Spec.Images["node"])
	f.Sicken("prod-worker-0", time.Now().Add(-time.Hour))
	c.tendUntilSaid("RepairHeld", "needs its image")
	f.equal("servers", f.serverIDs(), before)

	f.AddImage("node")
	c.tendUntilSaid("Replacing", "prod-worker-0")
	c.settle()
	f.equal("whether it is kept", f.server("prod-worker-0").ID == before["prod-worker-0"], false)
}

func TestControllerMakesNoWorkerDuringAnUnfinishedUpgrade(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.apply()
	simtest.ByHand(t, f.Cloud).SetMetadata(f.server("prod-master-0").ID, model.UpgradingKey, "v1.99.0")
	simtest.WantError(t, f.controller().launch("", ""), "apply again to finish it")
	f.equal("servers", f.names(), []string{"prod-master-0"})
}

func TestTriesAtOneReplacementCostOneRepair(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	c := f.controller()
	c.budget = 1
	f.SetServerStatus(f.server("prod-worker-0").ID, "ERROR")
	f.SetQuota("instances", 3)
	c.tendUntilSaid("RepairFailed", "Quota exceeded")
	f.SetQuota("instances", 10)
	c.settle()
	f.applies()
}

func TestControllerReplacesAServerThatDoesNotStart(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	c := f.controller()
	f.Inject(simcloud.Fault{Status: http.StatusConflict, Match: func(call simcloud.Call) bool { return strings.Contains(call.Body, "os-start") }})
	f.StopServer(f.server("prod-worker-0").ID)
	f.Sicken("prod-worker-0", time.Now().Add(-time.Hour))
	c.tendUntilSaid("Replacing", "prod-worker-0")
	c.settle()
	f.equal("the repairs", 100-c.budget, 2)
}

func TestControllerReadmitsANodeThatHasRecoveredDuringItsRepair(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 3)
	f.apply()
	c := f.controller()
	f.Inject(simcloud.Fault{Status: http.StatusForbidden, Match: func(call simcloud.Call) bool {
		return call.Method == http.MethodDelete && strings.Contains(call.Path, "/servers/")
	}})
	f.Sicken("prod-worker-0", time.Now().Add(-time.Hour))
	c.tendUntilSaid("RepairFailed")
	f.equal("whether it is cordoned", f.Node("prod-worker-0").Spec.Unschedulable, true)
	f.Sicken("prod-worker-0", time.Time{})
	c.settle()
	f.applies()
}

func TestNothingHealsByItselfWithRepairOff(t *testing.T) {
	f := autoscaled(t, simcloud.Config{}, 0)
	f.config.Repair = new(false)
	f.equal("whether the controller heals", f.want().Settings.HealsByItself(), false)
}
