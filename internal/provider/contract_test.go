package provider_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
)

// late is a value that is not known when a plan of its generation is made.
func late(generation int, value string) string {
	return fmt.Sprintf("\nresource \"terraform_data\" \"late\" {\ninput = %s\ntriggers_replace = %d\n}\n", value, generation)
}

const lateValue = "terraform_data.late.output"

func TestUnknownArgumentHidesNoRemoval(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2"))
	plan := s.plan(s.config("", "node_count = 1\nnode_labels = { a = "+lateValue+" }") + late(1, `"b"`))
	s.said(plan, "disruptions", `+ "remove worker prod-worker-1"`, "This plan disrupts cluster prod", "among the emptiest")
	s.succeeds("apply", "-auto-approve")
	s.equal("the workers, and the label", []any{len(s.servers("worker")), s.Node("prod-worker-0").Labels["a"]}, []any{1, "b"})
}

func TestUnknownValueThatNeedsMoreStopsTheApply(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 2"))
	for i, edit := range []struct{ arguments, value, more string }{
		{"node_count = " + lateValue, "1", "remove worker prod-worker-1"},
		{"node_count = 2\nflavor = " + lateValue, `"m1.large"`, "replace worker prod-worker-0: flavor m1.small to m1.large"},
		{"node_count = 2\nlabels = { ssh_allowed_cidrs = " + lateValue + " }", `"0.0.0.0/0"`, "open tcp 22 on the masters to 0.0.0.0/0"},
	} {
		s.write("main.tf", s.config("", edit.arguments)+late(i, edit.value))
		s.didNotSay(s.refuses("apply -auto-approve", "needs a new plan", edit.more, "Plan again"), "bug in the provider")
		s.said(s.succeeds("plan"), edit.more)
	}

	// On a machine that has only the saved plan, it is Terraform that holds the apply to it.
	s.write("main.tf", s.config("", "node_count = "+lateValue)+late(7, "1"))
	s.succeeds("plan", "-out=saved")
	if err := os.RemoveAll(filepath.Join(s.Dir, "cache")); err != nil {
		t.Fatal(err)
	}
	s.refuses("apply saved", "disruptions")

	s.apply(s.config("", "node_count = "+lateValue) + late(8, "3"))
	s.equal("the workers", len(s.servers("worker")), 3)
}

func TestPlanShowsWhatThisApplyDoesAndNoMore(t *testing.T) {
	s := newShell(t)
	const each = `
		resource "terraform_data" "each" {
			for_each = { for node in bay_cluster.prod.nodes : node.name => node }
			input    = each.value.private_address
		}`
	s.said(s.apply(s.config("", "")+each), "let listener prod-api admit anyone")

	plan := s.plan(s.config("", "node_count = 2") + each)
	s.said(plan, `+ "create worker prod-worker-1: m1.small, node"`, "1 to add, 1 to change, 0 to destroy")
	s.didNotSay(plan, "create network", "-> null", "master_addresses")

	s.apply(s.config("", `rebuild = { worker = "1" }`) + each)
	s.said(s.plan(s.config("", `rebuild = { worker = "2" }`)+each), `+ "replace worker prod-worker-0: rebuild asks for it"`, "0 to add, 1 to change")
	s.said(s.succeeds("plan", "-refresh=false"), "replace worker prod-worker-0: rebuild asks for it")
	s.apply(s.config("", `rebuild = { master = "1", worker = "1" }`) + each)
	s.succeeds("plan", "-detailed-exitcode")

	const rebuilt = "rebuild = { master = \"1\", worker = \"1\" }\n"
	s.said(s.plan(s.config("", rebuilt+`labels = { master_lb_allowed_cidrs = "192.0.2.0/24" }`)), "let listener prod-api admit 10.0.0.0/24, 192.0.2.0/24: it admits anyone now")
	s.said(s.plan(s.config("", rebuilt+`nodes_to_remove = ["prod-worker-0"]`)), "prod-worker-0 is in nodes_to_remove and stays")
	s.ResizeServer(s.servers("worker")["prod-worker-0"], "m1.large")
	s.said(s.plan(s.config("", rebuilt)), "was resized from m1.small to m1.large")
	s.hand().Delete("/compute/v2.1/servers/" + s.servers("worker")["prod-worker-0"])
	s.said(s.succeeds("plan"), "create worker prod-worker-0: its server is gone")

	s.write("main.tf", s.config("", `flavor = "m1.smal"`))
	s.didNotSay(s.refuses("plan", "no flavor named"), "Warning: If")
}

func TestProtectedClusterFailsThePlanOfAnyReplacement(t *testing.T) {
	s := newShell(t)
	config := s.config("", "deletion_protection = true") + serviceOnProd
	s.apply(config)
	s.refuses("plan -replace="+prod, "is protected")
	s.refuses("plan -refresh=false -replace="+prod, "is protected")
	s.refuses("plan -destroy", "is protected")
	s.write("main.tf", strings.Replace(config, "deletion_protection = true", "deletion_protection = true\nlifecycle { replace_triggered_by = [terraform_data.late] }", 1)+late(1, "1"))
	s.succeeds("apply", "-auto-approve", "-target=terraform_data.late")
	s.write("main.tf", strings.Replace(s.read("main.tf"), "triggers_replace = 1", "triggers_replace = 2", 1))
	s.refuses("plan", "is protected")
	s.write("main.tf", config)
	s.succeeds("taint", prod)
	s.refuses("plan", "is protected")
	s.refuses("plan -refresh=false", "is protected")
	s.write("main.tf", strings.Replace(config, `= "prod"`, `= "renamed"`, 1))
	s.refuses("plan", "Cluster prod is protected", "untaint it")
	s.refuses("apply -auto-approve -refresh=false", "Cluster prod is protected")
	s.succeeds("untaint", prod)
	s.said(s.plan(config+secondCluster), "1 to add, 0 to change")
}

const secondCluster = `
	resource "bay_cluster" "second" {
		name     = "second"
		template = bay_cluster_template.k8s.spec
	}`

func TestProtectionHoldsAlthoughItsUpdateFailed(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	s.failBoots("worker-1", failsToJoin)
	s.write("main.tf", s.config("", "node_count = 2\ndeletion_protection = true"))
	s.applyFails("no way in")
	s.refuses("destroy -auto-approve", "is protected")
}

func TestReplacementIsCheckedBeforeAnythingIsDestroyed(t *testing.T) {
	s := newShell(t)
	const other = `
		resource "bay_cluster" "other" {
			name     = "other"
			template = bay_cluster_template.k8s.spec
		}`
	config := s.config("", "allow_replace = true") + other
	s.apply(config)
	s.write("main.tf", strings.Replace(config, `= "prod"`, `= "other"`, 1))
	s.refuses("plan", "cannot be replaced", `already has a cluster named "other"`)

	hand := s.hand()
	port := hand.Create("/network/v2.0/ports", map[string]any{"network_id": hand.Subnet("theirs", "10.9.0.0/24", true)["network_id"]})
	address := hand.FloatingIP()
	hand.Edit("/network/v2.0/floatingips/"+hand.ID("floatingip", address), map[string]any{"port_id": port["id"]})
	s.write("main.tf", s.config("", fmt.Sprintf("allow_replace = true\napi_floating_ip = %q", address))+other)
	s.refuses("plan", "cannot be replaced", "is on port")

	s.write("main.tf", config)
	s.SetQuota("instances", 3)
	s.refuses("plan -replace="+prod, "cannot be replaced", "instances")
}

func TestRenamingAResourceAsksForAMovedBlock(t *testing.T) {
	s := newShell(t)
	config := s.config("", "") + serviceOnProd
	s.apply(config)
	s.write("main.tf", strings.Replace(config, `"bay_service" "web"`, `"bay_service" "shop"`, 1))
	s.refuses("apply -auto-approve", "Two resources for service web", "moved block")
	renamed := strings.NewReplacer(`"bay_cluster" "prod"`, `"bay_cluster" "live"`, prod, "bay_cluster.live").Replace(config)
	s.write("main.tf", renamed)
	s.refuses("apply -auto-approve", "Two resources for cluster prod", "moved block")
	s.said(s.plan(renamed+"\nmoved {\nfrom = bay_cluster.prod\nto = bay_cluster.live\n}"), "0 to add, 0 to change, 0 to destroy")
}

func TestProjectOverItsQuotaLosesNoWorker(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 3"))
	s.SetQuota("instances", 3)
	s.write("main.tf", s.config("", "node_count = 3\nrollout = { max_surge = 0 }\nrebuild = { worker = \"1\" }"))
	s.refuses("apply -auto-approve", "Not enough quota", "Nothing was changed", "could not be made again, 4 in use, and the limit is 3")
}

func TestLentSubnetNeedsFreeAddresses(t *testing.T) {
	s := newShell(t)
	hand := s.hand()
	network := hand.Create("/network/v2.0/networks", map[string]any{"name": "mine"})
	hand.Create("/network/v2.0/subnets", map[string]any{
		"name": "mine", "network_id": network["id"], "cidr": "10.9.0.0/24", "ip_version": 4, "allocation_pools": []any{map[string]any{"start": "10.9.0.10", "end": "10.9.0.14"}},
	})
	s.write("main.tf", s.config("", "node_count = 6\nfixed_subnet = \"mine\"\nfloating_ip_enabled = false"))
	s.refuses("apply -auto-approve", "Nothing was changed", "too few addresses", "8 needed")
}

func TestRepairGoesOneAtATimeAndHasABrake(t *testing.T) {
	s := newShell(t)
	config := s.config("", "node_count = 5")
	s.apply(config)
	workers := s.servers("worker")
	for _, name := range []string{"prod-worker-0", "prod-worker-1"} {
		s.SetServerStatus(workers[name], "ERROR")
	}
	s.FailServers(func(string) bool { return true }, "No valid host")
	s.applyFails("No valid host")
	s.equal("the second worker", s.servers("worker")["prod-worker-1"], workers["prod-worker-1"])

	s.FailServers(nil, "")
	s.apply(config)
	workers = s.servers("worker")
	for _, id := range workers {
		s.SetServerStatus(id, "ERROR")
	}
	s.said(s.apply(config), "No node that may still run is replaced, because 5 of 6 are unhealthy")
	s.equal("the workers", s.servers("worker"), workers)
	s.said(s.apply(s.config("", "node_count = 5\nrebuild = { prod-worker-3 = \"1\" }")), "replace worker prod-worker-3")
	s.equal("whether the named one is new", s.Active(s.servers("worker")["prod-worker-3"]), true)
}

func TestHalfDoneUpgradeShowsItsOldestMasterAndCanBeDestroyed(t *testing.T) {
	s := newShell(t)
	at := func(version string) string {
		return s.config(`labels = { kube_tag = "`+version+`" }`, "master_count = 3\nnode_count = 0")
	}
	s.apply(at("v1.35.12"))
	s.failBoots("master-11", simnode.Outcome{Step: "install", Cause: "no mirror"})
	s.write("main.tf", at("v1.36.8"))
	s.applyFails("no mirror")
	s.said(s.succeeds("state", "show", prod), `coe_version = "v1.35.12"`)
	s.write("main.tf", at("v1.35.12"))
	s.refuses("apply -auto-approve", "cannot be undone", "Nothing was changed")
	s.succeeds("destroy", "-auto-approve")
}

func TestOldCredentialStaysWhileAnAddonHasNotRestarted(t *testing.T) {
	s := newShell(t)
	const controller = "labels = { cloud_provider_enabled = true }\n"
	s.apply(s.config("", controller))
	credentials := func() (ids []string) {
		for _, o := range s.Objects() {
			if o.Kind == "application_credential" {
				ids = append(ids, o.ID)
			}
		}
		return ids
	}
	old := credentials()
	s.StallRollouts(true)
	s.said(s.apply(s.config("", controller+`credential_rotation = "1"`)), "revoke application credential "+old[0], "is kept for now")
	s.equal("the credentials", len(credentials()), 2)
	s.StallRollouts(false)
	s.succeeds("apply", "-auto-approve")
	s.equal("the credentials, and whether the old one is among them", []any{len(credentials()), credentials()[0] == old[0]}, []any{1, false})
}

func TestDestroyNamesWhatUsersHaveAttached(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "labels = { boot_volume_size = 1 }"))
	s.SnapshotVolumes(s.servers("worker")["prod-worker-0"])
	hand := s.hand()
	port := hand.Create("/network/v2.0/ports", map[string]any{
		"network_id": hand.Subnet("theirs", "10.9.0.0/24", false)["network_id"], "security_groups": []string{hand.ID("security_group", "prod-workers")},
	})["id"].(string)
	out, _ := s.try("destroy", "-auto-approve")
	s.said(out, "Volume "+hand.ID("volume", "")+" has outlived prod-worker-0", "snapshots")
	s.said(out, "prod-workers is on ports that are not the cluster's", port)
	marked := func(c simcloud.Call) bool {
		return on(http.MethodPost, "/metadata")(c) && c.Service == "volume" && c.Status == http.StatusOK && strings.Contains(c.Body, "cluster=prod")
	}
	s.equal("whether the volume was marked", slices.ContainsFunc(s.Calls(), marked), true)
	hand.Delete("/network/v2.0/ports/" + port)
	s.succeeds("destroy", "-auto-approve")
}

func TestProtectionFailsAReplacementWhoseNameIsNotKnown(t *testing.T) {
	s := newShell(t)
	config := func(generation int) string {
		return strings.Replace(s.config("", "deletion_protection = true"), `= "prod"`, "= "+lateValue, 1) + late(generation, `"prod"`)
	}
	s.apply(config(1))
	s.write("main.tf", config(2))
	s.refuses("plan -replace="+prod, "Cluster prod is protected")
}

func TestPlanWithUnknownValuesAppliesOnAnotherMachine(t *testing.T) {
	s := newShell(t)
	config := func(generation int) string {
		return s.config(`files = [{ path = "/a", content = "b" }]`+"\nflavor = "+lateValue, "rollout = { max_surge = 1 }") + late(generation, `"m1.small"`)
	}
	s.apply(config(1))
	// An import stores its objects with their declared types, as the first release did.
	s.succeeds("state", "rm", prod)
	s.succeeds("import", prod, "prod")
	s.write("main.tf", config(2))
	s.succeeds("plan", "-out=saved")
	s.Set(map[string]string{"XDG_CACHE_HOME": t.TempDir()})
	before := s.servers("")
	s.succeeds("apply", "saved")
	s.equal("the servers", s.servers(""), before)
}

func TestUnknownValueWithinAnImportedObjectMayTurnOutTheSame(t *testing.T) {
	s := newShell(t)
	config := func(generation int) string {
		return s.config("", "rollout = { max_surge = "+lateValue+" }") + late(generation, "1")
	}
	s.apply(config(1))
	s.succeeds("state", "rm", prod)
	s.succeeds("import", prod, "prod")
	s.apply(config(2))
	s.succeeds("plan", "-detailed-exitcode")
}
