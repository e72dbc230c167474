package provider_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

func TestAuditLogHasEachOperationWithItsOutcome(t *testing.T) {
	s := newShell(t)
	configure := func(file string, workers int) {
		s.write("main.tf", fmt.Sprintf(`
			provider "bay" { audit_log = %q }
			resource "bay_cluster" "prod" {
				name          = "prod"
				template      = { coe = "kubernetes", image = "node", master_flavor = "m1.medium" }
				node_count    = %d
				api_proxy_url = %q
			}
			resource "bay_service" "web" {
				name      = "web"
				subnet_id = bay_cluster.prod.subnet_id
				ports     = [{ port = 80 }]
				endpoints = []
			}
			output "ids" { value = "${bay_cluster.prod.id} ${bay_service.web.id}" }`, file, workers, s.ProxyURL()))
	}
	configure("missing/audit.jsonl", 0)
	s.applyFails("Cannot write the audit log", "Nothing was changed", "audit_log")
	if made := s.Objects(); len(made) > 0 {
		t.Errorf("it has made %v", made)
	}
	configure("audit.jsonl", 0)
	s.succeeds("apply", "-auto-approve")
	cluster, service, _ := strings.Cut(s.succeeds("output", "-raw", "ids"), " ")
	configure("audit.jsonl", 1)
	s.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool {
		return c.Method == http.MethodPost && strings.HasSuffix(c.Path, "/servers")
	}, Status: http.StatusForbidden})
	s.applyFails("403")
	s.succeeds("destroy", "-auto-approve")

	var got, tags, changes []string
	for line := range strings.Lines(s.read("audit.jsonl")) {
		var e struct {
			EventTime         time.Time
			Action, Outcome   string
			Initiator, Target struct{ TypeURI, ID, Name string }
			Reason            struct{ ReasonCode string }
			Tags              []string
			Attachments       []struct{ Content map[string]string }
		}
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.EventTime.IsZero() || e.Initiator.ID == "" {
			t.Fatalf("%s is no whole event: %v", line, err)
		}
		for _, a := range e.Attachments {
			c := a.Content
			changes = append(changes, strings.Join([]string{e.Action, c["action"], c["kind"], c["name"], c["cause"], c["impact"], c["outcome"], c["detail"]}, "|"))
		}
		why, _, _ := strings.Cut(e.Reason.ReasonCode, ":")
		got, tags = append(got, strings.TrimSpace(fmt.Sprintln(e.Initiator.Name, e.Action, e.Target.TypeURI, e.Target.Name, e.Target.ID, e.Outcome, why))), append(tags, e.Tags...)
	}
	prod, web := " service/bay/cluster prod ", " service/bay/service web "
	if diff := cmp.Diff([]string{
		"demo create" + prod + "unknown pending", "demo create" + prod + cluster + " success",
		"demo create" + web + "unknown pending", "demo create" + web + service + " success",
		"demo update" + prod + cluster + " pending", "demo update" + prod + cluster + " failure Cannot update cluster prod",
		"demo delete" + web + service + " pending", "demo delete" + web + service + " success",
		"demo delete" + prod + cluster + " pending", "demo delete" + prod + cluster + " success",
	}, got); diff != "" {
		t.Fatalf("events (-want +got):\n%s", diff)
	}
	for _, want := range []string{
		"create|create|master|prod-master-0|edit|harmless|success|",
		"update|create|worker|prod-worker-0|edit|harmless|failure|",
		"delete|delete|network|prod|edit|destructive|success|",
	} {
		if !slices.Contains(changes, want) {
			t.Errorf("no attachment is %q:\n%s", want, strings.Join(changes, "\n"))
		}
	}
	if tags[0] != tags[1] || tags[1] == tags[2] {
		t.Errorf("only the two events of one operation should share their tag: %v", tags)
	}
}
