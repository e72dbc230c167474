package provider_test

import "testing"

func TestActionsPrintTheirStepsAndNoKey(t *testing.T) {
	s := newShell(t)
	if !s.CanQuery(t.Context()) {
		t.Skip("actions came with terraform query, in Terraform 1.14")
	}
	s.apply(s.config("", "") + `
		action "bay_node_restart" "one" {
			config {
				record        = bay_cluster.prod.record
				api_proxy_url = bay_cluster.prod.api_proxy_url
				node          = "prod-worker-0"
			}
		}`)
	out := s.succeeds("apply", "-auto-approve", "-invoke=action.bay_node_restart.one")
	s.said(out, "Draining prod-worker-0")
	s.didNotSay(out, "PRIVATE KEY")
	s.succeeds("plan", "-detailed-exitcode")
}
