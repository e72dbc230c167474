package provider_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// openToAll lists the ingress rules that admit any address.
func (s shell) openToAll() (rules []string) {
	for _, rule := range s.hand().List(simtest.Neutron + "security-group-rules") {
		if from := rule["remote_ip_prefix"]; rule["direction"] == "ingress" && rule["remote_group_id"] == nil && (from == nil || from == "0.0.0.0/0") {
			rules = append(rules, fmt.Sprint(rule["protocol"], " ", rule["port_range_min"]))
		}
	}
	slices.Sort(rules)
	return rules
}

func TestOnlyTheAPIIsPublicByDefault(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", ""))
	s.equal("floating IPs, and rules for everyone", []any{simtest.Census(s.World)["floatingip"], s.openToAll()}, []any{1, []string(nil)})
	s.apply(s.config("", `floating_ip_enabled = true
		labels = { nodeport_allowed_cidrs = "0.0.0.0/0" }`))
	s.equal("floating IPs, and rules for everyone", []any{simtest.Census(s.World)["floatingip"], s.openToAll()}, []any{3, []string{"tcp 30000", "udp 30000"}})
}

func TestEmptyAllowListAdmitsNobody(t *testing.T) {
	s := newShell(t)
	s.apply(s.config(`labels = { master_lb_allowed_cidrs = "0.0.0.0/0" }`, `labels = { master_lb_allowed_cidrs = join(",", []) }`))
	s.equal("whom the API admits", s.hand().List(simtest.Octavia + "listeners")[0]["allowed_cidrs"], []any{"10.0.0.0/24"})
}

func TestNamedCloudOutranksTheShell(t *testing.T) {
	s := newShell(t)
	o := simtest.Options(s.Env())
	s.write("clouds.yaml", fmt.Sprintf("clouds: {mine: {auth: {auth_url: %q, username: %q, password: %q, project_name: %q, domain_name: %q}}}",
		o.AuthURL, o.UserName, o.Password, o.ProjectName, o.UserDomainName))
	s.Set(s.AddUser("eve", "other"))
	s.Set(map[string]string{"OS_CLIENT_CONFIG_FILE": filepath.Join(s.Dir, "clouds.yaml"), "OS_REGION_NAME": "RegionOne"})
	config := func(arguments string) string {
		return strings.Replace(s.config("", ""), s.provider(), "provider \"bay\" {\n"+arguments+"\n}", 1)
	}
	s.apply(config(`cloud = "mine"`))
	s.equal("the servers in the named project", len(s.hand().List(simtest.Nova+"servers")), 2)
	s.said(s.plan(config(fmt.Sprintf("cloud = \"mine\"\ndomain_name = %q", o.UserDomainName))), "No changes")
}

func TestMisspeltKeysAreErrorsThatNameTheNearest(t *testing.T) {
	s := newShell(t)
	service := func(arguments string) string {
		return "resource \"bay_service\" \"web\" {\nname = \"web\"\nsubnet_id = \"private\"\nendpoints = [\"10.0.0.5\"]\n" + arguments + "\n}"
	}
	manifest := func(metadata, spec string) string {
		return service(`manifest = "{apiVersion: v1, kind: Service, metadata: {name: web, ` + metadata + `}, spec: {type: LoadBalancer, ports: [{port: 80, nodePort: 30080}], ` + spec + `}}"`)
	}
	for config, phrases := range map[string][]string{
		service(`ports = [{ port = 80, targetPort = 30080 }]`):                                                                                      {"ports.0.targetPort", "nearest is target_port"},
		service(`ports = [{ port = "http" }]`):                                                                                                      {"ports.0.port", "whole number"},
		service("ports = [{ port = 80 }]\nhealth_check = { type = \"TCP\", intervall = 1 }"):                                                        {"nearest is interval"},
		s.config(`files = [{ path = "/a", content = "", mode = "0600" }]`, ""):                                                                      {"files.0.mode", "permissions"},
		s.config(`files = [{ path = "/a" }]`, ""):                                                                                                   {"files.0 has no content"},
		s.config("", `restore = { snapshot_url = "https://a.example/db", sha256 = sha256(""), etcd_img = "etcd:3" }`):                               {"nearest is etcd_image"},
		s.config("", `rollout = { maxSurge = 3 }`):                                                                                                  {"nearest is max_surge"},
		s.config(`network_driver_spec = { driver = "flannel", label = {} }`, ""):                                                                    {"nearest is labels"},
		"resource \"bay_network_driver\" \"own\" {\ndriver = \"custom\"\ncustom = { route = true }\n}":                                              {"nearest is routed"},
		s.config("", `labels = { master_lb_allowed_cidr = "192.0.2.0/24" }`):                                                                        {"Misspelt label", `Write "master_lb_allowed_cidrs"`},
		manifest(`annotations: {service.beta.kubernetes.io/openstack-internal-loadbalancer: 'true'}`, ""):                                           {"Misspelt annotation", "openstack-internal-load-balancer"},
		manifest("", "loadBalancerSourceRanges: []"):                                                                                                {"Empty allow-list"},
		strings.Replace(s.config("", ""), "bay_cluster_template.k8s.spec", `{ coe = "kubernetes", image = "node", floating_ip_enable = false }`, 1): {"nearest is floating_ip_enabled"},
	} {
		s.write("main.tf", config)
		s.refuses("validate", phrases...)
	}
	plan := s.plan(s.config("", `labels = { backup_window = "night", cost_centre = "7" }`))
	s.said(plan, `Unknown label "backup_window"`)
	s.said(plan, `Unknown label "cost_centre"`)
}

func TestPlanPrintsNothingSensitive(t *testing.T) {
	s := newShell(t)
	config := func(secret string) string {
		return s.config(fmt.Sprintf("pre_join_commands = [sensitive(\"echo %s\")]\nfiles = [{ path = \"/a\", content = sensitive(%[1]q) }]", secret),
			fmt.Sprintf(`labels = { kubeapi_options = sensitive("--oidc-client-id=%s") }`, secret))
	}
	s.didNotSay(s.apply(config("hunter2")), "hunter")
	s.equal("the command on the node", s.Payload(s.servers("worker")["prod-worker-0"]).Secret("pre_join_commands/0"), "echo hunter2")
	s.succeeds("plan", "-detailed-exitcode")
	plan := s.plan(config("hunter3"))
	s.said(plan, "kubeapi_options changed", "pre_join_commands changed")
	s.didNotSay(plan+s.succeeds("plan", "-destroy"), "hunter")
}

func TestPlanRefusesWhatANodeOrNovaWould(t *testing.T) {
	s := newShell(t)
	noise := func(n int) string {
		data := make([]byte, n)
		rand.Read(data)
		return base64.RawURLEncoding.EncodeToString(data)
	}
	var labels strings.Builder
	for range 400 {
		fmt.Fprintf(&labels, "\"a%sa\" = \"a%sa\"\n", noise(45), noise(45))
	}
	pem := simtest.Must(pki.NewCA("a", time.Now()))(t).Public
	s.write("a.pem", pem)
	community := s.AddCommunityImage("ubuntu")
	for config, phrases := range map[string][]string{
		s.config(fmt.Sprintf(`files = [{ path = "/a", content = %q }]`, noise(12000)), "node_labels = {\n"+labels.String()+"}"): {"user-data of prod-worker-0"},
		s.config(`extra_ca_bundle = "${trimspace(file("a.pem"))}${file("a.pem")}${file("a.pem")}"`, ""):                         {"put a newline between them"},
		s.config("", `labels = { kubelet_options = "--max-pods=50 #why --v=4" }`):                                               {"makes a comment"},
		s.config("", `labels = { admission_control_list = "NodeRestriction,PodSecurityPolicy" }`):                               {"has no plugin PodSecurityPolicy"},
		strings.Replace(s.config("", ""), `"node"`, `"ubuntu"`, 1):                                                              {"community image", community},
	} {
		s.write("main.tf", config)
		s.refuses("plan", phrases...)
	}
}

func TestNodePortsThatOVNNeedsAreClosedOnlyWhenAsked(t *testing.T) {
	s := shellWith(t, simcloud.Config{OctaviaProviders: bothProviders})
	service := strings.Replace(serviceOnProd, "external_network_id", "loadbalancer_provider = \"ovn\"\nexternal_network_id", 1)
	s.apply(s.config("", `labels = { nodeport_allowed_cidrs = "0.0.0.0/0" }`) + service)
	s.said(s.apply(s.config("", "")+service), "The NodePorts admit anyone, and are left so", "web")
	s.equal("rules for everyone", s.openToAll(), []string{"tcp 30000", "udp 30000"})
	s.apply(s.config("", `labels = { nodeport_allowed_cidrs = "192.0.2.0/24" }`) + service)
	s.equal("rules for everyone", s.openToAll(), []string(nil))
}

func TestSpecKeepsItsCommandsThroughMergeAndNeverLosesThemInSilence(t *testing.T) {
	s := newShell(t)
	config := func(template string) string {
		return strings.Replace(s.config(`pre_join_commands = ["echo first"]`, ""), "bay_cluster_template.k8s.spec", template, 1)
	}
	s.write("main.tf", config(`merge(bay_cluster_template.k8s.spec, { private = null })`))
	s.refuses("plan", "has lost its field private")
	s.apply(config(`merge(bay_cluster_template.k8s.spec, { pre_join_commands = ["echo second"] })`))
	var payload string
	for _, secret := range s.Payload(s.servers("master")["prod-master-0"]).Secrets {
		payload += string(secret.Content)
	}
	s.equal("which commands a node has", []bool{strings.Contains(payload, "echo first"), strings.Contains(payload, "echo second")}, []bool{false, true})
}

func TestNoteHasNoCustomDriversTexts(t *testing.T) {
	s := newShell(t)
	s.apply(s.config(`network_driver_spec = { driver = "custom", custom = {
		manifest_url = "https://example.test/signature/cni", manifest_sha256 = "`+strings.Repeat("a", 64)+`"
		cni_config   = jsonencode({ cniVersion = "1.0.0", name = "token-of-the-cni", plugins = [{ type = "bridge" }] })
	} }`, ""))
	var notes string
	for _, call := range s.Calls() {
		if strings.Contains(call.Body, "bay_note_0") {
			notes += unfold(withWholeNote(call.Body))
		}
	}
	s.said(notes, "manifest_sha256")
	s.didNotSay(notes, "signature", "token-of-the-cni")
}

func TestSpecHidesOptionsAndManifestsAndKeepsThem(t *testing.T) {
	s := newShell(t)
	config := func(generation int, secret, template string) string {
		return strings.Replace(s.config(`network_driver_spec = bay_network_driver.own.spec
			labels = { kubeapi_options = sensitive("--oidc-client-id=${`+lateValue+`}"), kubelet_options = sensitive("--provider-id=hunter1") }`, ""),
			"bay_cluster_template.k8s.spec", template, 1) + late(generation, `sensitive("`+secret+`")`) + `
			resource "bay_network_driver" "own" {
				driver = "custom"
				custom = { manifest = sensitive(yamlencode({ apiVersion = "v1", kind = "Secret", metadata = { name = "a" }, stringData = { a = "hunter0" } })) }
			}`
	}
	const plain = "bay_cluster_template.k8s.spec"
	onMaster := func(texts ...string) (found []bool) {
		payload := s.Payload(s.servers("master")["prod-master-0"])
		all := fmt.Sprintf("%s", []any{payload.Files, payload.Secrets})
		for _, text := range texts {
			found = append(found, strings.Contains(all, text))
		}
		return found
	}
	s.write("main.tf", strings.Replace(config(1, "hunter2", plain), lateValue, `"hunter2"`, 1))
	plan := s.succeeds("plan", "-target="+prod)
	s.didNotSay(plan+s.succeeds("apply", "-auto-approve", "-target="+prod), "hunter")
	s.equal("the texts on the master", onMaster("hunter0", "hunter1", "hunter2", spec.Folded), []bool{true, true, true, false})

	built := s.servers("master")
	s.apply(config(2, "hunter2", plain))
	s.apply(config(2, "hunter2", "merge("+plain+", { labels = merge("+plain+".labels, {}) })"))
	s.equal("the master, after an unknown value and a merge", s.servers("master"), built)
	s.said(s.plan(config(2, "hunter2", "merge("+plain+", { labels = {} })")), "kubeapi_options")
	s.write("main.tf", strings.Replace(config(2, "hunter2", plain), "bay_network_driver.own.spec", "merge(bay_network_driver.own.spec, { private = null })", 1))
	s.refuses("plan", "without its field private")
	s.write("main.tf", config(2, "hunter2", "merge("+plain+", { private = null, version = 1 })"))
	s.refuses("plan", "kubelet_options comes from a spec")

	s.write("main.tf", config(2, "hunter2", plain))
	s.succeeds("destroy", "-auto-approve")
	const own = "bay_network_driver.own.spec"
	s.apply(strings.Replace(config(2, "hunter2", plain), own, "merge("+own+`, { custom = { manifest = "${`+own+`.custom.manifest}\n# hunter3" } })`, 1))
	s.equal("a manifest that was added to", onMaster("hunter0", "hunter3", spec.Folded), []bool{true, true, false})
}

func TestSpecWithoutSecretsCanBeAnOrdinaryOutput(t *testing.T) {
	s := newShell(t)
	s.apply(`resource "bay_network_driver" "own" {
		driver = "custom"
		custom = { manifest = "kind: ClusterRole\nrules: [{resources: [secrets]}]" }
	}
	resource "bay_cluster_template" "k8s" {
		name                = "k8s"
		coe                 = "kubernetes"
		image               = "node"
		network_driver_spec = bay_network_driver.own.spec
		labels              = { dns_cluster_domain = "a.example" }
	}
	output "specs" { value = [bay_network_driver.own.spec, bay_cluster_template.k8s.spec] }
	`)
	s.said(s.succeeds("output"), "ClusterRole")
}

func TestImportBringsBackATemplatesOptions(t *testing.T) {
	s := newShell(t)
	s.apply(s.config(`labels = { kubelet_options = "--max-pods=50" }`, ""))
	s.succeeds("state", "rm", prod)
	s.succeeds("import", prod, "prod")
	s.said(s.succeeds("state", "show", prod), "--max-pods=50")
	built := s.things()
	s.succeeds("apply", "-auto-approve") // Terraform records what is sensitive
	s.equal("the cloud", s.things(), built)
	s.succeeds("plan", "-detailed-exitcode")
}
