package examples

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// kubernetes/ needs a real cluster, and is applied by the acceptance tests.

var template = values{"name": "k8s", "coe": "kubernetes", "image": "node", "master_flavor": "m1.medium"}

// live applies an example, and after the check destroys it.
func (d desk) live(example string, variables values, check func()) {
	d.Helper()
	before := d.cloud.Objects()
	variables["api_proxy_url"] = d.cloud.ProxyURL()
	d.check(d.CopyExample(example))
	d.check(d.SetVariables(variables))
	d.checkValid()
	d.terraform("apply", "-auto-approve")
	d.terraform("plan", "-detailed-exitcode")
	d.equal("health_status", d.terraform("output", "-raw", "health_status"), "HEALTHY")
	check()
	d.terraform("destroy", "-auto-approve")
	d.equal("what is left", d.cloud.Objects(), before)
}

func (d desk) equal(what string, got, want any) {
	d.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		d.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestSmallestCluster(t *testing.T) {
	d := newDesk(t)
	d.live("cluster", values{"image": "node"}, func() { d.equal("servers", len(d.cloud.Servers()), 3) })
}

func TestProductionModule(t *testing.T) {
	d := newDesk(t)
	variables := values{
		"name": "prod", "template": template, "zones": []string{"nova", "zone-b"}, "api_allowed_cidrs": []string{"192.0.2.0/24"},
		"external_network": "public", "node_groups": values{"big": values{"flavor": "m1.large"}}, "key_storage": "barbican",
	}
	d.live("production", variables, func() {
		var nodes []struct{ Group string }
		d.check(json.Unmarshal([]byte(d.terraform("output", "-json", "nodes")), &nodes))
		groups, census := map[string]int{}, simtest.Census(d.cloud)
		for _, node := range nodes {
			groups[node.Group]++
		}
		d.equal("groups", groups, map[string]int{"master": 3, "worker": 3, "big": 1})
		d.equal("load balancers and floating IPs", []int{census["loadbalancer"], census["floatingip"]}, []int{2, 2})
		var zones []string
		for _, server := range d.cloud.Servers() {
			zones = append(zones, server.Zone)
		}
		d.equal("zones", slices.Compact(slices.Sorted(slices.Values(zones))), []string{"nova", "zone-b"})

		if d.Command(t.Context(), "destroy", "-auto-approve").Run() == nil {
			t.Fatal("the protected cluster was destroyed")
		}
		d.equal("objects after the refused destroy", simtest.Census(d.cloud), census)
		d.terraform("apply", "-auto-approve", "-var", "deletion_protection=false")
	})
}

func TestExistingNetwork(t *testing.T) {
	d := newDesk(t)
	hand := simtest.ByHand(t, d.cloud.Cloud)
	subnet, address := hand.Subnet("office", "10.7.0.0/24", true), hand.FloatingIP()
	d.live("existing-network", values{"name": "guest", "template": template, "subnet": "office", "api_floating_ip": address}, func() {
		d.equal("subnet_id", d.terraform("output", "-raw", "subnet_id"), subnet["id"])
		d.equal("api_address", d.terraform("output", "-raw", "api_address"), "https://"+address+":6443")
	})
}
