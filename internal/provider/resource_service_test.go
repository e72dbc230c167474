package provider_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/compare"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const (
	webService = "bay_service.web"

	referenceHCL = `
		name      = "web"
		ports     = [{ name = "a", port = 8888, target_port = 8000 }, { name = "b", port = 9999, target_port = 9000 }]
		endpoints = ["10.0.0.101", "10.0.0.102"]
	`
	referenceManifest = `manifest = <<-YAML
		{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: a, port: 8888, targetPort: x}, {name: b, port: 9999}]}},
		{apiVersion: v1, kind: Endpoints, metadata: {name: web}, subsets: [
		{addresses: [{ip: 10.0.0.101}, {ip: 10.0.0.102}], ports: [{name: a, port: 8000}, {name: b, port: 9000}]}]}]}
		YAML
	`
	exposed = "external_network_id = \"public\"\n"
)

var swapEndpoints = strings.NewReplacer("10.0.0.101", "10.0.0.102", "10.0.0.102", "10.0.0.101")

// serviceWorld is a world with the routed subnet "private".
type serviceWorld struct {
	world
	hand *simtest.Hand
}

func newServiceWorld(t *testing.T) serviceWorld {
	w := serviceWorld{world: newWorld(t)}
	w.hand = simtest.ByHand(t, w.Cloud)
	w.hand.Subnet("private", "10.0.0.0/24", true)
	return w
}

// run expects the cloud to be left as it is now.
func (w serviceWorld) run(steps ...resource.TestStep) {
	w.t.Helper()
	w.runLeaving(w.Objects(), steps...)
}

func (w serviceWorld) web(arguments string) string {
	if !strings.Contains(arguments, "subnet_id") {
		arguments += "\nsubnet_id = \"private\""
	}
	return w.provider() + fmt.Sprintf("\nresource \"bay_service\" \"web\" {\n%s\n}\n", arguments)
}

// readOnly makes a step fail if it writes to the cloud.
func (w serviceWorld) readOnly(step resource.TestStep) resource.TestStep {
	var from int
	step.PreConfig = func() { from = len(w.Calls()) }
	step.Check = func(*terraform.State) error {
		if i := slices.IndexFunc(w.Calls()[from:], isWrite); i >= 0 {
			return fmt.Errorf("the step wrote: %v", w.Calls()[from+i])
		}
		return nil
	}
	return step
}

func isWrite(c simcloud.Call) bool {
	return c.Method != http.MethodGet && c.Service != "identity" && !strings.Contains(c.Body, "os-getConsoleOutput")
}

func webIs(attribute string, want knownvalue.Check) statecheck.StateCheck {
	return statecheck.ExpectKnownValue(webService, tfjsonpath.New(attribute), want)
}

// webPlans expects an action, with those attributes known and not null.
func webPlans(action plancheck.ResourceActionType, known ...string) resource.ConfigPlanChecks {
	checks := []plancheck.PlanCheck{plancheck.ExpectResourceAction(webService, action)}
	for _, attribute := range known {
		checks = append(checks, plancheck.ExpectKnownValue(webService, tfjsonpath.New(attribute), knownvalue.NotNull()))
	}
	return resource.ConfigPlanChecks{PreApply: checks}
}

// webChanges expects an update with those changes, during which the addresses stay known.
func webChanges(changes ...string) resource.ConfigPlanChecks {
	checks := webPlans(plancheck.ResourceActionUpdate, "vip_address", "floating_ip")
	checks.PreApply = append(checks.PreApply, plancheck.ExpectKnownValue(webService, tfjsonpath.New("changes"), texts(changes...)))
	return checks
}

// keeping makes the steps fail unless the attributes are the same after each.
func keeping(attributes []string, steps ...resource.TestStep) []resource.TestStep {
	for _, attribute := range attributes {
		same := statecheck.CompareValue(compare.ValuesSame())
		for i := range steps {
			steps[i].ConfigStateChecks = append(steps[i].ConfigStateChecks, same.AddStateValue(webService, tfjsonpath.New(attribute)))
		}
	}
	return steps
}

func TestServiceIsTheSameHoweverItIsWritten(t *testing.T) {
	w := newServiceWorld(t)
	unchecked := knownvalue.StringExact("NO_MONITOR")
	nothing := webPlans(plancheck.ResourceActionNoop)
	w.run(keeping([]string{"id", "loadbalancer_id", "vip_address", "status_tree"},
		resource.TestStep{Config: w.web(referenceHCL), ConfigStateChecks: []statecheck.StateCheck{
			webIs("floating_ip", knownvalue.Null()),
			webIs("operating_status", knownvalue.StringExact("ONLINE")),
			statecheck.ExpectKnownValue(webService, tfjsonpath.New("status_tree").AtMapKey("9999/TCP").AtMapKey("members"),
				knownvalue.MapExact(map[string]knownvalue.Check{"10.0.0.101:9000": unchecked, "10.0.0.102:9000": unchecked})),
		}},
		resource.TestStep{Config: w.web(swapEndpoints.Replace(referenceHCL)), ConfigPlanChecks: nothing},
		w.readOnly(resource.TestStep{Config: w.web(referenceManifest), ConfigPlanChecks: webPlans(plancheck.ResourceActionUpdate, "status_tree")}),
		resource.TestStep{Config: w.web(swapEndpoints.Replace(referenceManifest)), ConfigPlanChecks: nothing},
	)...)
}

func TestServiceDriftIsRepairedAtTheSameAddresses(t *testing.T) {
	w := newServiceWorld(t)
	config := w.web(referenceHCL + exposed + `health_check = { type = "TCP" }`)
	drift := func(do func(), changes ...string) resource.TestStep {
		return resource.TestStep{PreConfig: do, Config: config, ConfigPlanChecks: webChanges(changes...)}
	}
	parts := drift(func() {
		members := w.hand.Part("pool", "web-8888") + "/members"
		w.hand.Delete(members + "/" + w.hand.List(members)[0]["id"].(string))
		w.hand.Delete(members + "/" + w.hand.List(members)[0]["id"].(string))
		w.hand.Delete(w.hand.Part("healthmonitor", "web-9999"))
		w.hand.Delete(w.hand.Part("listener", "web-9999"))
	}, "set the members of pool web-8888: add 10.0.0.101:8000, 10.0.0.102:8000", "create the TCP monitor of pool web-9999", "create listener web-9999: TCP 9999, for anyone")
	w.run(keeping([]string{"id", "vip_address", "floating_ip"},
		resource.TestStep{Config: config},
		parts, parts,
		resource.TestStep{
			PreConfig: func() { w.BreakBalancer(w.hand.ID("loadbalancer", "web")) },
			Config:    config, ConfigPlanChecks: webPlans(plancheck.ResourceActionUpdate, "vip_address", "floating_ip"),
		},
	)...)
}

func TestServiceWithALentFloatingIPOnOVN(t *testing.T) {
	w := newServiceWorld(t)
	address, onOVN := w.hand.FloatingIP(), referenceHCL+"loadbalancer_provider = \"ovn\"\n"
	existing := resource.TestStep{
		Config:            w.web(onOVN + fmt.Sprintf("floating_ip = %q", address)),
		ConfigStateChecks: []statecheck.StateCheck{webIs("floating_ip", knownvalue.StringExact(address))},
	}
	tainted := existing
	tainted.Taint, tainted.ConfigPlanChecks = []string{webService}, webPlans(plancheck.ResourceActionDestroyBeforeCreate)
	w.run(
		resource.TestStep{Config: w.web(onOVN + `source_ranges = ["192.0.2.0/24"]`), PlanOnly: true, ExpectError: says("source_ranges = ", "no allow-lists")},
		existing, tainted,
		resource.TestStep{Config: w.web(onOVN), ConfigStateChecks: []statecheck.StateCheck{webIs("floating_ip", knownvalue.Null())}},
	)
}

func TestServiceMovesToIPv6AndBecomesHeadless(t *testing.T) {
	w := newServiceWorld(t)
	w.hand.Subnet("six", "fd00::/64", false)
	six := "name = \"web\"\nports = [{ port = 80 }]\nendpoints = [\"FD00::0101\"]\nsubnet_id = \"six\"\n"
	w.run(
		resource.TestStep{Config: w.web(referenceHCL)},
		resource.TestStep{Config: w.web(six + `vip_address = "fd00:0::AA"`), ConfigPlanChecks: webPlans(plancheck.ResourceActionDestroyBeforeCreate)},
		resource.TestStep{Config: w.web(six + "headless = true"), ConfigStateChecks: []statecheck.StateCheck{
			webIs("loadbalancer_id", knownvalue.Null()), webIs("vip_address", knownvalue.Null()), webIs("endpoint_addresses", texts("fd00::101")),
		}},
	)
}

func TestServiceFollowsAClustersNodes(t *testing.T) {
	w := serviceWorld{world: newWorld(t)}
	config := func(nodes int) string {
		return w.config("floating_ip_enabled = false", fmt.Sprint("node_count = ", nodes)) + `
			resource "bay_service" "web" {
				name                = "web"
				subnet_id           = bay_cluster.prod.subnet_id
				ports               = [{ name = "http", port = 80, target_port = 30080 }]
				endpoints           = bay_cluster.prod.node_private_addresses
				health_check        = { type = "TCP" }
				external_network_id = "public"
			}`
	}
	w.run(
		resource.TestStep{Config: config(1)},
		resource.TestStep{
			Config: config(2), ConfigPlanChecks: webPlans(plancheck.ResourceActionUpdate, "loadbalancer_id", "vip_address", "floating_ip"),
			ConfigStateChecks: []statecheck.StateCheck{webIs("endpoint_addresses", knownvalue.ListSizeExact(2)), webIs("operating_status", knownvalue.StringExact("ONLINE"))},
		},
	)
}

func TestServiceWithUnknownArgumentsThatTurnOutTheSame(t *testing.T) {
	w := newServiceWorld(t)
	config := func(generation int, manifest, subnet string) string {
		return w.web(manifest+fmt.Sprintf("subnet_id = %q\n", subnet)+"source_ranges = [terraform_data.late.output]") +
			fmt.Sprintf("resource \"terraform_data\" \"late\" {\ninput = \"192.0.2.0/24\"\ntriggers_replace = %d\n}", generation)
	}
	w.run(
		resource.TestStep{Config: config(1, referenceManifest, "private")},
		w.readOnly(resource.TestStep{Config: config(2, swapEndpoints.Replace(referenceManifest), w.hand.ID("subnet", "private"))}),
	)
}

func TestUnknownEndpointsDoNotBringBackWhatOverrulesAManifest(t *testing.T) {
	w := newServiceWorld(t)
	w.run(resource.TestStep{
		Config: w.web(`
		manifest = yamlencode({ apiVersion = "v1", kind = "Service", metadata = { name = "web" }, spec = {
			type = "LoadBalancer", externalTrafficPolicy = "Local", healthCheckNodePort = 30001
			loadBalancerSourceRanges = ["192.0.2.0/24"], ports = [{ port = 80, nodePort = 30080 }]
		} })
		loadbalancer_provider = "ovn"
		health_check          = { type = "TCP" }
		source_ranges         = ["0.0.0.0/0"]
		endpoints             = terraform_data.late.output
	`+exposed) + `resource "terraform_data" "late" { input = ["10.0.0.101"] }`,
		ConfigStateChecks: []statecheck.StateCheck{webIs("endpoint_addresses", knownvalue.ListSizeExact(1))},
	})
}

func TestServiceImportPlansNothing(t *testing.T) {
	w := newServiceWorld(t)
	config := w.web(referenceHCL + exposed + `health_check = { type = "TCP", interval = 5 }` + "\nclient_idle_timeout = \"10m\"")
	w.run(
		resource.TestStep{Config: config},
		resource.TestStep{Config: config, ResourceName: webService, ImportState: true, ImportStateKind: resource.ImportBlockWithID, ImportStateId: "web"},
		resource.TestStep{Config: config, ResourceName: webService, ImportState: true, ImportStateId: "shop", ExpectError: says(`"shop"`)},
	)
}

func TestServiceAfterAFailedCreateAndAFailedUpdate(t *testing.T) {
	w := newServiceWorld(t)
	w.FailBalancers(true)
	fewer := w.web(exposed + strings.Replace(referenceHCL, `"10.0.0.101", `, "", 1))
	writes := 0
	// The last write takes effect, so only the state is behind.
	second := simcloud.Fault{LoseReply: true, Status: http.StatusForbidden, Times: 1, Match: func(c simcloud.Call) bool {
		if isWrite(c) {
			writes++
		}
		return writes == 2
	}}
	w.run(
		resource.TestStep{Config: w.web(exposed + referenceHCL), ExpectError: says("went to ERROR", "apply again")},
		resource.TestStep{PreConfig: func() { w.FailBalancers(false) }, Config: w.web(exposed + referenceHCL)},
		resource.TestStep{PreConfig: func() { w.Inject(second) }, Config: fewer, ExpectError: says("Setting the members of pool web-9999", "403")},
		w.readOnly(resource.TestStep{Config: fewer, ConfigStateChecks: []statecheck.StateCheck{webIs("endpoints", knownvalue.SetSizeExact(1))}}),
	)
}

func TestServiceFaultsAreShownAtTheirLines(t *testing.T) {
	w := newServiceWorld(t)
	fault := func(arguments string, want *regexp.Regexp) resource.TestStep {
		return resource.TestStep{Config: w.web(arguments), PlanOnly: true, ExpectError: want}
	}
	w.run(
		fault(`name = "web"`, says("has no ports", "has no endpoints")),
		fault(referenceHCL+`source_ranges = [""]`, says(`source_ranges = [""]`, "empty or null")),
		fault(referenceHCL+`flavor = "huge"`, says(`flavor = "huge"`, "Choose from: ha")),
		fault(referenceHCL+exposed+"headless = true", says("external_network_id = ", "no load balancer")),
		fault(strings.Replace(referenceManifest, "port: 9999", "port: 99999", 1), says("manifest = ", "spec.ports[1].port", "99999 is not a port")),
	)
}
