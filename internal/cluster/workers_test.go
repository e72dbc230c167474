package cluster

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func TestScaleInTakesTheNamedThenTheBrokenThenTheEmptiest(t *testing.T) {
	f := running(t, 1, 5)
	for i, pods := range []int{3, 1, 2, 2, 2} {
		for j := range pods {
			f.AddPod(fmt.Sprintf("prod-worker-%d", i), fmt.Sprintf("web-%d-%d", i, j))
		}
	}
	f.Sicken("prod-worker-2", time.Now())
	f.config.NodesToRemove = []string{"prod-worker-0"}
	want := []string{
		"remove worker prod-worker-0: it is in nodes_to_remove",
		"remove worker prod-worker-1: it is among the emptiest, with 1 pod",
		"remove worker prod-worker-2: it is not Ready",
	}
	for count, lines := range map[int][]string{4: want[:1], 3: {want[0], want[2]}, 2: want} {
		f.config.NodeCount = &count
		f.equal(fmt.Sprint("plan for ", count), f.plan().Changes().Lines(), lines)
	}
	f.config.NodeCount = new(2)
	f.apply()
	f.equal("servers", f.names(), []string{"prod-master-0", "prod-worker-3", "prod-worker-4"})
	// Each pod moves once, so none went to a node that was about to go.
	f.equal("pods evicted or lost", len(f.events("evict", "lose")), 6)
	f.equal("ports", f.record.Observed.Ports.Len(), 3)

	f.config.NodeCount = new(3)
	f.apply()
	f.equal("a name in nodes_to_remove is not used again", f.names()[1], "prod-worker-1")
}

func TestPlanSaysThatAWorkerGoesForItsStoppedServer(t *testing.T) {
	f := running(t, 1, 2)
	f.AddPod("prod-worker-0", "web")
	f.plan()
	// The API shows a node as Ready for most of a minute after its server has stopped.
	server := f.record.Observed.Servers.Get("node/prod-worker-0")
	server.Status = cloud.ServerStopped
	f.check(f.record.Observed.Servers.Keep(server, nil))
	f.config.NodeCount = new(1)
	f.equal("plan", planner.Update(f.record, f.want()).Changes().Lines(), []string{"remove worker prod-worker-0: its server is SHUTOFF"})
}

func TestScaleInTakesTheNodeThatThePlanHasShown(t *testing.T) {
	f := running(t, 1, 2)
	f.AddPod("prod-worker-0", "a")
	f.config.NodeCount = new(1)
	f.plan()
	f.AddPod("prod-worker-1", "b")
	f.AddPod("prod-worker-1", "c")
	f.check(f.manager.Apply(f.Context(), f.record, f.want()))
	f.equal("servers", f.names(), []string{"prod-master-0", "prod-worker-0"})
}

func TestScaleInThatMeetsABudgetNamesItAndChangesNothing(t *testing.T) {
	f := running(t, 1, 1)
	f.AddPod("prod-worker-0", "web")
	before := f.Objects()
	f.config.NodeCount, f.config.Rollout.DrainTimeout = new(0), "1s"
	simtest.WantError(t, f.tryApply(), "prod-worker-0 was not drained in 1s", "disruption budget default/web")
	f.equal("events", f.Events(), []string{"cordon prod-worker-0", "uncordon prod-worker-0"})
	f.equal("objects", f.Objects(), before)
	f.equal("nodes shown", len(f.record.Summary().Nodes), 2)

	f.config.Rollout = spec.RolloutArguments{SkipDrain: new(true)}
	f.apply()
	f.equal("events", f.Events(), []string{"lose web", "forget prod-worker-0"})
	f.equal("health without workers", f.record.Health(), model.Healthy)
}

func TestFailedDrainLeavesSomeoneElsesCordon(t *testing.T) {
	f := running(t, 1, 1)
	f.AddPod("prod-worker-0", "web")
	f.EditNode("prod-worker-0", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	f.config.NodeCount, f.config.Rollout.DrainTimeout = new(0), "1s"
	simtest.WantError(t, f.tryApply(), "disruption budget")
	f.equal("cordoned", f.Node("prod-worker-0").Spec.Unschedulable, true)
}

func TestPodsMoveToANewGroupBeforeTheOldOneGoes(t *testing.T) {
	f := running(t, 1, 1)
	f.AddPod("prod-worker-0", "web")
	f.manager.WaitForReady = false
	f.config.NodeCount, f.config.NodeGroups = new(0), map[string]spec.NodeGroup{"big": {Flavor: "m1.large"}}
	f.apply()
	f.equal("events", f.events("join", "evict", "lose"), []string{"join prod-big-0", "evict web from prod-worker-0"})

	f.config.NodeCount, f.config.NodeGroups = new(1), nil
	f.equal("the plan warns of a gap in service", strings.Contains(fmt.Sprint(f.plan().Warnings), "bay_service"), true)
	f.apply()
	f.equal("servers", f.names(), []string{"prod-master-0", "prod-worker-0"})
}

func TestRollGoesSurgeCanaryBatchesAndKeepsTheAddresses(t *testing.T) {
	f := running(t, 1, 4)
	before := f.record.Summary().Nodes
	f.config.Flavor, f.config.Rollout.MaxUnavailable = "m1.large", new(1)
	replace := func(i int) string {
		return fmt.Sprintf("replace worker prod-worker-%d: flavor m1.small to m1.large", i)
	}
	f.equal("plan", f.plan().Changes().Lines(), []string{
		"add surge worker prod-worker-t0", replace(0), replace(1), replace(2), replace(3), "remove surge worker prod-worker-t0",
	})
	f.apply()
	var verbs []string
	for _, event := range f.events("cordon", "join") {
		verbs = append(verbs, strings.Fields(event)[0])
	}
	f.equal("order", strings.Join(verbs, " "), "join cordon join cordon cordon join join cordon join cordon")
	after := f.record.Summary().Nodes
	f.equal("nodes and ports", []int{len(after), f.record.Observed.Ports.Len()}, []int{5, 5})
	for i, node := range after {
		f.equal("address, server kept of "+node.Name, []any{node.Private, node.ServerID == before[i].ServerID}, []any{before[i].Private, node.Master()})
	}
}

func TestRollStopsAtTheFirstNodeThatDoesNotComeUp(t *testing.T) {
	for failed, kept := range map[string]int{"prod-worker-t0": 3, "prod-worker-0": 2} {
		t.Run(failed, func(t *testing.T) {
			f := running(t, 1, 3)
			f.SetOutcome(failing(failed, simnode.Outcome{Step: "pre-join", Cause: "exit 1"}))
			f.config.Flavor = "m1.large"
			before := f.serverIDs()
			// Also when the state never learns of the failure.
			for range 3 {
				saved := f.saved()
				simtest.WantError(t, f.tryApply(), "node "+failed+" failed")
				f.record = saved
			}
			untouched := 0
			for name, id := range f.serverIDs() {
				if before[name] == id && name != "prod-master-0" {
					untouched++
				}
			}
			f.equal("old workers left", untouched, kept)

			f.SetOutcome(nil)
			f.config.Flavor = ""
			f.apply()
			f.equal("after the edit is undone", []any{f.names(), f.server("prod-worker-2").ID}, []any{slices.Sorted(maps.Keys(before)), before["prod-worker-2"]})
		})
	}
}

func TestRollWaitsForANodeThatHasFallenSick(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Flavor = "m1.large"
	f.manager.Log = func(_ context.Context, message string, _ ...map[string]any) {
		if strings.Contains(message, "] replace worker prod-worker-1") {
			f.Sicken("prod-worker-0", time.Now())
		}
	}
	old := f.server("prod-worker-1").ID
	simtest.WantError(t, f.tryApply(), "the rolling update stops before prod-worker-1", "prod-worker-0 is not Ready")
	f.equal("server", f.server("prod-worker-1").ID, old)
}

func TestRebuildReplacesWhatItNamesOnce(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Rollout.MaxSurge = new(0)
	for _, step := range []struct {
		rebuild map[string]string
		joins   []string
	}{
		{map[string]string{"prod-worker-1": "a"}, []string{"join prod-worker-1"}},
		{map[string]string{"prod-worker-1": "a", "prod-master-0": "a"}, []string{"join prod-master-10"}},
		{nil, nil},
		{map[string]string{"worker": "a"}, []string{"join prod-worker-0", "join prod-worker-1"}},
		{map[string]string{"*": "a"}, []string{"join prod-master-0", "join prod-worker-0", "join prod-worker-1"}},
	} {
		f.config.Rebuild = step.rebuild
		f.apply()
		f.equal(fmt.Sprint("joins for ", step.rebuild), f.events("join"), step.joins)
	}
	f.config.Rebuild = map[string]string{"prod-worker-7": "a"}
	f.refused("find prod-worker-7")
}

func TestWithTheAPIOutOfReach(t *testing.T) {
	f := running(t, 1, 2)
	f.SetReachable(false)
	f.config.NodeCount = new(3)
	f.deleteServer("prod-worker-0")
	f.apply()

	grown := f.config
	for phrase, edit := range map[string]func(*spec.Cluster){
		"remove worker prod-worker-2":  func(c *spec.Cluster) { c.NodeCount = new(2) },
		"replace worker prod-worker-0": func(c *spec.Cluster) { c.Flavor = "m1.large" },
		"create master prod-master-1":  func(c *spec.Cluster) { c.MasterCount = new(3) },
		"labels or taints":             func(c *spec.Cluster) { c.NodeTaints = []string{"a:NoSchedule"} },
	} {
		f.config = grown
		edit(&f.config)
		f.refused(phrase, "api_proxy_url")
	}

	f.config = grown
	f.config.NodeCount, f.config.Flavor, f.config.Rollout.SkipDrain = new(1), "m1.large", new(true)
	f.apply()
	f.SetReachable(true)
	f.equal("once it is in reach", f.plan().Changes().Lines(), []string{
		"forget node prod-worker-1, which has no server", "forget node prod-worker-2, which has no server", "forget node prod-worker-t0, which has no server",
	})
	f.apply()
	f.destroy()
}

func TestLabelsAndTaintsChangeInPlaceAndThoseOfOthersStay(t *testing.T) {
	f := running(t, 1, 0)
	const role = "node-role.kubernetes.io/gpu"
	f.config.NodeGroups = map[string]spec.NodeGroup{"gpu": {NodeLabels: map[string]string{"tier": "a", "old": "x", role: ""}, NodeTaints: []string{"gpu=a:NoSchedule", "old:NoExecute"}}}
	f.apply()
	id := f.server("prod-gpu-0").ID
	f.equal("a kubelet is not asked for a label that it may not set", strings.Contains(f.Payload(id).Files["node.yaml"], role), false)
	theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
	f.EditNode("prod-gpu-0", func(n *corev1.Node) { n.Labels["theirs"], n.Spec.Taints = "y", append(n.Spec.Taints, theirs) })

	f.config.NodeGroups = map[string]spec.NodeGroup{"gpu": {NodeLabels: map[string]string{"tier": "b", role: ""}, NodeTaints: []string{"gpu=b:NoSchedule"}}}
	f.equal("plan", f.plan().Changes().Lines(), []string{"update node prod-gpu-0: label tier=b, taint gpu=b:NoSchedule, drop old, drop old:NoExecute"})
	f.apply()
	node := f.Node("prod-gpu-0")
	_, hasRole := node.Labels[role]
	f.equal("labels", []any{node.Labels["tier"], node.Labels["old"], node.Labels["theirs"], hasRole}, []any{"b", "", "y", true})
	f.equal("taints", node.Spec.Taints, []corev1.Taint{theirs, {Key: "gpu", Value: "b", Effect: corev1.TaintEffectNoSchedule}})
	f.equal("server", f.server("prod-gpu-0").ID, id)
}

func TestKilledRollWaitsForANodeThatIsReadyAndStillBooting(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Flavor, f.config.Rollout.MaxSurge = "m1.large", new(0)
	f.SetOutcome(failing("prod-worker-0", simnode.Outcome{Step: "post-join"}))
	ctx, kill := context.WithCancel(f.Context())
	defer kill()
	f.plan()
	f.manager.Log = func(_ context.Context, message string, _ ...map[string]any) {
		if strings.Contains(message, "prod-worker-0: post-join") {
			kill()
		}
	}
	simtest.WantError(t, f.manager.Apply(ctx, f.saved(), f.want()), "post-join")
	f.equal("plan", f.plan().Changes().Lines(), []string{"wait for 1 node to finish booting", "replace worker prod-worker-1: flavor m1.small to m1.large"})
}

func TestTemporaryWorkerOfAnInterruptedRollLosesItsSealingKeyBeforeItServes(t *testing.T) {
	f := running(t, 1, 1)
	f.config.Flavor = "m1.large"
	remove := f.Inject(simcloud.Fault{Match: on(http.MethodDelete, "/metadata/"+boot.KeyName), Status: http.StatusBadRequest})
	simtest.WantError(t, f.tryApply(), boot.KeyName)
	f.equal("warnings", f.warnings, []string{"Servers still have their sealing keys"})
	remove()
	f.check(simtest.Pace.Poll(f.Context(), func() (string, error) {
		f.plan()
		return phrase.Pending(len(f.record.State.Boots), "node", "to boot"), nil
	}))
	f.equal("plan", f.plan().Changes().Lines(), []string{
		"take the sealing key out of the metadata of 1 server",
		"replace worker prod-worker-0: flavor m1.small to m1.large", "remove surge worker prod-worker-t0",
	})
	f.apply()
}
