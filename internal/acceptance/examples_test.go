package acceptance

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// newExample prepares to apply a folder of examples/, with a template for this cloud.
func newExample(s *scenario, folder string, variables vars) desk {
	cloud := s.variables
	variables["name"], variables["template"] = s.name, vars{
		"name": s.name, "coe": "kubernetes", "image": cloud["image"], "flavor": cloud["flavor"], "master_flavor": cloud["master_flavor"],
		"external_network_id": cloud["external_network"], "labels": s.labels,
	}
	s.variables = variables
	d := desk{s, must(workspace.New(s.t.Context(), s.t.TempDir()))(s.t)}
	noError(s.t, d.CopyExample(folder))
	noError(s.t, d.NeedInit(os.Getenv("BAY_TEST_PROVIDER_MIRROR")))
	d.succeed("init")
	return d
}

// live applies, expects an empty plan, and after the check destroys. Any flags are for an apply before that.
func (d desk) live(check func(), unprotect ...string) {
	d.footprint.begin(d.t)
	defer d.footprint.checkGone(d.t)
	defer d.succeed("destroy", "-auto-approve")
	d.succeed("apply", "-auto-approve")
	if len(unprotect) > 0 {
		defer d.succeed(append([]string{"apply", "-auto-approve"}, unprotect...)...)
	}
	d.footprint.trace(d.t)
	d.succeed("plan", "-detailed-exitcode")
	check()
}

func (d desk) output(name string) string {
	return must(workspace.Output(d.command("output", "-raw", name)))(d.t)
}

func TestAccExampleProduction(t *testing.T) {
	s, zones := newScenario(t, ""), strings.Split(need(t, "BAY_TEST_ZONES"), ",")
	d := newExample(s, "production", vars{
		"zones": zones, "api_allowed_cidrs": []string{need(t, "BAY_TEST_OWN_ADDRESS") + "/32"}, "external_network": s.variables["external_network"],
		"node_count": 2, "node_groups": vars{"big": vars{"flavor": s.variables["master_flavor"]}},
	})
	d.live(func() {
		equal(t, "health_status", d.output("health_status"), "HEALTHY")
		var nodes []map[string]string
		noError(t, json.Unmarshal([]byte(must(workspace.Output(d.command("output", "-json", "nodes")))(t)), &nodes))
		used := map[string]bool{}
		for _, node := range nodes {
			used[s.cloud.server(t, node["server_id"]).AvailabilityZone] = true
		}
		equal(t, "nodes, zones and floating IPs", []int{len(nodes), len(used), len(s.footprint.ids("floatingips"))}, []int{6, min(3, len(zones)), 2})
		contains(t, "the destroy", d.fail("destroy", "-auto-approve"), "is protected")
	}, "-var", "deletion_protection=false")
}

func TestAccExampleExistingNetwork(t *testing.T) {
	s := newScenario(t, "")
	own := createExisting(t, s.cloud, need(t, "BAY_TEST_EXTERNAL_NETWORK"))
	d := newExample(s, "existing-network", vars{"subnet": own.name, "api_floating_ip": own.floatingIP})
	d.live(func() {
		equal(t, "the outputs", []string{d.output("health_status"), d.output("subnet_id"), d.output("api_address")},
			[]string{"HEALTHY", own.subnetID, "https://" + own.floatingIP + ":6443"})
	})
}

func TestAccExampleKubernetes(t *testing.T) {
	s := newScenario(t, "")
	d := newExample(s, "kubernetes", vars{"external_network": s.variables["external_network"], "busybox_image": s.probeImage})
	d.live(func() { checkAnswers(t, balanced{"floating_ip": d.output("address")}.http(80, "/"), []string{"hello"}) })
}
