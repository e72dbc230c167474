package simcloud_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

const (
	balancersPath = "/load-balancer/v2.0/lbaas/loadbalancers"
	provisioning  = "loadbalancer.provisioning_status"
)

// balancerRequest is one that every provider takes, until the given fields are laid over it.
func balancerRequest(subnetID string, listenerFields, poolFields object) object {
	pool := object{
		"name": "pool", "protocol": "TCP", "lb_algorithm": "SOURCE_IP",
		"members":       []object{{"address": "10.0.0.8", "protocol_port": 80}, {"address": "10.0.0.9", "protocol_port": 80}},
		"healthmonitor": object{"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1},
	}
	maps.Copy(pool, poolFields)
	listener := object{"protocol": "TCP", "protocol_port": 80, "default_pool": pool}
	maps.Copy(listener, listenerFields)
	return object{"loadbalancer": object{"vip_subnet_id": subnetID, "listeners": []object{listener}}}
}

// balancer returns the path of a new load balancer.
func (m *member) balancer(subnetID string) string {
	m.t.Helper()
	return balancersPath + "/" + m.ok("POST", balancersPath, balancerRequest(subnetID, nil, nil)).at("loadbalancer.id")
}

func TestNoOctavia(t *testing.T) {
	for name, absent := range map[string]bool{"with": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			m := start(t, simcloud.Config{NoOctavia: absent})
			catalog := m.ok("POST", "/identity/v3/auth/tokens", login(m.Env())).body
			equal(t, "in the catalog", strings.Contains(catalog, "load-balancer"), !absent)
		})
	}
}

func TestOVNLimits(t *testing.T) {
	m := start(t, simcloud.Config{OctaviaProviders: []string{"ovn"}})
	_, subnetID := m.subnet()
	request := func(listener, pool object) object {
		return balancerRequest(subnetID, listener, lo.Assign(object{"lb_algorithm": "SOURCE_IP_PORT"}, pool))
	}
	const prefix = "Provider 'ovn' does not support a requested option: OVN provider does not support "
	for lacks, tc := range map[string]struct{ listener, pool object }{
		"ROUND_ROBIN algorithm":     {pool: object{"lb_algorithm": "ROUND_ROBIN"}},
		"HTTP protocol":             {pool: object{"protocol": "HTTP"}},
		"HTTPS health monitor type": {pool: object{"healthmonitor": object{"type": "HTTPS", "delay": 5, "timeout": 3, "max_retries": 1}}},
		"monitor options":           {pool: object{"members": []object{{"address": "10.0.0.9", "protocol_port": 80, "monitor_port": 81}}}},
		"allowed_cidrs option":      {listener: object{"allowed_cidrs": []string{"192.0.2.0/24"}}},
		"mixing IPv4/IPv6":          {pool: object{"members": []object{{"address": "fd00::9", "protocol_port": 80}}}},
	} {
		m.refused(m.call("POST", balancersPath, request(tc.listener, tc.pool)), http.StatusNotImplemented, prefix+lacks)
	}
	leaked := slices.DeleteFunc(m.owned(), func(o string) bool { return !strings.HasPrefix(o, "port ovn-lb-vip-") })
	equal(t, "VIP ports left by the refusals", len(leaked), 6)

	equal(t, "load balancers left in OVN", m.InOVN().Orphans, 6)

	lb := m.awaitStatus(balancersPath+"/"+m.ok("POST", balancersPath, request(nil, nil)).at("loadbalancer.id"), provisioning, "ACTIVE")
	equal(t, "provider", lb.at("loadbalancer.provider"), "ovn")
	listener := "/load-balancer/v2.0/lbaas/listeners/" + lb.at("loadbalancer.listeners.0.id")
	m.refused(m.call("PUT", listener, object{"listener": object{"allowed_cidrs": []string{"192.0.2.0/24"}}}), http.StatusNotImplemented, prefix+"allowed_cidrs")
}

func TestAmphoraLacksOVNsAlgorithm(t *testing.T) {
	m := start(t, simcloud.Config{})
	_, subnetID := m.subnet()
	request := balancerRequest(subnetID, nil, object{"lb_algorithm": "SOURCE_IP_PORT"})
	m.refused(m.call("POST", balancersPath, request), http.StatusNotImplemented, "Amphora provider does not support SOURCE_IP_PORT")
}

func TestFailedBalancerCanOnlyBeDeleted(t *testing.T) {
	m := start(t, simcloud.Config{})
	_, subnetID := m.subnet()
	before := m.Objects()
	m.FailBalancers(true)
	path := m.balancer(subnetID)
	m.FailBalancers(false)

	lb := m.awaitStatus(path, provisioning, "ERROR")
	m.refused(m.call("DELETE", "/load-balancer/v2.0/lbaas/pools/"+lb.at("loadbalancer.pools.0.id"), nil), http.StatusConflict, "immutable")
	m.ok("DELETE", path+"?cascade=true", nil)
	m.awaitStatus(path, provisioning, "")
	equal(t, "objects", m.Objects(), before)
	m.awaitStatus(m.balancer(subnetID), provisioning, "ACTIVE")
}

func TestPendingBalancerCannotBeDeleted(t *testing.T) {
	m := start(t, simcloud.Config{BalancerDelete: time.Hour})
	_, subnetID := m.subnet()
	path := m.balancer(subnetID)
	m.awaitStatus(path, provisioning, "ACTIVE")
	m.ok("DELETE", path+"?cascade=true", nil)
	m.refused(m.call("DELETE", path+"?cascade=true", nil), http.StatusConflict, "Invalid state PENDING_DELETE")
	m.refused(m.call("DELETE", "/network/v2.0/subnets/"+subnetID, nil), http.StatusConflict, "SubnetInUse")
}

func TestOctaviaQuota(t *testing.T) {
	m := start(t, simcloud.Config{Quotas: map[string]int{"load_balancer": 0}})
	_, subnetID := m.subnet()
	m.refused(m.call("POST", balancersPath, balancerRequest(subnetID, nil, nil)), http.StatusForbidden, "Quota has been met for resources: Load Balancer")
}

func TestMembersAreOnlineWhileTheirServersRun(t *testing.T) {
	m := start(t, simcloud.Config{})
	networkID, subnetID := m.subnet()
	port := m.create("port", object{"network_id": networkID, "fixed_ips": []object{{"ip_address": "10.0.0.9"}}})
	tree := m.balancer(subnetID) + "/status"
	const operating = "statuses.loadbalancer.operating_status"

	m.awaitStatus(tree, operating, "ERROR")
	server := m.boot(object{"networks": []object{{"port": port}}})
	m.awaitStatus(tree, operating, "DEGRADED")
	m.ok("POST", server+"/action", object{"os-stop": nil})
	m.awaitStatus(tree, operating, "ERROR")
}

func TestBrokenBalancerCanOnlyBeDeleted(t *testing.T) {
	m := start(t, simcloud.Config{})
	_, subnetID := m.subnet()
	path := m.balancer(subnetID)
	m.BreakBalancer(m.awaitStatus(path, provisioning, "ACTIVE").at("loadbalancer.id"))
	m.refused(m.call("PUT", path, object{"loadbalancer": object{"name": "new"}}), http.StatusConflict, "Invalid state ERROR")
	m.ok("DELETE", path+"?cascade=true", nil)
	m.awaitStatus(path, provisioning, "")
}

func TestChangeHoldsTheLock(t *testing.T) {
	m := start(t, simcloud.Config{BalancerUpdate: time.Hour})
	_, subnetID := m.subnet()
	path := m.balancer(subnetID)
	pool := "/load-balancer/v2.0/lbaas/pools/" + m.awaitStatus(path, provisioning, "ACTIVE").at("loadbalancer.pools.0.id")
	m.ok("PUT", pool, object{"pool": object{"name": "new"}})
	equal(t, "status", m.ok("GET", path, nil).at(provisioning), "PENDING_UPDATE")
	m.refused(m.call("DELETE", pool, nil), http.StatusConflict, "immutable")
}

func TestFlavorAndZone(t *testing.T) {
	m := start(t, simcloud.Config{OctaviaProviders: []string{"amphora", "ovn"}})
	_, subnetID := m.subnet()
	flavor := m.ok("GET", "/load-balancer/v2.0/lbaas/flavors?name=ha", nil).at("flavors.0.id")
	zone := m.ok("GET", "/load-balancer/v2.0/lbaas/availabilityzones", nil).at("availability_zones.0.name")
	fields := object{"vip_subnet_id": subnetID, "flavor_id": flavor, "availability_zone": zone}
	lb := m.ok("POST", balancersPath, object{"loadbalancer": fields})
	equal(t, "flavor", lb.at("loadbalancer.flavor_id"), flavor)
	equal(t, "zone", lb.at("loadbalancer.availability_zone"), "lb-zone")
	fields["provider"] = "ovn"
	m.refused(m.call("POST", balancersPath, object{"loadbalancer": fields}), http.StatusBadRequest, "not compatible with provider 'ovn'")
}

func TestSCTPSharesANumberWithTCP(t *testing.T) {
	m := start(t, simcloud.Config{})
	_, subnetID := m.subnet()
	path := m.balancer(subnetID)
	id := m.awaitStatus(path, provisioning, "ACTIVE").at("loadbalancer.id")
	listener := m.ok("POST", "/load-balancer/v2.0/lbaas/listeners", object{"listener": object{"loadbalancer_id": id, "protocol": "SCTP", "protocol_port": 80}})
	equal(t, "second listener", m.awaitStatus(path, provisioning, "ACTIVE").at("loadbalancer.listeners.1.id"), listener.at("listener.id"))
}
