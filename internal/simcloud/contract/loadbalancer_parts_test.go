package contract

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// These tests send plain JSON, because gophercloud's options cannot tell null from absent.

// part is the path of something under "lbaas", such as "pools/ID".
type part string

func (p part) id() string { return string(p[strings.LastIndex(string(p), "/")+1:]) }

// send wraps fields in the key that the path implies, and unwraps the reply.
func (b balancer) send(method string, path part, fields any) (object, error) {
	steps := strings.Split(string(path), "/")
	key := strings.Replace(strings.TrimSuffix(steps[(len(steps)-1)/2*2], "s"), "policie", "policy", 1)
	var reply map[string]object
	opts := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}}
	switch fields.(type) {
	case []object:
		opts.JSONBody = object{key + "s": fields}
	case object:
		opts.JSONBody, opts.JSONResponse = object{key: fields}, &reply
	default:
		opts.JSONResponse = &reply
	}
	//nolint:bodyclose // gophercloud closes it.
	_, err := b.octavia.Request(ctx, method, b.octavia.ServiceURL("lbaas", string(path)), opts)
	return reply[key], err
}

func (b balancer) add(t *testing.T, collection part, fields object) part {
	t.Helper()
	made, err := b.send(http.MethodPost, collection, fields)
	b.applied(t, err)
	p := part(fmt.Sprint(collection, "/", made["id"]))
	b.has(t, p, fields)
	return p
}

func (b balancer) put(t *testing.T, p part, fields any) {
	t.Helper()
	b.applied(t, errOf(b.send(http.MethodPut, p, fields)))
}

// set updates a part, and checks that it reads back so.
func (b balancer) set(t *testing.T, p part, fields object) {
	t.Helper()
	b.put(t, p, fields)
	b.has(t, p, fields)
}

func (b balancer) remove(t *testing.T, p part) {
	t.Helper()
	b.applied(t, errOf(b.send(http.MethodDelete, p, nil)))
}

// has compares the given fields, as printed, but for the parent's ID that only a create has.
func (b balancer) has(t *testing.T, p part, want object) {
	t.Helper()
	got := must(b.send(http.MethodGet, p, nil))(t)
	for field, value := range want {
		if field != "loadbalancer_id" && field != "pool_id" {
			_, present := got[field]
			equal(t, field+" is present", present, true)
			equal(t, field, fmt.Sprint(got[field]), fmt.Sprint(value))
		}
	}
}

func (b balancer) list(t *testing.T, collection part, query string) (found []part) {
	t.Helper()
	var reply map[string][]struct{ ID string }
	check(t, get(b.octavia, "lbaas/"+string(collection)+"?"+query, &reply))
	for _, item := range reply[collection.id()] {
		found = append(found, collection+"/"+part(item.ID))
	}
	return found
}

func refs(parts ...part) (out []object) {
	for _, p := range parts {
		out = append(out, object{"id": p.id()})
	}
	return out
}

func with(base, more object) object {
	out := maps.Clone(base)
	maps.Copy(out, more)
	return out
}

func (c *cloud) emptyBalancer(t *testing.T, subnetID string) balancer {
	t.Helper()
	octavia := c.client(t, signin.LoadBalancer)
	lb, err := c.createBalancer(t, octavia, loadbalancers.CreateOpts{Name: c.name, VipSubnetID: subnetID})
	check(t, err)
	b := balancer{cloud: c, octavia: octavia, id: lb.ID}
	b.applied(t, nil)
	return b
}

func (b balancer) pool(t *testing.T, protocol string) part {
	t.Helper()
	return b.add(t, "pools", object{"loadbalancer_id": b.id, "protocol": protocol, "lb_algorithm": "ROUND_ROBIN", "tags": []string{b.name}})
}

func TestListenersAndPools(t *testing.T) {
	c := connect(t)
	b := c.emptyBalancer(t, c.subnet(t, "10.250.6.0/24", false).ID)
	self, tags := part("loadbalancers/"+b.id), []string{c.name}
	tcpPool, udpPool := b.pool(t, "TCP"), b.pool(t, "UDP")
	dns := object{"loadbalancer_id": b.id, "protocol": "TCP", "protocol_port": 53, "default_pool_id": tcpPool.id(), "tags": tags}
	tcp := b.add(t, "listeners", dns)

	t.Run("a listener needs a free port and a pool that suits it", func(t *testing.T) {
		create := func(more object) error { return errOf(b.send(http.MethodPost, "listeners", with(dns, more))) }
		refused(t, create(nil), http.StatusConflict, "already using protocol TCP and protocol_port 53")
		refused(t, create(object{"protocol": "UDP"}), http.StatusBadRequest, "pool protocol 'TCP' is invalid")
		refused(t, create(object{"protocol_port": 54, "default_pool_id": absentID}), http.StatusNotFound, "Pool")
	})

	// Not on the same port, where Octavia 2025.1 mostly answers 500.
	udp := b.add(t, "listeners", with(dns, object{"protocol": "UDP", "protocol_port": 55, "default_pool_id": udpPool.id()}))

	t.Run("both are listed by load balancer and by tag", func(t *testing.T) {
		for _, query := range []string{"load_balancer_id=" + b.id, "tags=" + c.name} {
			equal(t, "listeners", each(b.list(t, "listeners", query), part.id), []string{tcp.id(), udp.id()})
			equal(t, "pools", each(b.list(t, "pools", query), part.id), []string{tcpPool.id(), udpPool.id()})
		}
	})

	t.Run("null resets a listener's numbers", func(t *testing.T) {
		b.set(t, tcp, object{"name": "dns", "description": "d", "admin_state_up": false, "connection_limit": 7, "timeout_member_data": 9})
		b.put(t, tcp, object{"connection_limit": nil, "timeout_member_data": nil})
		b.has(t, tcp, object{"name": "dns", "connection_limit": -1, "timeout_member_data": 50000})
		refused(t, errOf(b.send(http.MethodPut, tcp, object{"connection_limit": -2})), http.StatusBadRequest, "connection_limit")
		refused(t, errOf(b.send(http.MethodPut, tcp, object{"protocol_port": 54})), http.StatusBadRequest, "Unknown attribute")
		refused(t, errOf(b.send(http.MethodPut, tcp, object{"allowed_cidrs": []string{"2001:db8::/32"}})), http.StatusBadRequest, "IP version incompatible")
	})

	t.Run("a listener moves between pools", func(t *testing.T) {
		refused(t, errOf(b.send(http.MethodPut, tcp, object{"default_pool_id": udpPool.id()})), http.StatusBadRequest, "pool protocol 'UDP' is invalid")
		proxy := b.pool(t, "PROXYV2")
		b.set(t, tcp, object{"default_pool_id": proxy.id()})
		b.has(t, proxy, object{"listeners": refs(tcp)})
		b.has(t, tcpPool, object{"listeners": refs()})
		b.remove(t, proxy)
		b.has(t, tcp, object{"default_pool_id": nil})
		b.set(t, udp, object{"default_pool_id": nil})
	})

	t.Run("a pool's persistence stays until it is null", func(t *testing.T) {
		sourceIP := object{"type": "SOURCE_IP", "cookie_name": nil, "persistence_timeout": nil, "persistence_granularity": nil}
		b.put(t, tcpPool, object{"session_persistence": object{"type": "SOURCE_IP"}})
		b.set(t, tcpPool, object{"name": "dns", "lb_algorithm": "LEAST_CONNECTIONS", "admin_state_up": false, "tags": []string{"other"}})
		b.has(t, tcpPool, object{"session_persistence": sourceIP})
		b.set(t, tcpPool, object{"session_persistence": nil})
		cookie := object{"session_persistence": object{"type": "HTTP_COOKIE"}}
		refused(t, errOf(b.send(http.MethodPut, udpPool, cookie)), http.StatusBadRequest, "not supported for UDP/SCTP")
		refused(t, errOf(b.send(http.MethodPut, udpPool, object{"protocol": "TCP"})), http.StatusBadRequest, "Unknown attribute")
	})

	t.Run("the load balancer changes, and refers to what is left", func(t *testing.T) {
		b.remove(t, udp)
		b.remove(t, udpPool)
		b.set(t, self, object{"name": c.name + "-2", "description": "d", "admin_state_up": false, "tags": tags})
		b.has(t, self, object{"listeners": refs(tcp), "pools": refs(tcpPool), "flavor_id": nil, "availability_zone": nil})
		b.await(t, "OFFLINE", func() bool { return must(b.send(http.MethodGet, self, nil))(t)["operating_status"] == "OFFLINE" })
	})
}

func TestMembersAndMonitors(t *testing.T) {
	c := connect(t)
	b := c.emptyBalancer(t, c.subnet(t, "10.250.7.0/24", false).ID)
	tags := []string{c.name}
	tcpPool, udpPool := b.pool(t, "TCP"), b.pool(t, "UDP")
	members, endpoint := tcpPool+"/members", object{"address": "10.250.7.11", "protocol_port": 80}
	settings := object{"weight": 0, "backup": true, "admin_state_up": false, "monitor_port": 81, "monitor_address": "10.250.7.12"}
	defaults := object{"weight": 1, "backup": false, "admin_state_up": true, "monitor_port": nil, "monitor_address": nil}
	labels := object{"name": "one", "tags": tags}
	member := b.add(t, members, with(endpoint, labels))

	t.Run("a batch resets what it omits, but for the name and tags", func(t *testing.T) {
		b.put(t, members, []object{with(endpoint, settings)})
		b.has(t, member, settings)
		b.put(t, members, []object{endpoint})
		b.has(t, member, with(defaults, labels))
		equal(t, "members by tag", b.list(t, members, "tags="+c.name), []part{member})
	})

	t.Run("an update keeps what it omits, and null clears", func(t *testing.T) {
		b.set(t, member, settings)
		b.put(t, member, object{"monitor_port": nil, "monitor_address": nil, "weight": nil})
		b.has(t, member, with(defaults, object{"backup": true, "admin_state_up": false}))
		refused(t, errOf(b.send(http.MethodPut, member, object{"weight": 257})), http.StatusBadRequest, "weight")
		refused(t, errOf(b.send(http.MethodPost, members, endpoint)), http.StatusConflict, "Another member")
	})

	t.Run("each change of a member moves its pool's time", func(t *testing.T) {
		updated := func() any { return must(b.send(http.MethodGet, tcpPool, nil))(t)["updated_at"] }
		for _, change := range []func(){
			func() { b.put(t, member, object{"weight": 2}) },
			func() { b.put(t, members, []object{with(endpoint, object{"backup": true, "admin_state_up": false})}) },
		} {
			before := updated()
			time.Sleep(time.Second)
			change()
			equal(t, "whether it has stayed", updated() == before, false)
		}
	})

	probe := func(pool part, kind string) object {
		return object{"pool_id": pool.id(), "type": kind, "delay": 3, "timeout": 5, "max_retries": 1, "tags": tags}
	}

	t.Run("a monitor must suit its pool", func(t *testing.T) {
		for phrase, fields := range map[string]object{
			"only supported for pools of type UDP/SCTP": probe(tcpPool, "UDP-CONNECT"),
			"associated pool protocol is UDP":           probe(udpPool, "HTTPS"),
			"should be larger than 3":                   with(probe(udpPool, "UDP-CONNECT"), object{"delay": 2}),
			"expected_codes":                            with(probe(tcpPool, "HTTP"), object{"expected_codes": "200,300-399"}),
			"url_path":                                  with(probe(tcpPool, "HTTP"), object{"url_path": "healthz"}),
			"'http_version' must be specified":          with(probe(tcpPool, "HTTP"), object{"domain_name": "example.test"}),
		} {
			refused(t, errOf(b.send(http.MethodPost, "healthmonitors", fields)), http.StatusBadRequest, phrase)
		}
	})

	web := b.add(t, "healthmonitors", probe(tcpPool, "HTTP"))
	udp := b.add(t, "healthmonitors", with(probe(udpPool, "UDP-CONNECT"), object{"url_path": nil}))

	t.Run("an HTTP monitor has defaults, which null restores", func(t *testing.T) {
		equal(t, "monitors by tag", each(b.list(t, "healthmonitors", "tags="+c.name), part.id), []string{web.id(), udp.id()})
		b.set(t, web, object{"url_path": "/healthz", "expected_codes": "200-399", "http_method": "HEAD", "max_retries_down": 5, "delay": 9})
		b.put(t, web, object{"url_path": nil, "expected_codes": nil, "http_method": nil, "max_retries_down": nil})
		b.has(t, web, object{"url_path": "/", "expected_codes": "200", "http_method": "GET", "max_retries_down": 3, "pools": refs(tcpPool)})
	})

	t.Run("another kind's update takes no HTTP field, even null", func(t *testing.T) {
		b.set(t, udp, object{"delay": 4, "name": "udp", "admin_state_up": false})
		refused(t, errOf(b.send(http.MethodPut, udp, object{"delay": 4, "url_path": nil})), http.StatusBadRequest, "url_path is not a valid option")
		refused(t, errOf(b.send(http.MethodPut, udp, object{"type": "TCP"})), http.StatusBadRequest, "Unknown attribute")
	})

	t.Run("a UDP-CONNECT monitor's update needs the delay", func(t *testing.T) {
		c.olderThanTheLab(t)
		refused(t, errOf(b.send(http.MethodPut, udp, object{"timeout": 2})), http.StatusInternalServerError)
	})
}

func TestPopulatedCreateKeepsTags(t *testing.T) {
	c := connect(t)
	b := balancer{cloud: c, octavia: c.client(t, signin.LoadBalancer)}
	tagged := object{"tags": []string{c.name}}
	pool := with(tagged, object{
		"name": "dns", "protocol": "UDP", "lb_algorithm": "ROUND_ROBIN", "session_persistence": object{"type": "SOURCE_IP"},
		"members":       []object{with(tagged, object{"address": "10.250.8.11", "protocol_port": 53})},
		"healthmonitor": with(tagged, object{"type": "UDP-CONNECT", "delay": 3, "timeout": 1, "max_retries": 1}),
	})
	made := must(b.send(http.MethodPost, "loadbalancers", with(tagged, object{
		"vip_subnet_id": c.subnet(t, "10.250.8.0/24", false).ID,
		"listeners":     []object{with(tagged, object{"protocol": "UDP", "protocol_port": 53, "default_pool": pool})},
	})))(t)
	b.id = fmt.Sprint(made["id"])
	t.Cleanup(func() { b.delete(t) })
	b.applied(t, nil)

	members := only(t, "pools", b.list(t, "pools", "load_balancer_id="+b.id)) + "/members"
	for _, collection := range []part{"loadbalancers", "listeners", "pools", "healthmonitors", members} {
		equal(t, string(collection), len(b.list(t, collection, "tags="+c.name)), 1)
	}
}

func TestFlavorsAndZones(t *testing.T) {
	c := connect(t)
	octavia := c.client(t, signin.LoadBalancer)
	s := c.subnet(t, "10.250.9.0/24", false)
	for phrase, opts := range map[string]loadbalancers.CreateOpts{
		"Invalid flavor_id":         {VipSubnetID: s.ID, FlavorID: absentID},
		"Invalid availability zone": {VipSubnetID: s.ID, AvailabilityZone: "absent"},
	} {
		refused(t, errOf(c.createBalancer(t, octavia, opts)), http.StatusBadRequest, phrase)
	}
	for path, key := range map[string]string{"flavors": "flavors", "availabilityzones": "availability_zones"} {
		var reply map[string][]object
		check(t, get(octavia, "lbaas/"+path+"?name=absent", &reply))
		equal(t, path, reply[key] != nil && len(reply[key]) == 0, true)
	}
}

func TestIPv6(t *testing.T) {
	c := connect(t)
	opts := subnets.CreateOpts{NetworkID: c.subnet(t, "10.250.10.0/24", false).NetworkID, CIDR: "fd00:250::/64", IPVersion: gophercloud.IPv4, EnableDHCP: new(false)}
	refused(t, subnets.Create(ctx, c.neutron, opts).Err, http.StatusBadRequest, "does not match the ip_version")
	opts.IPVersion = gophercloud.IPv6
	s := must(subnets.Create(ctx, c.neutron, opts).Extract())(t)
	equal(t, "addresses", s.AllocationPools, []subnets.AllocationPool{{Start: "fd00:250::1", End: "fd00:250::ffff:ffff:ffff:ffff"}})
	equal(t, "gateway", s.GatewayIP, "fd00:250::")
	equal(t, "addresses of a plain port", len(c.port(t, ports.CreateOpts{NetworkID: s.NetworkID}).FixedIPs), 2)

	b := c.emptyBalancer(t, s.ID)
	lb := must(loadbalancers.Get(ctx, b.octavia, b.id).Extract())(t)
	equal(t, "VIP "+lb.VipAddress+" is in the subnet", strings.HasPrefix(lb.VipAddress, "fd00:250::"), true)
	l := b.add(t, "listeners", object{"loadbalancer_id": b.id, "protocol": "TCP", "protocol_port": 80, "allowed_cidrs": []string{"2001:db8::/32"}})
	refused(t, errOf(b.send(http.MethodPut, l, object{"allowed_cidrs": []string{"192.0.2.0/24"}})), http.StatusBadRequest, "IP version incompatible")
	b.add(t, b.pool(t, "TCP")+"/members", object{"address": "fd00:250::11", "protocol_port": 80, "subnet_id": s.ID})

	public := only(t, "networks", all(t, networks.List(c.neutron, networks.ListOpts{Name: c.external}), networks.ExtractNetworks))
	err := floatingips.Create(ctx, c.neutron, floatingips.CreateOpts{FloatingNetworkID: public.ID, PortID: lb.VipPortID}).Err
	refused(t, err, http.StatusBadRequest, "no fixed IPv4 addresses")
}
