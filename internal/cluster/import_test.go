package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// loseState replaces the record with an imported one.
func (f *fixture) loseState(reference string) {
	f.Helper()
	f.manager.WriteImportMetadata(f.Context(), f.record, json.RawMessage(`{"name":"prod"}`))
	from := len(f.Calls())
	record, arguments, err := f.manager.Import(f.Context(), reference)
	f.check(err)
	f.record = record
	f.equal("arguments, writes, warnings", []any{string(arguments), len(f.writes(from)), len(f.warnings)}, []any{`{"name":"prod"}`, 0, 0})
}

func TestImportedClusterPlansNothingAndScalesWithItsKeys(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.NodeCount, f.config.SecretFiles = new(3), map[string]string{"/etc/token": "hunter2"}
	f.config.Template.Labels, f.config.Labels = map[string]string{spec.KubeTag: "v1.33.0"}, map[string]string{spec.KubeTag: "v1.34.1"}
	f.apply()
	f.config.NodeCount, f.config.NodesToRemove = new(2), []string{"prod-worker-0"}
	f.apply()
	keys, summary := f.record.State.Keys, f.record.Summary()
	f.RemoveImage(f.record.State.Applied.Images["node"])
	f.AddImage("node")

	f.loseState("prod")
	f.equal("summary, private keys", []any{f.record.Summary(), f.privateKeys()}, []any{summary, 0})
	f.equal("a secret in the note", strings.Contains(fmt.Sprint(f.record.State.Applied), "hunter2"), false)
	f.equal("plan", f.plan().Changes().Lines(), nil)
	f.config.NodeCount = new(3)
	f.refused("no keys")

	f.supplied.Keys, f.config.KeyStorage, f.warnings = keys.CAs, spec.KeysInState, nil
	f.apply()
	f.supplied, f.config.NodeCount, f.config.Rebuild = model.WriteOnly{}, new(1), map[string]string{spec.MasterGroup: "1"}
	f.apply()
	f.equal("servers", len(f.Servers()), 2)
	f.destroy()
}

func TestImportFindsTheKeysInBarbican(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.config.KeyStorage = spec.KeysInBarbican
	f.apply()
	f.loseState(f.record.State.Owner.ID)
	f.equal("plan", f.plan().Changes().Lines(), nil)
	f.config.NodeCount = new(0)
	f.apply()
	f.destroy()
}

func TestImportRefusesWhatItCannotRecover(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	expect := func(phrase string) {
		t.Helper()
		_, _, err := f.manager.Import(f.Context(), "prod")
		simtest.WantError(t, err, phrase)
	}
	expect("0 clusters")
	f.FailServers(func(string) bool { return true }, "No valid host")
	simtest.WantError(t, f.tryApply(), "No valid host")
	expect("never finished")

	f.FailServers(nil, "")
	f.apply()
	f.manager.WriteImportMetadata(f.Context(), f.record, nil)
	f.check(f.manager.Cloud.DeleteMetadata(f.Context(), f.record.Observed.Servers.Get("node/prod-master-0"), model.ImportKey+"_1"))
	expect("that of prod-master-0 is corrupt")
}

func TestFirstApplyWithKeysDoesOnlyWhatItsPlanCouldSee(t *testing.T) {
	f := running(t, 1, 1)
	f.config.Labels[spec.AutoHealing] = "true"
	keys := f.record.State.Keys
	f.Sicken("prod-worker-0", longAgo)
	f.loseState("prod")
	f.supplied.Keys = keys.CAs
	f.check(f.tryApply())
	f.equal("events", f.Events(), nil)
	f.apply()
	f.equal("events", f.events("join"), []string{"join prod-worker-0"})
}
