package provider_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/compare"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestClusterFromDriverAndTemplate(t *testing.T) {
	w := newWorld(t)
	private := knownvalue.StringRegexp(regexp.MustCompile(`^10\.0\.[0-3]\.`))
	w.run(resource.TestStep{
		Config: w.config(`
			floating_ip_enabled = false
			network_driver_spec = bay_network_driver.fast.spec
			labels = { fixed_subnet_cidr = "10.0.0.0/22", master_lb_floating_ip_enabled = true, kube_tag = "v1.33.0" }
		`, `
			master_count = 3
			node_groups  = { big = { node_count = "2", flavor = "m1.large" }, unwanted = null }
			labels       = { kube_tag = "v1.34.1", etcd_lb_enabled = true }
		`) + `
			resource "bay_network_driver" "fast" {
				driver = "flannel"
				labels = { flannel_backend = "host-gw", flannel_network_subnetlen = 25 }
			}`,
		ConfigStateChecks: []statecheck.StateCheck{
			is("status", knownvalue.StringExact("CREATE_COMPLETE")),
			is("health_status", knownvalue.StringExact("HEALTHY")),
			is("coe_version", knownvalue.StringExact("v1.34.1")),
			is("api_address", knownvalue.StringRegexp(regexp.MustCompile(`^https://127\.64\.[\d.]+:6443$`))),
			is("master_addresses", knownvalue.ListExact([]knownvalue.Check{private, private, private})),
			is("node_private_addresses", knownvalue.ListExact([]knownvalue.Check{private, private, private})),
			is("nodes", knownvalue.ListPartial(map[int]knownvalue.Check{5: knownvalue.ObjectExact(map[string]knownvalue.Check{
				"name": knownvalue.StringExact("prod-big-1"), "group": knownvalue.StringExact("big"),
				"server_id": knownvalue.NotNull(), "private_address": private, "floating_ip": knownvalue.Null(),
			})})),
			is("kubeconfig", knownvalue.MapSizeExact(5)),
			is("etcd_client", knownvalue.MapSizeExact(4)),
			statecheck.ExpectSensitiveValue(prod, tfjsonpath.New("kubeconfig")),
			statecheck.CompareValuePairs(prod, tfjsonpath.New("api_address"), prod, tfjsonpath.New("kubeconfig").AtMapKey("host"), compare.ValuesSame()),
		},
	})
}

func TestGrowingAndMendingKeepTheCredentialsKnown(t *testing.T) {
	w := newWorld(t)
	update := func(changes ...string) resource.ConfigPlanChecks {
		return before(plancheck.ResourceActionUpdate, planned("changes", texts(changes...)),
			planned("kubeconfig", knownvalue.MapSizeExact(5)), planned("api_address", knownvalue.NotNull()), planned("subnet_id", knownvalue.NotNull()))
	}
	deleteWorker := func() {
		servers := w.Servers()
		server := servers[slices.IndexFunc(servers, func(s simcloud.Server) bool { return s.Name == "prod-worker-1" })]
		if err := simtest.Connect(t, w.Env()).DeleteServer(t.Context(), cloud.Server{Named: cloud.Named{ID: server.ID}}); err != nil {
			t.Fatal(err)
		}
		for len(w.Servers()) == len(servers) && t.Context().Err() == nil {
			time.Sleep(simtest.Tick)
		}
	}
	grown := w.config("floating_ip_enabled = false", "node_count = 2")
	mended := resource.TestStep{PreConfig: deleteWorker, Config: grown, ConfigPlanChecks: update("create worker prod-worker-1: its server is gone; m1.small, node")}
	w.run(
		resource.TestStep{Config: w.config("floating_ip_enabled = false", "")},
		resource.TestStep{
			Config:            grown,
			ConfigPlanChecks:  update("create 1 port, for prod-worker-1", "create worker prod-worker-1: m1.small, node"),
			ConfigStateChecks: []statecheck.StateCheck{is("status", knownvalue.StringExact("UPDATE_COMPLETE")), is("node_addresses", knownvalue.ListSizeExact(2))},
		},
		mended, mended,
		// An edit with nothing to do in the cloud leaves every output known.
		resource.TestStep{
			Config:           w.config("floating_ip_enabled = false", "node_count = 2\ntimeouts { update = \"5m\" }"),
			ConfigPlanChecks: before(plancheck.ResourceActionUpdate, planned("nodes", knownvalue.ListSizeExact(3))),
		},
	)
}

func TestAnEditNeverReplacesTheClusterUnlessAllowed(t *testing.T) {
	w := newWorld(t)
	moved := `labels = { fixed_subnet_cidr = "10.9.0.0/24" }`
	w.run(
		resource.TestStep{Config: w.config("", "")},
		resource.TestStep{Config: w.config(moved, ""), ExpectError: says("needs a new cluster", "fixed_subnet_cidr from 10.0.0.0/24 to 10.9.0.0/24", "allow_replace")},
		resource.TestStep{Config: w.config("", "floating_ip_enabled = false"), ExpectError: says("whether the API has a floating IP")},
		// Unknown at plan time, and checked again before the first write.
		resource.TestStep{
			Config:      w.config("apiserver_port = terraform_data.port.output", "") + `resource "terraform_data" "port" { input = 8443 }`,
			ExpectError: says("apiserver_port from 6443 to 8443"),
		},
		resource.TestStep{
			Config:      w.config("apiserver_port = terraform_data.other.output", "allow_replace = true") + `resource "terraform_data" "other" { input = 8443 }`,
			ExpectError: says("needs a new plan"),
		},
		resource.TestStep{Config: w.config(moved, "allow_replace = true"), ConfigPlanChecks: before(plancheck.ResourceActionDestroyBeforeCreate)},
	)
}

func TestUnknownValuesPlanAnUpdateThatMayTurnOutEmpty(t *testing.T) {
	w := newWorld(t)
	config := func(generation int) string {
		return w.config("", "node_count = terraform_data.size.output\nlabels = { for k in [\"kube_tag\"] : k => terraform_data.size.id != \"\" ? \"v1.34.3\" : \"\" }") +
			fmt.Sprintf("resource \"terraform_data\" \"size\" {\ninput = 2\ntriggers_replace = %d\n}", generation)
	}
	w.run(
		resource.TestStep{Config: config(1), ConfigStateChecks: []statecheck.StateCheck{is("nodes", knownvalue.ListSizeExact(3))}},
		resource.TestStep{
			Config:            config(2),
			ConfigPlanChecks:  before(plancheck.ResourceActionUpdate, planned("kubeconfig", knownvalue.MapSizeExact(5))),
			ConfigStateChecks: []statecheck.StateCheck{is("status", knownvalue.StringExact("CREATE_COMPLETE"))},
		},
	)
}

func TestFailedCreateIsSavedAndCanBeDestroyedAfterItsImageIsGone(t *testing.T) {
	w := newWorld(t)
	w.SetOutcome(func(string) simnode.Outcome { return simnode.Outcome{Step: "install", Cause: "no mirror"} })
	w.run(
		resource.TestStep{Config: w.config("", ""), ExpectError: says(`failed at boot step "install": no mirror`, "apply again")},
		resource.TestStep{PreConfig: func() { w.RemoveImage(w.Servers()[0].ImageID) }, Config: w.config("", ""), Destroy: true},
	)
}

func TestTaintedClusterIsRebuilt(t *testing.T) {
	w := newWorld(t)
	w.SetOutcome(func(string) simnode.Outcome { return simnode.Outcome{Step: "install", Cause: "no mirror"} })
	rebuilt := before(plancheck.ResourceActionDestroyBeforeCreate)
	w.run(
		resource.TestStep{Config: w.config("", ""), ExpectError: says("no mirror")},
		resource.TestStep{PreConfig: func() { w.SetOutcome(nil) }, Config: w.config("", ""), ConfigPlanChecks: rebuilt},
		resource.TestStep{Taint: []string{prod}, Config: w.config("", ""), ConfigPlanChecks: rebuilt},
	)
}

func TestFailedUpdateIsPlannedAgain(t *testing.T) {
	w := newWorld(t)
	grown := w.config("", "node_count = 2")
	w.run(
		resource.TestStep{Config: w.config("", "")},
		resource.TestStep{PreConfig: func() { w.FailServers(func(string) bool { return true }, "No valid host") }, Config: grown, ExpectError: says("No valid host")},
		resource.TestStep{
			PreConfig:        func() { w.FailServers(nil, "") },
			Config:           grown,
			ConfigPlanChecks: before(plancheck.ResourceActionUpdate, planned("changes", texts("replace worker prod-worker-1: its server is in ERROR"))),
		},
	)
}

func TestCreateTimeout(t *testing.T) {
	w := newWorld(t)
	w.SetOutcome(func(string) simnode.Outcome { return simnode.Outcome{Step: "install"} })
	w.run(resource.TestStep{Config: w.config("", `timeouts { create = "2s" }`), ExpectError: says("create timeout of 2s ran out; timeouts.create raises it")})
}

func TestFaultsAreShownAtTheirLines(t *testing.T) {
	w := newWorld(t)
	fault := func(template, cluster string, phrases ...string) resource.TestStep {
		return resource.TestStep{Config: w.config(template, cluster), PlanOnly: true, ExpectError: says(phrases...)}
	}
	w.run(
		fault("", "master_count = 2", "master_count = 2", "Choose 1, 3 or 5"),
		fault("", "node_count = 1e9", "node_count = 1e9", "0 to 5000"),
		fault("", `node_groups = { big = { flavor = "huge" } }`, `flavor = "huge"`, `no flavor named "huge"`),
		fault("", `node_groups = { big = { flavour = "m1.large" } }`, "node_groups.big.flavour", "Choose from: alternative_flavors, availability_zones, docker_volume_size, files, flavor"),
		fault("", `node_groups = { big = { labels = { tier = "a" } } }`, "node_groups.big.labels.tier", "go in node_labels"),
		fault("", `node_taints = ["gpu"]`, `node_taints = ["gpu"]`, "key=value:NoSchedule"),
		fault("", `nodes_to_remove = ["worker-1"]`, "cannot be a node of this cluster", "prod-worker-0"),
		fault("", `rollout = { max_surge = 0, max_unavailable = 0 }`, "no node could be replaced"),
		fault("", `key_storage = "none"`, "keys_wo"),
		fault("", `node_groups = { big = { node_count = "many" } }`, "node_groups.big.node_count", "whole number"),
		fault("", `region = "Nowhere"`, "Cannot sign in", "Nowhere"),
		fault("", `cluster_template_id = bay_cluster_template.k8s.id`, "template = bay_cluster_template"),
		fault("", `discovery_url = "https://discovery.example"`, "discovery_url = ", "no discovery service"),
		fault("tls_disabled = true", "", "tls_disabled = true", "TLS only"),
		fault(`network_driver = "docker"`, "", `network_driver = "docker"`, "only under swarm", "Choose from: flannel"),
		fault(`files = [{ path = "etc/x", content = "" }]`, "", `path = "etc/x"`, "absolute"),
	)
}
