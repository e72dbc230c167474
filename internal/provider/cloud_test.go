package provider_test

import (
	"net/http"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

var meagre = simcloud.Config{NovaMinor: 51, NoExtensions: []string{"allowed-address-pairs", "router"}, Forbidden: []string{"load-balancer", "key-manager"}}

func TestThePlanReportsAllThatTheCloudLacksAtOnce(t *testing.T) {
	s := shellWith(t, meagre)
	s.write("main.tf", s.config(`labels = { flannel_backend = "host-gw", boot_volume_size = 10, boot_volume_type = "fast" }`, `key_storage = "barbican"`))
	out := s.refuses("plan", "Error")
	for _, finding := range [][]string{
		{"microversion 2.52", "Queens"},
		{"microversion 2.67", "remove boot_volume_type"},
		{"extension router", "fixed_network"},
		{"extension allowed-address-pairs", "vxlan"},
		{"Octavia refuses", "load-balancer_member"},
		{"Barbican refuses", "creator"},
	} {
		s.said(out, finding...)
	}
}

func TestThePlanOfAServiceNamesWhatOctaviaIsTooOldFor(t *testing.T) {
	s := shellWith(t, simcloud.Config{OctaviaMinor: 11})
	s.hand().Subnet("private", "10.0.0.0/24", true)
	s.write("main.tf", s.provider()+`
		resource "bay_service" "web" {
			name           = "web"
			subnet_id      = "private"
			endpoints      = ["10.0.0.5"]
			ports          = [{ port = 80 }, { port = 81, protocol = "SCTP" }]
			source_ranges  = ["192.0.2.0/24"]
			proxy_protocol = "v2"
			flavor         = "absent"
		}`)
	out := s.refuses("plan", "Octavia is too old")
	s.said(out, "absent")
	for _, version := range []string{"2.12", "2.22", "2.23"} {
		s.said(out, "lacks version "+version)
	}
}

func TestThePlanOfANewServiceWarnsOfAMissingRouterAndATakenAddress(t *testing.T) {
	s := shellWith(t, simcloud.Config{})
	subnet := s.hand().Subnet("island", "10.0.0.0/24", false)
	s.hand().Create(simtest.Neutron+"ports", simtest.Fields{"network_id": subnet["network_id"], "fixed_ips": []simtest.Fields{{"ip_address": "10.0.0.9"}}})
	s.write("main.tf", s.provider()+`
		resource "bay_service" "web" {
			name                = "web"
			subnet_id           = "island"
			endpoints           = ["10.0.0.5"]
			ports               = [{ port = 80 }]
			vip_address         = "10.0.0.9"
			external_network_id = "public"
		}`)
	s.said(s.succeeds("plan"), "may not get its address", "has the address 10.0.0.9", "no router joins subnet")
}

func TestThePlanOfAClusterNamesAnOctaviaWithoutAllowLists(t *testing.T) {
	s := shellWith(t, simcloud.Config{OctaviaMinor: 11})
	s.write("main.tf", s.config(`labels = { master_lb_allowed_cidrs = "192.0.2.0/24" }`, ""))
	s.said(s.refuses("plan", "Octavia is too old"), "version 2.12", "remove master_lb_allowed_cidrs")
}

func TestAModuleSeesTheSameFindings(t *testing.T) {
	const lacks = `[for name, feature in data.bay_cloud.this.features : name if !feature.available]`
	t.Run("on a whole cloud", func(t *testing.T) {
		s := shellWith(t, simcloud.Config{OctaviaProviders: []string{"ovn", "amphora"}, Swift: true})
		subnet := s.hand().Subnet("private", "10.0.0.0/24", false)
		s.hand().Edit(simtest.Neutron+"subnets/"+subnet["id"].(string), simtest.Fields{"dns_nameservers": []string{"192.0.2.53"}})
		s.write("main.tf", s.provider())
		got := s.value(`data "bay_cloud" "this" { subnet_id = "private" }`,
			`[`+lacks+`, data.bay_cloud.this.load_balancer_providers, data.bay_cloud.this.dns_servers, length(data.bay_cloud.this.external_networks)]`)
		s.equal("lacks, providers, name servers and external networks", got, `[["subnet_route"],["amphora","ovn"],["192.0.2.53"],1]`)
	})
	t.Run("while Barbican and Octavia fail", func(t *testing.T) {
		s := shellWith(t, simcloud.Config{Swift: true})
		s.Inject(simcloud.Fault{Status: http.StatusInternalServerError, Match: func(call simcloud.Call) bool {
			return call.Service == "key-manager" || call.Service == "load-balancer"
		}})
		s.write("main.tf", s.provider())
		s.equal("lacks", s.value(`data "bay_cloud" "this" {}`, lacks), `[]`)
	})
	t.Run("on a meagre one", func(t *testing.T) {
		s := shellWith(t, meagre)
		s.write("main.tf", s.provider())
		s.equal("lacks", s.value(`data "bay_cloud" "this" {}`, lacks),
			`["address_pairs","key_manager","load_balancer_allow_lists","load_balancer_dual_stack","load_balancer_proxy_v2","load_balancer_proxying","load_balancer_redirects","load_balancer_sctp","load_balancer_zones",`+
				`"load_balancers","object_storage","routers","server_tags","volume_types"]`)
	})
}
