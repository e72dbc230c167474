package cluster

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func runningSwarm(t *testing.T, managers, workers int) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.Template.COE = spec.Swarm
	f.config.MasterCount, f.config.NodeCount, f.config.FloatingIPEnabled = &managers, &workers, new(false)
	f.applySwarm()
	f.Events()
	return f
}

// applySwarm succeeds and leaves nothing for the next plan, and a swarm of exactly the servers. It returns what stands for the data.
func (f *fixture) applySwarm() string {
	f.Helper()
	f.check(f.tryApply())
	plan := f.plan()
	f.equal("the next plan", slices.Concat(plan.Changes().Lines(), plan.Errors, plan.Warnings), nil)
	f.equal("health", f.record.Health(), model.Healthy)
	managers, nodes, data := f.Swarm(f.names()[0])
	f.equal("the swarm's nodes", slices.Compact(nodes), f.names())
	f.equal("its managers", managers, model.SortedSet(f.record.Present().Masters().Names()))
	return data
}

func TestSwarmScalesInByTheEmptiestAndDrains(t *testing.T) {
	f := runningSwarm(t, 1, 3)
	f.AddService("prod-worker-1", simnode.Service{Name: "web"})
	f.AddService("prod-worker-1", simnode.Service{Name: "job", NoRestart: true})
	f.AddService("prod-worker-2", simnode.Service{Name: "db"})
	f.AddStaleDuplicate("prod-worker-1")
	f.config.NodeCount = new(2)
	f.applySwarm()
	f.equal("forgotten", f.events("forget"), []string{"forget prod-worker-0"})

	f.config.NodeCount, f.config.NodesToRemove = new(1), []string{"prod-worker-1"}
	f.applySwarm()
	f.equal("events", f.Events(), []string{"pause prod-worker-1", "drain prod-worker-1", "move web from prod-worker-1", "forget prod-worker-1", "forget prod-worker-1"})
	f.equal("warnings", f.warnings, []string{"Pods without a controller were evicted from prod-worker-1"})

	// A task that no node suits holds nothing up.
	f.config.NodeCount, f.config.NodesToRemove = new(0), nil
	f.applySwarm()
	f.destroy()
}

func TestSwarmNodeWhoseTaskDoesNotStartElsewhereStaysAsItWas(t *testing.T) {
	f := runningSwarm(t, 1, 3)
	f.AddService("prod-worker-1", simnode.Service{Name: "web", StuckStarting: true})
	f.EditSwarmNode("prod-worker-1", func(s *simnode.SwarmSpec) { s.Availability = "pause" })
	f.config.NodeCount, f.config.NodesToRemove = new(1), []string{"prod-worker-1", "prod-worker-2"}
	f.config.Rollout.DrainTimeout = "2s"
	simtest.WantError(t, f.tryApply(), "prod-worker-1 was not drained", "task web.1 has not started on another node")
	for name, availability := range map[string]string{"prod-worker-1": "pause", "prod-worker-2": "active"} {
		f.equal(name, f.EditSwarmNode(name, func(*simnode.SwarmSpec) {}), simnode.SwarmSpec{Role: "worker", Availability: availability})
	}
}

func TestSwarmLabelsLeaveThoseOfOthers(t *testing.T) {
	f := runningSwarm(t, 1, 1)
	f.config.NodeLabels = map[string]string{"tier": "web", "disk": "ssd"}
	f.applySwarm()
	f.EditSwarmNode("prod-worker-0", func(s *simnode.SwarmSpec) { s.Labels["theirs"] = "yes" })
	f.config.NodeLabels = map[string]string{"tier": "db"}
	f.applySwarm()
	f.equal("labels", f.EditSwarmNode("prod-worker-0", func(*simnode.SwarmSpec) {}).Labels,
		map[string]string{"tier": "db", "theirs": "yes", "terraform-provider-bay/managed": "tier"})
}

func TestSwarmManagersComeAndGo(t *testing.T) {
	f := runningSwarm(t, 1, 1)
	_, _, data := f.Swarm("prod-master-0")
	f.config.MasterCount = new(3)
	f.applySwarm()
	f.Events()

	f.deleteServer("prod-master-0")
	f.StopServer(f.server("prod-worker-0").ID)
	f.applySwarm()
	f.equal("events", f.Events(), []string{"remove member prod-master-0", "forget prod-master-0", "join prod-master-0"})

	f.config.MasterCount = new(1)
	f.equal("data", f.applySwarm(), data)
	f.equal("servers and warnings", []int{len(f.Servers()), len(f.warnings)}, []int{2, 0})
}

func TestSwarmWithoutQuorumIsLeftAlone(t *testing.T) {
	f := runningSwarm(t, 3, 0)
	f.deleteServer("prod-master-0")
	f.deleteServer("prod-master-1")
	f.warned("the Raft group's members", "no quorum", `The guide "Swarm"`)
	f.destroy()
}

func TestSwarmRotationRollsEveryNodeAndKeepsTheServices(t *testing.T) {
	f := runningSwarm(t, 1, 1)
	f.AddService("prod-worker-0", simnode.Service{Name: "web"})
	_, _, data := f.Swarm("prod-master-0")
	old := f.record.State.Keys
	for _, stage := range []string{spec.StageTrust, spec.StageSign, spec.StageComplete} {
		f.config.Rotation = spec.Rotation{Name: "2026", Stage: stage}
		f.equal("data", f.applySwarm(), data)
		f.equal("old and present administrator at "+stage, []bool{f.admits(old), f.admits(f.record.State.Keys)}, []bool{stage != spec.StageComplete, true})
		f.equal("tasks at "+stage, f.events("move", "lose"), []string{"move web from prod-worker-0", "move web from prod-worker-t0"})
	}
	for _, server := range f.Servers() {
		files := f.Payload(server.ID).Files
		trusted := files["ca.crt"] + files["join-ca.crt"]
		f.equal(server.Name+" trusts an old key", strings.Contains(trusted, old.CA.Public) || strings.Contains(trusted, old.EtcdCA.Public), false)
	}
}
