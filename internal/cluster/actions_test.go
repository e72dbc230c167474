package cluster

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func actionable(t *testing.T, masters int) *fixture {
	f := running(t, masters, 2)
	f.config.Repair = new(false)
	f.apply()
	f.manager.WriteImportMetadata(f.Context(), f.record, json.RawMessage(`{}`))
	return f
}

func TestRepairReplacesOnlyTheNodesNamed(t *testing.T) {
	f := actionable(t, 1)
	before := f.serverIDs()
	f.SetServerStatus(before["prod-worker-0"], "ERROR")
	f.StopServer(before["prod-worker-1"])
	from := len(f.Calls())
	simtest.WantError(t, f.manager.Repair(f.Context(), f.saved(), nil), "nothing was changed", "replace worker prod-worker-0")
	f.equal("writes", f.writes(from), nil)

	f.check(f.manager.Repair(f.Context(), f.saved(), []string{"prod-worker-0"}))
	now := f.serverIDs()
	f.equal("whether each is new", []bool{now["prod-worker-0"] != before["prod-worker-0"], now["prod-worker-1"] != before["prod-worker-1"]}, []bool{true, false})
	f.equal("what a plan from the old state finds", f.plan().Warnings, nil)
	f.check(f.manager.Repair(f.Context(), f.saved(), nil))
}

func TestAnOldRecordUndoesNoEdit(t *testing.T) {
	f := actionable(t, 1)
	old := f.saved()
	f.config.NodeCount = new(1)
	f.apply()
	f.manager.WriteImportMetadata(f.Context(), f.record, json.RawMessage(`{}`))
	simtest.WantError(t, f.manager.Repair(f.Context(), old, nil), "an apply has changed it")
}

func TestRestartDrainsAndKeepsTheServer(t *testing.T) {
	f := actionable(t, 3)
	before := f.serverIDs()
	f.AddPod("prod-worker-0", "web")
	f.Events()
	for name, want := range map[string][]string{"prod-worker-0": {"action", "action"}, "prod-master-1": {"members", "action", "action", "members"}} {
		from := len(f.Calls())
		f.check(f.manager.Restart(f.Context(), f.saved(), name))
		f.equal("the writes to "+name+" and to the API's pool", lo.FilterMap(f.Calls()[from:], func(c simcloud.Call, _ int) (string, bool) {
			last := path.Base(c.Path)
			return last, c.Method != http.MethodGet && (last == "members" || last == "action")
		}), want)
		f.equal("whether "+name+" is cordoned", f.Node(name).Spec.Unschedulable, false)
	}
	f.equal("pods", f.events("evict", "lose"), []string{"evict web from prod-worker-0"})
	f.equal("servers", f.serverIDs(), before)
	simtest.WantError(t, f.manager.Restart(f.Context(), f.saved(), "prod-worker-7"), "no node prod-worker-7")

	f.StopServer(before["prod-master-0"])
	simtest.WantError(t, f.manager.Restart(f.Context(), f.saved(), "prod-master-1"), "only while all the others are healthy")
	f.equal("its server", f.server("prod-master-1").Status, "ACTIVE")
}
