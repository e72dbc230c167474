package provider_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const serviceOnProd = `
	resource "bay_service" "web" {
		name      = "web"
		subnet_id = bay_cluster.prod.subnet_id
		endpoints = bay_cluster.prod.node_private_addresses
		ports     = [{ port = 80, target_port = 30080 }]

		external_network_id = "public"
	}`

func TestDataSourcesFindClustersOfAnyState(t *testing.T) {
	s := newShell(t)
	s.write("main.tf", s.config("", "node_count = 2\nnode_groups = { big = {} }\nkey_storage = \"barbican\""))
	const shared = `[for c in [%s] : [c.id, c.api_address, c.subnet_id, c.router_id, c.nodes, c.node_private_addresses, c.ca_certificate, c.coe_version]]`
	want := s.value("", fmt.Sprintf(shared, "bay_cluster.prod, bay_cluster.prod"))
	s.write("lookups.tf", "")

	// An unfinished cluster beside it.
	s.loseState()
	s.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool { return c.Method == http.MethodPost && strings.HasSuffix(c.Path, "/ports") }, Status: http.StatusForbidden})
	s.write("main.tf", strings.ReplaceAll(s.config("", ""), `"prod"`, `"half"`))
	s.applyFails("403")
	s.loseState()

	const lookups = `
		data "bay_clusters" "all" {}
		data "bay_cluster" "by_name" { name = "prod" }
		data "bay_cluster" "by_id" { id = data.bay_clusters.all.clusters[1].id }
		ephemeral "bay_cluster_kubeconfig" "guest" {
			authority = data.bay_cluster.by_name.authority
			user      = "guest"
		}`
	s.equal("the cluster", s.value(lookups, fmt.Sprintf(shared, "data.bay_cluster.by_name, data.bay_cluster.by_id")), want)
	s.equal("the list", s.value(lookups, `[for c in data.bay_clusters.all.clusters : [c.name, c.created, c.status, c.master_count, c.node_count, c.coe_version]]`),
		`[["half",false,null,null,null,null],["prod",true,"UPDATE_COMPLETE",1,3,"v1.36.8"]]`)
	s.equal("a key in the state", strings.Contains(s.read("terraform.tfstate"), "PRIVATE KEY"), false)

	for arguments, phrase := range map[string]string{``: "exactly one of name and id", `name = "half"`: "never finished", `name = "other"`: `0 clusters`} {
		s.write("lookups.tf", `data "bay_cluster" "wrong" { `+arguments+` }`)
		s.applyFails(phrase)
	}
}

func TestEnginesNeedNoCloud(t *testing.T) {
	s := newShell(t)
	got := s.value(`data "bay_engines" "all" {}`, `[
		[for e in data.bay_engines.all.engines : [e.network_drivers, e.default_network_driver, can(e.labels.kube_tag), can(e.labels.ssh_allowed_cidrs)]],
		[for l in [data.bay_engines.all.engines.kubernetes.labels] : [l.flannel_backend.default, l.flannel_backend.network_driver, l.kube_tag.change, l.kube_tag.per_group]],
		can(data.bay_engines.all.refused_labels.monitoring_enabled)]`)
	s.equal("the matrix, and the calls", []any{got, len(s.Calls())},
		[]any{`[[[["flannel","calico","cilium","neutron","custom"],"flannel",true,true],[["docker"],"docker",false,true]],[["vxlan","flannel","new nodes",true]],true]`, 0})
}

func TestQueryFindsWhatALostStateHeld(t *testing.T) {
	s := newShell(t)
	if !s.CanQuery(t.Context()) {
		t.Skip("this Terraform has no queries")
	}
	s.write("main.tf", s.config("", "node_groups = { big = { flavor = \"m1.large\" } }")+serviceOnProd)
	s.succeeds("apply", "-auto-approve")
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Identity struct{ ID, Region string } }
		}
	}
	if err := json.Unmarshal([]byte(s.read("terraform.tfstate")), &state); err != nil {
		t.Fatal(err)
	}
	s.loseState()

	s.write("main.tfquery.hcl", "list \"bay_cluster\" \"all\" { provider = bay }\nlist \"bay_service\" \"all\" { provider = bay }")
	found := s.succeeds("query")
	for _, r := range state.Resources {
		if identity := r.Instances[0].Identity; r.Type != "bay_cluster_template" {
			s.said(found, "list."+r.Type+".all id="+identity.ID+",region="+identity.Region)
		}
	}
	s.succeeds("query", "-generate-config-out=found.tf")
	from := len(s.Calls())
	s.said(s.succeeds("apply", "-auto-approve"), "2 imported, 0 added", "0 destroyed")
	s.equal("writes", slices.DeleteFunc(s.Calls()[from:], func(c simcloud.Call) bool { return !isWrite(c) }), []simcloud.Call{})
	s.succeeds("plan", "-detailed-exitcode")

	// A cluster without its note cannot be imported, and hides no other result.
	hand := simtest.ByHand(t, s.Cloud)
	hand.Delete(simtest.Nova + "servers/" + hand.ID("server", "prod-master-0") + "/metadata/bay_note")
	s.write("found.tf", "")
	s.said(s.succeeds("query", "-generate-config-out=rest.tf"), "prod is left out")
	s.said(s.read("rest.tf"), `resource "bay_service"`)
}

func TestQuerySaysWhenItsLimitHidesResults(t *testing.T) {
	s := newShell(t)
	if !s.CanQuery(t.Context()) {
		t.Skip("this Terraform has no queries")
	}
	simtest.ByHand(t, s.Cloud).Subnet("private", "10.0.0.0/24", false)
	s.write("main.tf", s.provider()+`
		resource "bay_service" "web" {
			count     = 3
			name      = "web-${count.index}"
			subnet_id = "private"
			endpoints = ["10.0.0.100"]
			ports     = [{ port = 80 }]
		}`)
	s.succeeds("apply", "-auto-approve")
	s.write("main.tfquery.hcl", "list \"bay_service\" \"all\" {\nprovider = bay\nlimit = 2\n}")
	out := s.succeeds("query")
	s.said(out, "web-0", "web-1")
	s.said(out, "The project has 3")
}
