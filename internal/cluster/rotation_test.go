package cluster

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var trusting = spec.Rotation{Name: "2026", Stage: spec.StageTrust}

// admits reports whether the API takes the administrator of those keys, who trusts the cluster's present authorities.
func (f *fixture) admits(keys engine.Keys) bool {
	client := f.saved()
	client.State.Keys = client.State.Keys.Locked()
	client.State.Keys.Admin = keys.Admin
	return f.manager.Env(f.Context(), client).Look(f.Context(), false) != nil
}

func TestRotationEndsWithTheOldCertificatesRefused(t *testing.T) {
	f := running(t, 1, 1)
	old, data, servers := f.record.State.Keys, f.checkMasters(0), f.serverIDs()
	f.config.Rotation = spec.Rotation{Name: "2026", Stage: spec.StageSign}
	f.refused(`begins with stage = "trust"`)

	for _, step := range []struct {
		stage, skipped string
		oldAdmitted    bool
	}{{spec.StageTrust, spec.StageComplete, true}, {spec.StageSign, spec.StageTrust, true}, {spec.StageComplete, "", false}} {
		f.config.Rotation.Stage = step.stage
		f.equal("the plan leaves the credentials open", f.plan().NewCredentials, true)
		// No stage may depend on a state that a killed apply never wrote.
		f.equal("killed", f.interrupt(6, true), true)
		f.apply()
		f.equal("old and present administrator at "+step.stage, []bool{f.admits(old), f.admits(f.record.State.Keys)}, []bool{step.oldAdmitted, true})
		if f.config.Rotation.Stage = step.skipped; step.skipped != "" {
			f.refused("is at the stage " + step.stage)
		}
	}
	f.config.Rotation = spec.Rotation{}
	f.equal("plan without the argument", f.plan().Changes().Lines(), nil)
	_, now := f.Etcd(f.record.Summary().Nodes[0].Name)
	f.equal("data and servers", []any{now, f.serverIDs()}, []any{data, servers})
	for _, server := range f.Servers() {
		p := f.Payload(server.ID)
		trusted := p.Files["ca.crt"] + p.Secret("pki/etcd/ca.crt") + p.Secret("pki/front-proxy-ca.crt") + p.Secret("pki/sa.pub")
		for _, public := range []string{old.CA.Public, old.EtcdCA.Public, old.FrontProxyCA.Public, old.ServiceAccount.Public} {
			f.equal(server.Name+" trusts an old key", strings.Contains(trusted, public), false)
		}
	}
}

func TestRotationGoesOnOnlyWhenEveryNodeHasFollowedAndCanBeGivenUp(t *testing.T) {
	f := running(t, 1, 1)
	old := f.record.State.Keys
	f.config.Rotation = spec.Rotation{Name: "2026", Stage: spec.StageTrust}
	f.equal("interrupted", f.interrupt(6, false), true)
	f.config.Rotation.Stage = spec.StageSign
	f.refused("is at another stage")

	f.config.Rotation = spec.Rotation{}
	f.apply()
	f.equal("keys", f.record.State.Keys, old)
}

func TestRotationDrainsEachNodeInTurnAndRestartsItsDaemons(t *testing.T) {
	f := running(t, 3, 1)
	f.AddDaemon("prod-worker-0", "logs")
	f.AddPod("prod-worker-0", "web")
	f.config.Rotation = trusting
	f.apply()
	f.equal("events", f.events("rotate", "join", "evict", "restart", "lose", "remove"), []string{
		"rotate prod-master-0", "rotate prod-master-1", "rotate prod-master-2", "join prod-worker-t0", "evict web from prod-worker-0",
		"rotate prod-worker-0", "restart logs on prod-worker-0", "evict web from prod-worker-t0",
	})
	secrets := f.Payload(f.server("prod-worker-0").ID).Secrets
	for name := range secrets {
		f.equal("whether the worker has "+name, strings.HasPrefix(name, "pki/"), false)
	}
}

func TestRotationSendsNoKeyInTheClear(t *testing.T) {
	f := running(t, 1, 0)
	f.config.Rotation = trusting
	f.apply()
	bundles := f.Bundles()
	f.equal("bundles", len(bundles), 2)
	for _, bundle := range bundles {
		for name, file := range bundle.Secrets {
			f.equal("whether "+name+" has a key", strings.Contains(string(file.Content), "PRIVATE KEY"), false)
		}
	}
}

func TestRotationOfAGroupThatUpgradesInPlaceTakesNoServer(t *testing.T) {
	f := running(t, 1, 2)
	f.config.Rotation, f.config.Rollout.Strategy = trusting, spec.InPlace
	f.apply()
	f.equal("events", f.events("rotate", "join"), []string{"rotate prod-master-0", "rotate prod-worker-0", "rotate prod-worker-1"})
}

func TestRotationReplacesTheNodesThatCannotFollowOrAreToGoAnyway(t *testing.T) {
	f := running(t, 1, 3)
	before := f.serverIDs()
	f.Sicken("prod-worker-1", time.Now())
	f.config.Rotation, f.config.Rebuild = trusting, map[string]string{"prod-worker-2": "1"}
	f.apply()
	after := f.serverIDs()
	f.equal("kept", slices.DeleteFunc(f.names(), func(name string) bool { return before[name] != after[name] }), []string{"prod-master-0", "prod-worker-0"})
}

func TestRotationStopsAtTheFirstNodeThatFailsAndCanBeGivenUpThere(t *testing.T) {
	f := running(t, 3, 1)
	old, servers := f.record.State.Keys, f.serverIDs()
	f.SetOutcome(failing("prod-master-1", simnode.Outcome{Step: "rotate", Cause: "the disk is full"}))
	f.config.Rotation = trusting
	simtest.WantError(t, f.tryApply(), "the disk is full", "The rotation stops at prod-master-1")
	f.equal("events", f.events("rotate"), []string{"rotate prod-master-0"})
	f.config.Rotation.Stage = spec.StageSign
	f.refused("is at another stage")

	f.SetOutcome(nil)
	f.config.Rotation = spec.Rotation{}
	f.apply()
	f.equal("events", f.events("rotate"), []string{"rotate prod-master-1", "rotate prod-master-0"})
	f.equal("servers", f.serverIDs(), servers)
	for _, server := range f.record.Observed.Servers.All() {
		f.equal("what "+server.Name+" trusts", model.Trusts(server), []string{model.Trust(old)})
	}
}

func TestRotationThatIsKilledInAMastersDrainAndGivenUpKeepsThatMaster(t *testing.T) {
	f := running(t, 3, 1)
	servers := f.serverIDs()
	f.config.Rotation = trusting
	ctx, kill := context.WithCancel(f.Context())
	m := f.manager
	m.Log = func(_ context.Context, message string, _ ...map[string]any) {
		if message == "Draining prod-master-0" {
			kill()
		}
	}
	f.plan()
	simtest.WantError(t, m.Apply(ctx, f.record, f.want()), "canceled")
	f.record = f.saved()
	// A killed apply undoes nothing.
	f.EditNode("prod-master-0", func(n *corev1.Node) {
		n.Spec.Unschedulable, n.Annotations[engine.Prefix+"cordoned"] = true, "true"
	})

	f.config.Rotation = spec.Rotation{}
	f.apply()
	f.equal("servers", f.serverIDs(), servers)
	f.equal("cordoned", f.Node("prod-master-0").Spec.Unschedulable, false)
}

func TestRotationWaitsForNoDaemonThatATaintKeepsAway(t *testing.T) {
	f := running(t, 1, 1)
	f.AddDaemon("prod-worker-0", "logs")
	f.EditNode("prod-worker-0", func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	})
	f.config.Rotation = trusting
	f.apply()
	f.equal("events", f.events("restart", "delete"), []string{"delete logs"})
}

func TestAnOnlyMasterIsNotDrainedWhenNoWorkerWouldTakeItsPods(t *testing.T) {
	f := running(t, 1, 1)
	f.config.NodeTaints = []string{"gpu:NoSchedule"}
	f.apply()
	f.AddPod("prod-master-0", "dns")
	f.config.Rotation = trusting
	f.apply()
	f.equal("events", f.events("evict", "restart"), []string{"restart dns on prod-master-0"})
}
