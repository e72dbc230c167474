package provider_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func (s shell) web(arguments string) string {
	return serviceWorld{world: s.world}.web(arguments)
}

// attribute returns one of the service's, as Terraform prints it.
func (s shell) attribute(name string) string {
	_, rest, _ := strings.Cut(strings.Join(strings.Fields(s.succeeds("state", "show", webService)), " "), " "+name+` = "`)
	value, _, _ := strings.Cut(rest, `"`)
	if value == "" {
		s.t.Fatalf("the service has no %s", name)
	}
	return value
}

func TestServiceKeepsItsPublicAddress(t *testing.T) {
	s := newShell(t)
	s.hand().Subnet("private", "10.0.0.0/24", true)
	s.hand().Subnet("other", "10.1.0.0/24", true)
	s.hand().Subnet("island", "10.2.0.0/24", false)
	on := func(generation int, subnet string) string {
		return s.web(referenceHCL+exposed+"subnet_id = "+lateValue) + late(generation, `"`+subnet+`"`)
	}
	s.apply(on(1, "private"))
	address, built := s.attribute("floating_ip"), s.things()
	s.apply(on(2, "private"))
	s.equal("the cloud, after the subnet turned out the same", s.things(), built)

	s.write("main.tf", on(3, "island"))
	s.refuses("apply -auto-approve", "needs a new plan", "replace load balancer web")
	s.refuses("plan", "cannot be rebuilt", "No router joins")
	for vip, why := range map[string]string{"10.0.0.255": "broadcast", "10.0.0.0": "first address", "10.0.0.101": "an endpoint", "10.0.0.1": "has the address"} {
		s.write("main.tf", s.web(referenceHCL+exposed+`vip_address = "`+vip+`"`))
		s.refuses("plan", why)
	}

	s.said(s.apply(s.web(referenceHCL+exposed+`subnet_id = "other"`)), "the service is down until the new one is up", "keeps its floating IP")
	s.equal("the addresses", []any{s.attribute("floating_ip"), strings.HasPrefix(s.attribute("vip_address"), "10.1.0.")}, []any{address, true})
	s.SetQuota("floatingip", 1)
	s.succeeds("apply", "-auto-approve", "-replace", webService)
	s.equal("the address after a replacement", s.attribute("floating_ip"), address)
	s.succeeds("plan", "-detailed-exitcode")
	s.succeeds("destroy", "-auto-approve")
	s.equal("floating IPs", simtest.Census(s.World)["floatingip"], 0)
}

func TestServiceIsNotReplacedUnderANameThatIsNotKnown(t *testing.T) {
	s := newShell(t)
	s.hand().Subnet("private", "10.0.0.0/24", true)
	known := s.web(referenceHCL + exposed)
	s.apply(known)
	address, unknown := s.attribute("floating_ip"), strings.Replace(known, `= "web"`, "= "+lateValue, 1)+late(1, `"shop"`)
	s.write("main.tf", unknown)
	s.refuses("plan -replace="+webService, "could lose its floating IP", `name = "web"`)
	s.succeeds("taint", webService)
	s.refuses("plan", "could lose its floating IP")
	s.apply(known)
	s.apply(strings.Replace(known, `= "web"`, `= "shop"`, 1))
	s.equal("the address", s.attribute("floating_ip"), address)
}

func TestServiceKeepsItsAddressWhenItsClusterIsReplaced(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "") + serviceOnProd)
	address := s.attribute("floating_ip")
	s.said(s.succeeds("apply", "-auto-approve", "-replace", prod), "Service web goes with its cluster")
	s.equal("the address", s.attribute("floating_ip"), address)
	s.succeeds("plan", "-detailed-exitcode")
}

func TestServiceSendsNothingToAServerThatGoes(t *testing.T) {
	s := newShell(t)
	s.apply(s.config("", "node_count = 3") + serviceOnProd)
	address := s.attribute("floating_ip")
	var deleted, served atomic.Int32
	s.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool {
		if id, isServer := strings.CutPrefix(c.Path, "/v2.1/servers/"); c.Method == http.MethodDelete && isServer && !strings.Contains(id, "/") {
			if deleted.Add(1); slices.Contains(s.Behind(address), id) {
				served.Add(1)
			}
		}
		return false
	}})
	s.failBoots("worker-t0", failsToJoin)
	s.write("main.tf", s.config("", "node_count = 2\nflavor = \"m1.large\"")+serviceOnProd)
	s.applyFails("no way in")
	s.equal("whether the worker that is to go is there", s.servers("worker")["prod-worker-2"] != "", true)

	s.SetOutcome(nil)
	s.succeeds("apply", "-auto-approve")
	s.equal("servers deleted, and of those with traffic", []int32{deleted.Load(), served.Load()}, []int32{5, 0})
	for name, id := range s.servers("worker") {
		s.equal("whether "+name+" has traffic", slices.Contains(s.Behind(address), id), true)
	}
	s.succeeds("plan", "-detailed-exitcode")
}

func TestServiceWarnsOfWhatItLeavesOrLacks(t *testing.T) {
	s := newShell(t)
	hand := s.hand()
	hand.Subnet("private", "10.0.0.0/24", true)
	s.apply(s.web(referenceHCL + exposed))
	s.said(s.plan(s.web("name = \"web\"\nports = [{ port = 80 }]\nendpoints = []\n"+exposed)), "Service web has no endpoints")
	address := s.attribute("floating_ip")
	hand.Edit(simtest.Neutron+"floatingips/"+hand.ID("floatingip", address), simtest.Fields{"port_id": nil, "description": "mine"})
	s.said(s.succeeds("destroy", "-auto-approve"), "Floating IP "+address+" is left")
}

func TestOfTwoLoadBalancersTheOneInUseStays(t *testing.T) {
	s := newShell(t)
	hand := s.hand()
	subnet := hand.Subnet("private", "10.0.0.0/24", true)
	spare := hand.Create(simtest.Octavia+"loadbalancers", simtest.Fields{"name": "spare", "vip_subnet_id": subnet["id"]})["id"].(string)
	s.apply(s.web(referenceHCL + exposed))
	used := s.attribute("loadbalancer_id")
	for _, lb := range hand.List(simtest.Octavia + "loadbalancers") {
		if lb["id"] == used {
			hand.Edit(simtest.Octavia+"loadbalancers/"+spare, simtest.Fields{"description": lb["description"], "tags": lb["tags"]})
		}
	}
	s.said(s.succeeds("apply", "-auto-approve"), "delete load balancer "+spare)
	s.equal("the load balancer", s.attribute("loadbalancer_id"), used)
}

func TestManifestsWorkAsTheyAreShipped(t *testing.T) {
	s := newShell(t)
	s.hand().Subnet("private", "10.0.0.0/24", true)
	const chart = `
apiVersion: v1
kind: Service
metadata: {name: admission}
spec: {ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {%s}}
spec: {type: LoadBalancer, ports: [{name: http, port: 80, targetPort: http}, {name: https, port: 443, targetPort: https}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: web}
subsets: [{addresses: [{ip: 10.100.1.3, targetRef: {kind: Pod}}], ports: [{name: http, port: 8080}, {name: https, port: 8443}]}]
`
	s.write("chart.yaml", fmt.Sprintf(chart, ""))
	const manifest, nodes = "manifest = file(\"chart.yaml\")\n", "endpoints = [\"10.0.0.101\"]\n"
	s.write("main.tf", s.web(manifest))
	s.refuses("plan", "10.100.1.3 is a pod", "Set endpoints")
	s.said(s.plan(s.web(manifest+nodes+`manifest_service = "admission"`)), "TCP 443 to 10.0.0.101:8443")
	s.write("main.tf", s.web(manifest+nodes+"node_ports = { htp = 30080 }"))
	s.refuses("plan", `"htp"`)

	const ports = "node_ports = { http = 30080, 443 = 30443 }\n"
	config := s.web(manifest + nodes + ports)
	s.said(s.apply(config), "TCP 80 to 10.0.0.101:30080", "TCP 443 to 10.0.0.101:30443")
	s.write("shop.yaml", fmt.Sprintf(chart, "loadbalancer.openstack.org/load-balancer-id: "+s.attribute("loadbalancer_id")))
	s.write("main.tf", config+"resource \"bay_service\" \"shop\" {\nname = \"shop\"\nsubnet_id = \"private\"\nmanifest = file(\"shop.yaml\")\n"+nodes+ports+"}")
	s.refuses("plan", "names the load balancer of service web")
}

func TestServiceMovesOffAClusterThatIsDestroyedAndKeepsItsAddress(t *testing.T) {
	s := newShell(t)
	green := `resource "bay_cluster" "green" {
		name     = "green"
		template = bay_cluster_template.k8s.spec
	}
	`
	s.apply(s.config("", "") + green + serviceOnProd)
	address := s.attribute("floating_ip")
	template, _, _ := strings.Cut(s.config("", ""), `resource "bay_cluster" "prod"`)
	s.apply(template + green + strings.NewReplacer("cluster.prod", "cluster.green", `name      = "web"`, `name = "green-web"`).Replace(serviceOnProd))
	s.equal("the address, and the old cluster's servers", []any{s.attribute("floating_ip"), len(s.servers("prod"))}, []any{address, 0})
}
