package manifest_test

import (
	"net/netip"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// to is web with other endpoints.
func to(addresses, targets string) service.Service {
	return web(func(s *service.Service) { s.Addresses, s.Ports[0] = addrs(addresses), tcp("", 80, targets) })
}

func TestEndpoints(t *testing.T) {
	one := slice("a", "IPv4", "{port: 8080}", "{addresses: [10.0.0.1]}")
	six := slice("b", "IPv6", "{port: 8080}", `{addresses: ["fd00::1"]}`)
	unready := endpoints("{addresses: [{ip: 10.0.0.1}], notReadyAddresses: [{ip: 10.0.0.2}], ports: [{port: 8080}]}")
	unreadySlice := slice("a", "IPv4", "{port: 8080}", "{addresses: [10.0.0.1]}, {addresses: [10.0.0.2], conditions: {ready: no}}")
	both := to("10.0.0.1 10.0.0.2", "10.0.0.1:8080 10.0.0.2:8080")
	dual := to("10.0.0.1 fd00::1", "10.0.0.1:8080 [fd00::1]:8080")
	dual.DualStack = true
	const none = "no ready endpoints"

	run(t, []parseCase{
		{
			name: "named port differs by endpoint", want: to("10.0.0.1 10.0.0.2", "10.0.0.1:8080 10.0.0.2:9090"),
			text: svc("ports: [{port: 80, targetPort: http}]") + one + slice("b", "IPv4", "{port: 9090}", "{addresses: [10.0.0.2]}"),
		},
		{
			name: "one number under two protocols",
			text: svc("ports: [{name: u, port: 53, protocol: UDP}, {name: t, port: 53}]") +
				endpoints("{addresses: [{ip: 10.0.0.1}], ports: [{name: t, port: 1053}, {name: u, port: 2053, protocol: UDP}, {name: other, port: 1}]}"),
			want: web(func(s *service.Service) {
				s.Ports = []service.Port{tcp("t", 53, "10.0.0.1:1053"), tcp("u", 53, "10.0.0.1:2053")}
				s.Ports[1].Protocol = service.UDP
			}),
		},
		{name: "unready", text: svc(port80) + unready, want: web(nil)},
		{name: "unready in a slice", text: svc(port80) + unreadySlice, want: web(nil)},
		{name: "unready published", text: svc(port80+", publishNotReadyAddresses: true") + unready, want: both},
		{name: "unready in a slice published", text: svc(port80+", publishNotReadyAddresses: true") + unreadySlice, want: both},
		{name: "repeated", text: svc(port80) + one + one + replace(one, "name: a", "name: b"), want: web(nil)},
		{name: "mapped address", text: svc(port80) + replace(oneEndpoint, "10.0.0.1", `"::ffff:10.0.0.1"`), want: web(nil)},
		{name: "default namespace spelt out", text: svc(port80) + replace(oneEndpoint, "name: web", "name: web, namespace: default"), want: web(nil)},
		{name: "both kinds agree", text: svc(port80) + one + oneEndpoint, want: web(nil)},
		{name: "dual stack", text: svc(port80) + six + one + oneEndpoint, want: dual},
		{name: "others' beside its own", text: svc(port80) + oneEndpoint + replace(six, "name: web", "name: db"), want: web(nil)},
		{name: "slices win", text: svc(port80) + one + replace(oneEndpoint, "8080", "9090"), want: web(nil), warnings: says(`document 3 (Endpoints "web"), subsets`)},
		{name: "second address", text: svc(port80) + replace(one, "10.0.0.1", "10.0.0.1, 10.0.0.2"), want: web(nil), warnings: says("first address")},
		{name: "none", text: svc(port80), want: to("", ""), warnings: says(none)},
		{name: "other namespace", text: svc(port80) + replace(oneEndpoint, "name: web", "name: web, namespace: x"), want: to("", ""), warnings: says("document 2 (Endpoints", none)},
		{name: "other label", text: svc(port80) + replace(one, "name: web", "name: db"), want: to("", ""), warnings: says(`document 2 (EndpointSlice "a")`, none)},
		{name: "other port name", text: svc(port80) + replace(one, "{port:", "{name: x, port:"), want: to("10.0.0.1", ""), warnings: says("spec.ports[0]")},
		{name: "other protocol", text: svc(port80) + replace(one, "{port:", "{protocol: UDP, port:"), want: to("10.0.0.1", ""), warnings: says("spec.ports[0]")},
		{name: "headless", text: svc("clusterIP: None") + oneEndpoint, want: service.Service{Name: "web", Headless: true, Addresses: addrs("10.0.0.1")}},

		{name: "two versions", text: svc(port80) + oneEndpoint + unready, errors: says("same name and other content")},
		{name: "host names", text: svc(port80) + slice("a", "FQDN", "", "{addresses: [db.example]}"), errors: says("not host names")},
		{name: "no address type", text: svc(port80) + slice("a", "", "", ""), errors: says("Write IPv4 or IPv6")},
		{name: "wrong family", text: svc(port80) + replace(one, "IPv4", "IPv6"), errors: says("endpoints[0].addresses[0]")},
		{name: "no address", text: svc(port80) + replace(one, "10.0.0.1", ""), errors: says("has no address")},
		{name: "no port number", text: svc(port80) + replace(one, "port: 8080", ""), errors: says("ports[0].port")},
		{name: "one name for two ports", text: svc(port80) + replace(one, "{port: 8080}", "{port: 1}, {port: 2}"), errors: says("both 1 and 2")},
		{name: "truncated", text: svc(port80) + replace(oneEndpoint, "name: web", "name: web, annotations: {endpoints.kubernetes.io/over-capacity: truncated}"), errors: says("left some addresses out")},
	})
	for _, bad := range []string{"127.0.0.1", "::1", "0.0.0.0", "::", "169.254.1.1", "fe80::1", "224.0.0.1", "255.255.255.255", "fd00::1%eth0", "::ffff:127.0.0.1", "10.0.0.01", "10.0.0.1:80", ""} {
		run(t, []parseCase{{name: "address " + bad, text: svc(port80) + replace(oneEndpoint, "10.0.0.1", `"`+bad+`"`), errors: says("subsets[0].addresses[0].ip")}})
	}
}

func TestOverride(t *testing.T) {
	node := addrs("10.0.0.9")
	run(t, []parseCase{
		{name: "port", text: svc(port80) + oneEndpoint, override: addrs("10.0.0.9 10.0.0.8 10.0.0.9"), want: to("10.0.0.8 10.0.0.9", "10.0.0.8:80 10.0.0.9:80")},
		{name: "target port", text: svc("ports: [{port: 80, targetPort: 81}]"), override: node, want: to("10.0.0.9", "10.0.0.9:81")},
		{name: "node port", text: svc("type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]"), override: node, want: to("10.0.0.9", "10.0.0.9:30080")},
		{name: "no addresses", text: svc(port80) + oneEndpoint, override: []netip.Addr{}, want: to("", "")},
		{name: "faulty slice ignored", text: svc(port80) + slice("a", "FQDN", "x", ""), override: node, want: to("10.0.0.9", "10.0.0.9:80")},
		{name: "named port", text: svc("ports: [{port: 80, targetPort: http}]"), override: node, errors: says("such as targetPort: 8080")},
		{name: "node port not filled in", text: svc("type: LoadBalancer, " + port80), override: node, errors: says("node_ports = { 80 = 30080 }")},
		{name: "loopback", text: svc(port80), override: addrs("127.0.0.1"), errors: says("endpoints argument")},
	})
}
