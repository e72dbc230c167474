package contract

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/providers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// provider returns the name of OVN, or of one that balances like an amphora. It skips the test on a cloud without.
func provider(t *testing.T, octavia *gophercloud.ServiceClient, ovn bool) string {
	t.Helper()
	listed := all(t, providers.List(octavia, nil), providers.ExtractProviders)
	i := slices.IndexFunc(listed, func(p providers.Provider) bool { return (p.Name == "ovn") == ovn })
	if i < 0 {
		t.Skipf("the cloud's providers are %v", listed)
	}
	return listed[i].Name
}

func TestAVIPOutsideTheSubnetMakesNothingAndOnlyOVNNamesOVN(t *testing.T) {
	c := connect(t)
	octavia, s := c.client(t, signin.LoadBalancer), c.subnet(t, "10.250.11.0/24", false)
	for _, ovn := range []bool{true, false} {
		_, err := c.createBalancer(t, octavia, loadbalancers.CreateOpts{Provider: provider(t, octavia, ovn), VipSubnetID: s.ID, VipAddress: "2001:db8::1"})
		equal(t, "whether the refusal names OVN", strings.Contains(err.Error(), "Provider 'ovn'"), ovn)
		equal(t, "ports", len(c.portsOn(t, s.NetworkID)), 0)
	}
}

func TestOVN(t *testing.T) {
	c := connect(t)
	octavia, s := c.client(t, signin.LoadBalancer), c.subnet(t, "10.250.12.0/24", false)
	target := c.port(t, ports.CreateOpts{NetworkID: s.NetworkID}).FixedIPs[0].IPAddress
	lb := must(c.createBalancer(t, octavia, loadbalancers.CreateOpts{Name: c.name, VipSubnetID: s.ID, Provider: provider(t, octavia, true)}))(t)
	b := balancer{cloud: c, octavia: octavia, id: lb.ID}
	b.applied(t, nil)
	named := func(name string) []ports.Port { return c.ports(t, ports.ListOpts{NetworkID: s.NetworkID, Name: name}) }
	equal(t, "the VIP's port", only(t, "ports", named("ovn-lb-vip-"+lb.ID)).ID, lb.VipPortID)

	pool := b.add(t, "pools", object{"loadbalancer_id": lb.ID, "protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT"})
	listener := b.add(t, "listeners", object{"loadbalancer_id": lb.ID, "protocol": "TCP", "protocol_port": 80, "default_pool_id": pool.id()})
	b.add(t, pool+"/members", object{"address": target, "protocol_port": 80, "subnet_id": s.ID})

	for what, call := range map[string]struct {
		in     part
		fields object
	}{
		"round robin":    {"pools", object{"loadbalancer_id": lb.ID, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}},
		"an allow-list":  {"listeners", object{"loadbalancer_id": lb.ID, "protocol": "TCP", "protocol_port": 81, "allowed_cidrs": []string{"192.0.2.0/24"}}},
		"an HTTP check":  {"healthmonitors", object{"pool_id": pool.id(), "type": "HTTP", "delay": 5, "timeout": 3, "max_retries": 1}},
		"a check's port": {pool + "/members", object{"address": target, "protocol_port": 81, "subnet_id": s.ID, "monitor_port": 82}},
	} {
		t.Run("it refuses "+what, func(t *testing.T) {
			refused(t, errOf(b.send(http.MethodPost, call.in, call.fields)), http.StatusNotImplemented, "Provider 'ovn'")
		})
	}

	monitor := b.add(t, "healthmonitors", object{"pool_id": pool.id(), "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1})
	t.Run("a monitor's update leaves the listener pending", func(t *testing.T) {
		b.set(t, monitor, object{"delay": 6})
		got := must(b.send(http.MethodGet, listener, nil))(t)["provisioning_status"]
		if got == "ACTIVE" && c.real {
			t.Skip("a report of the member's health has come since, which ends that")
		}
		equal(t, "the listener's status", got, any("PENDING_UPDATE"))
	})

	t.Run("checks come from a port that the project can delete", func(t *testing.T) {
		port := only(t, "ports", named("ovn-lb-hm-"+s.ID))
		equal(t, "its owner and project", []string{port.DeviceOwner, port.ProjectID}, []string{"ovn-lb-hm:distributed", c.project})
		check(t, ports.Delete(ctx, c.neutron, port.ID).Err)
	})

	t.Run("a change of affinity needs admin_state_up", func(t *testing.T) {
		status := func() string { return must(pools.Get(ctx, octavia, pool.id()).Extract())(t).ProvisioningStatus }
		b.put(t, pool, object{"session_persistence": object{"type": "SOURCE_IP"}, "admin_state_up": true})
		equal(t, "whether the pool has failed with it", status() == "ERROR", false)
		// The pool may be pending for good, until this.
		b.put(t, listener, object{"default_pool_id": pool.id()})
		equal(t, "the pool's status after its listener's update", status(), "ACTIVE")
		b.put(t, pool, object{"session_persistence": object{"type": "SOURCE_IP"}})
		if got := status(); got != "ERROR" && c.real {
			t.Skipf("this release of the driver does without: the pool is %s", got)
		}
		equal(t, "the pool's status without", status(), "ERROR")
	})
}
