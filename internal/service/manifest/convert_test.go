package manifest_test

import (
	"net/netip"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// with is a Service of one port and one endpoint, with annotations and more fields.
func with(annotations, fields string) string {
	return annotated(annotations, port80+", "+fields) + oneEndpoint
}

const (
	balancer = "type: LoadBalancer"
	internal = "service.beta.kubernetes.io/openstack-internal-load-balancer: 'true'"
	ranges   = `service.beta.kubernetes.io/load-balancer-source-ranges: "192.0.2.9/24, 10.0.0.0/8"`
)

var (
	external = web(func(s *service.Service) { s.External = true })
	existing = web(func(s *service.Service) { s.External, s.FloatingIP = true, netip.MustParseAddr("203.0.113.5") })
)

func TestSpec(t *testing.T) {
	sticky := web(func(s *service.Service) { s.Affinity = true })
	from := func(prefixes string) service.Service {
		return web(func(s *service.Service) { s.SourceRanges = each(netip.MustParsePrefix, prefixes) })
	}
	run(t, []parseCase{
		{name: "cluster IPs", text: with("", `clusterIP: "fd00::5", clusterIPs: ["fd00::5", 10.0.0.5]`), want: web(func(s *service.Service) { s.ClusterIPs = addrs("fd00::5 10.0.0.5") })},
		{name: "load balancer", text: with("", balancer), want: external},
		{name: "internal", text: with(internal, balancer), want: web(nil)},
		{name: "internal address", text: with(internal, balancer+", loadBalancerIP: 10.0.0.5"), want: web(func(s *service.Service) { s.VIP = netip.MustParseAddr("10.0.0.5") })},
		{name: "external IP", text: with("", "externalIPs: [203.0.113.5]"), want: existing},
		{name: "load balancer IP", text: with("", "loadBalancerIP: 203.0.113.5"), want: existing},
		{name: "the same IP twice", text: with("", "loadBalancerIP: 203.0.113.5, externalIPs: [203.0.113.5]"), want: existing},
		{name: "affinity", text: with("", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}"), want: sticky},
		{name: "affinity timeout", text: with("", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}"), want: sticky, warnings: says("timeoutSeconds")},
		{name: "ranges annotated", text: with(ranges, ""), want: from("10.0.0.0/8 192.0.2.0/24")},
		{name: "ranges field wins", text: with(ranges, `loadBalancerSourceRanges: [" 172.16.0.1/12", 172.16.0.0/12]`), want: from("172.16.0.0/12")},

		{name: "external name", text: svc("type: ExternalName, externalName: db.example"), errors: says("DNS alias")},
		{name: "unknown type", text: with("", "type: loadbalancer"), errors: says("spec.type")},
		{name: "headless load balancer", text: with("", balancer+", clusterIP: None"), errors: says("None means no load balancer")},
		{name: "bad cluster IP", text: with("", "clusterIP: none"), errors: says("spec.clusterIP")},
		{name: "three cluster IPs", text: with("", "clusterIPs: [10.0.0.5, 10.0.0.6, 10.0.0.7]"), errors: says("there are 3")},
		{name: "two IPs", text: with("", "loadBalancerIP: 203.0.113.5, externalIPs: [203.0.113.6]"), errors: says("both 203.0.113.5 and 203.0.113.6")},
		{name: "internal and external", text: with(internal, "externalIPs: [203.0.113.5]"), errors: says("forbids")},
		{name: "IPv6 floating IP", text: with("", `loadBalancerIP: "2001:db8::1"`), errors: says("floating IPs are IPv4")},
		{name: "bad affinity", text: with("", "sessionAffinity: Cookie"), errors: says("Write ClientIP or None")},
		{name: "bad range", text: with("", "loadBalancerSourceRanges: [10.0.0.1]"), errors: says("loadBalancerSourceRanges[0]")},
		{name: "no ports", text: svc(""), errors: says("spec.ports: there are none")},
		{name: "bad ports", text: svc("ports: [{port: 65536, nodePort: -1, targetPort: 70000, protocol: tcp}]"), errors: says("].port", "].nodePort", "].targetPort", "].protocol")},
		{name: "port twice", text: svc("ports: [{name: a, port: 80}, {name: b, port: 80, protocol: TCP}]"), errors: says("is also 80/TCP")},
		{name: "name twice", text: svc("ports: [{port: 80}, {port: 81}]"), errors: says("spec.ports[1].name")},
	})
}

func TestAnnotations(t *testing.T) {
	run(t, []parseCase{
		{
			name: "honoured",
			text: with(`LB/floating-network-id: public, LB/subnet-id: inner, LB/network-id: net, LB/lb-method: least_connections, LB/connection-limit: "500",
				LB/proxy-protocol: v2, LB/timeout-client-data: '1500', LB/timeout-member-data: '60000', LB/timeout-member-connect: '250', LB/flavor-id: big, LB/availability-zone: az1`, balancer),
			want: web(func(s *service.Service) {
				s.External, s.ExternalNetwork, s.Subnet, s.Flavor, s.Zone = true, "public", "inner", "big", "az1"
				s.Algorithm, s.ConnectionLimit, s.ProxyProtocol = "LEAST_CONNECTIONS", 500, "v2"
				s.ClientIdle, s.MemberIdle, s.MemberConnection = 1500*time.Millisecond, time.Minute, 250*time.Millisecond
			}),
		},
		{name: "switched off", text: with(`LB/connection-limit: '-1', LB/proxy-protocol: 'false', LB/x-forwarded-for: 'false', LB/keep-floatingip: 'false', LB/port-id: ""`, balancer), want: external},
		{name: "the controller's and others'", text: with("LB/load-balancer-id: a, LB/load-balancer-address: b, example.org/c: d", ""), want: web(nil)},
		{name: "an existing IP has its subnet", text: with("LB/floating-subnet: a", "loadBalancerIP: 203.0.113.5"), want: existing},
		{name: "a network exposes nothing", text: with(internal+", LB/floating-network-id: public", balancer), want: web(nil), warnings: says("floating-network-id")},
		{name: "unknown", text: with("LB/hostname: a, service.beta.kubernetes.io/aws-load-balancer-internal: a, example.org/class: a", ""), want: web(nil), warnings: says("/hostname")},
		{name: "misspelt", text: with("LB/lb-methd: b", ""), errors: says("loadbalancer.openstack.org/lb-method")},
		{name: "misspelt domain", text: with(replace(internal, ".beta", ".betta"), balancer), errors: says("beta.kubernetes.io/openstack-internal-load-balancer would")},
		{name: "under the other domain", text: with("LB/openstack-internal-load-balancer: 'true'", balancer), errors: says("beta.kubernetes.io/openstack-internal-load-balancer would")},
		{name: "unclear internal", text: with(replace(internal, "true", "1"), balancer), errors: says("Choose from: true, false")},
	})
	for name, value := range map[string]string{
		"default-tls-container-ref": "a", "x-forwarded-for": "maybe", "keep-floatingip": "maybe", "port-id": "a", "member-subnet-id": "a",
		"network-id": "a", "class": "a", "node-selector": "a b",
		"lb-method": "RANDOM", "proxy-protocol": "v3", "connection-limit": "0", "timeout-client-data": "50s", "timeout-member-data": "-5", "enable-health-monitor": "maybe",
	} {
		run(t, []parseCase{{name: "refused " + name, text: with("LB/"+name+": '"+value+"'", balancer), errors: says("annotation loadbalancer.openstack.org/" + name + ":")}})
	}
}
