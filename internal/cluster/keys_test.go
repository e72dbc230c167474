package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (f *fixture) newCAs() engine.CAs {
	return simtest.Must(engine.NewCAs(time.Now()))(f.T)
}

// privateKeys counts those in the state.
func (f *fixture) privateKeys() int {
	text := simtest.Must(json.Marshal([]any{f.record.State, f.record.Observed, certs.AuthorityOf(f.record)}))(f.T)
	return strings.Count(string(text), "PRIVATE KEY-----") / 2
}

func TestCertificatesAreRenewedOnceWhateverTheWindow(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.Labels = map[string]string{spec.CertificateLife: "20h", spec.RenewalWindow: "1000h", spec.EtcdBalancer: "true", spec.Profile: "minimal"}
	f.apply()
	old := f.record.State.Keys
	later := time.Now().Add(11 * time.Hour)
	f.manager.Clock = func() time.Time { return later }
	plan := f.plan()
	day := func(text string) string { return strings.Split(text, "will expire on")[0] }
	f.equal("plan", []any{len(plan.Changes().Lines()), day(plan.Changes().Lines()[0]), day(plan.Changes().Lines()[1]), plan.NewCredentials},
		[]any{2, "renew the administrator's certificate: it ", "replace master prod-master-0: its certificates ", false})
	f.equal("Terraform's second plan", planner.Update(f.saved(), f.want()).Renewed, plan.Renewed)

	f.manager.Clock = func() time.Time { return later.Add(time.Minute) }
	f.check(f.manager.Apply(f.Context(), f.record, f.want()))
	keys := f.record.State.Keys
	f.equal("the certificates that the plan has shown", []any{keys.Admin, keys.EtcdClient}, []any{plan.Renewed.Admin, plan.Renewed.EtcdClient})
	f.equal("new, admitted", []bool{keys.Admin != old.Admin, keys.EtcdClient != old.EtcdClient, f.admits(keys)}, []bool{true, true, true})
	f.equal("the next plan", f.plan().Changes().Lines(), nil)
}

func TestKeysInBarbicanLeaveNoneInTheState(t *testing.T) {
	for _, moved := range []bool{false, true} {
		t.Run(fmt.Sprint("moved=", moved), func(t *testing.T) {
			f := newFixture(t, simcloud.Config{})
			f.config.NodeCount = new(2)
			if moved {
				f.apply()
			}
			f.config.KeyStorage = spec.KeysInBarbican
			f.apply()
			f.config.NodeCount = new(1)
			f.apply()
			f.equal("private keys, secrets, health", []any{f.privateKeys(), simtest.Census(f.World)["secret"], f.record.Health()}, []any{0, 1, model.Healthy})
			f.config.KeyStorage = ""
			f.refused("take the keys out of Barbican")
			f.destroy()
		})
	}
}

func TestRotationInBarbicanLeavesOnlyTheNewKeys(t *testing.T) {
	f := inBarbican(t)
	for _, stage := range []string{spec.StageTrust, spec.StageSign, spec.StageComplete} {
		f.config.Rotation = spec.Rotation{Name: "1", Stage: stage}
		f.apply()
		f.equal("private keys at "+stage, f.privateKeys(), 0)
	}
	secrets := f.record.Observed.Secrets
	f.equal("secrets", []any{len(secrets), secrets[0].Set}, []any{1, f.record.State.Keys.ID()})

	f.check(f.manager.Cloud.DeleteSecret(f.Context(), cloud.Secret{ID: secrets[0].ID}))
	f.config.NodeCount = new(1)
	f.refused("no keys")
}

func TestKeysStayInTheStateIfBarbicanRefusesThem(t *testing.T) {
	f := running(t, 1, 0)
	f.Inject(simcloud.Fault{Status: 403, Match: on("POST", "/secrets")})
	f.config.KeyStorage = spec.KeysInBarbican
	simtest.WantError(t, f.tryApply(), "403")
	f.config.KeyStorage = ""
	f.apply()
	f.equal("can sign", f.record.State.Keys.CanSign(), true)
}

func TestKeysThatTheUserBringsNeverReachTheState(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	mine, next := f.newCAs(), f.newCAs()
	f.supplied, f.config.NodeCount = model.WriteOnly{Keys: mine}, new(0)
	f.apply()
	f.equal("only the administrator's key, CA", []any{f.privateKeys(), f.record.State.Keys.CA.Public}, []any{1, mine.CA.Public})

	f.supplied = model.WriteOnly{Keys: next}
	f.refused("not this cluster's keys")
	f.supplied, f.config.NodeCount = model.WriteOnly{}, new(1)
	f.refused("create worker prod-worker-0", "keys_wo")
	f.supplied, f.config.NodeCount, f.config.Rotation = model.WriteOnly{Keys: mine}, new(0), spec.Rotation{Name: "1", Stage: spec.StageTrust}
	f.refused("next_keys_wo")

	f.supplied.NextKeys = next
	for _, stage := range []string{spec.StageTrust, spec.StageSign, spec.StageComplete} {
		f.config.Rotation.Stage = stage
		f.apply()
		f.equal("private keys at "+stage, f.privateKeys(), 1)
		if rotation := f.config.Rotation; stage == spec.StageTrust {
			f.config.Rotation = spec.Rotation{}
			f.refused("next_keys_wo")
			f.config.Rotation = rotation
		}
	}
	f.supplied = model.WriteOnly{Keys: next}
	f.apply()
	f.equal("CA", f.record.State.Keys.Bundle(), next.CA.Public)
}

func TestKeysLeaveTheStateOnlyForAUserWhoHasThem(t *testing.T) {
	f := running(t, 1, 0)
	f.config.KeyStorage = spec.KeysWithUser
	f.refused("only copy")
	f.supplied.Keys = f.record.State.Keys.CAs
	f.apply()
	f.equal("private keys", f.privateKeys(), 1)
}

func inBarbican(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.KeyStorage, f.config.NodeCount = spec.KeysInBarbican, new(0)
	f.apply()
	return f
}

func (f *fixture) rotate(stages ...string) {
	f.Helper()
	for _, stage := range stages {
		f.config.Rotation = spec.Rotation{Name: "1", Stage: stage}
		f.apply()
	}
}

func toBarbican(method string) func(simcloud.Call) bool {
	return func(c simcloud.Call) bool { return c.Service == "key-manager" && c.Method == method }
}

func TestRetiredKeysThatBarbicanKeptGoWithALaterApply(t *testing.T) {
	f := inBarbican(t)
	f.rotate(spec.StageTrust, spec.StageSign)
	remove := f.Inject(simcloud.Fault{Match: toBarbican(http.MethodDelete), Status: http.StatusForbidden})
	f.config.Rotation.Stage = spec.StageComplete
	f.check(f.tryApply())
	f.equal("warnings", f.warnings, []string{"Retired keys are left in Barbican"})
	remove()
	f.apply()
	f.equal("secrets", simtest.Census(f.World)["secret"], 1)
}

func TestAnOldStateTakesNoLiveKeysOutOfBarbican(t *testing.T) {
	f := inBarbican(t)
	old := f.saved()
	f.rotate(spec.StageTrust, spec.StageSign)
	f.record, f.config.Rotation = old, spec.Rotation{}
	f.equal("whether the plan touches Barbican", f.plan().Has(certs.Secret.Any()), false)
}

func TestDestroyIsNotOverWhileBarbicanIsDown(t *testing.T) {
	f := inBarbican(t)
	remove := f.Inject(simcloud.Fault{Match: toBarbican(http.MethodGet), Status: http.StatusServiceUnavailable})
	simtest.WantError(t, f.manager.Delete(f.Context(), f.record), "listing secrets", "503")
	f.equal("servers", f.names(), nil)
	remove()
	f.destroy()
}

func TestAggregatedAPIServersForgetTheCAsThatARotationDrops(t *testing.T) {
	const trusted = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	f := running(t, 1, 0)
	for _, step := range []struct {
		stage string
		drops bool
	}{{spec.StageTrust, false}, {"", true}, {spec.StageTrust, false}, {spec.StageSign, false}, {spec.StageComplete, true}} {
		f.EditObjects(f.record.Summary().Nodes[0].Name, func(all objects) { all[trusted] = map[string]any{"apiVersion": "v1", "kind": "ConfigMap"} })
		if f.config.Rotation = (spec.Rotation{}); step.stage != "" {
			f.config.Rotation = spec.Rotation{Name: "2026", Stage: step.stage}
		}
		f.equal("interrupted", f.interrupt(3, false), true)
		f.apply()
		f.equal("whether they start afresh at stage "+step.stage, !strings.Contains(f.applied(), trusted), step.drops)
	}
}
