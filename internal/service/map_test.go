package service

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	ipv4 = Site{CIDR: netip.MustParsePrefix("10.0.0.0/24")}
	ipv6 = Site{CIDR: netip.MustParsePrefix("fd00::/64")}
	ovn  = Site{CIDR: ipv4.CIDR, OVN: true}
)

// mapped maps the reference case, with an edit, over the service of a manifest.
func mapped(base Service, site Site, edit func(*Arguments)) (cloud.BalancerSpec, spec.Problems) {
	a := reference()
	edit(&a)
	addresses, problems := a.Addresses()
	s, more := a.Over(base, addresses)
	if problems = slices.Concat(problems, more, a.Blanks(nil)); problems.HasError() {
		return cloud.BalancerSpec{}, problems
	}
	return Map(s, site)
}

func mustMap(t *testing.T, base Service, site Site, edit func(*Arguments)) cloud.BalancerSpec {
	t.Helper()
	lb, problems := mapped(base, site, edit)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return lb
}

func described(lb cloud.BalancerSpec) (lines []string) {
	for _, route := range lb.Routes {
		lines = append(lines, balancer.Creation(route).String())
	}
	return lines
}

func TestReferenceCaseInAnyOrder(t *testing.T) {
	lb := mustMap(t, Service{}, ipv4, func(*Arguments) {})
	equal(t, "routes", described(lb), []string{
		"create listener and pool web-8888: TCP 8888 to 10.0.0.101:8000, 10.0.0.102:8000",
		"create listener and pool web-9999: TCP 9999 to 10.0.0.101:9000, 10.0.0.102:9000",
	})
	equal(t, "the reordered service", mustMap(t, Service{}, ipv4, func(a *Arguments) {
		slices.Reverse(a.Ports)
		a.Endpoints = []string{"10.0.0.102", "::ffff:10.0.0.101", "10.0.0.102"}
	}), lb)
}

func TestOneNumberUnderEveryProtocol(t *testing.T) {
	lb := mustMap(t, Service{}, ipv4, func(a *Arguments) {
		a.Ports = []PortArgument{port(UDP, 53, 5353), {Port: new(53)}, port(SCTP, 53, 53), port(UDP, 123, 123)}
		a.Endpoints, a.HealthCheck = a.Endpoints[:1], &ProbeArgument{Type: "HTTP", Path: "/up"}
	})
	equal(t, "routes", described(lb), []string{
		"create listener and pool web-53-sctp: SCTP 53 to 10.0.0.101:53, checked by SCTP",
		"create listener and pool web-53: TCP 53 to 10.0.0.101:53, checked by HTTP /up",
		"create listener and pool web-53-udp: UDP 53 to 10.0.0.101:5353, checked by UDP-CONNECT",
		"create listener and pool web-123: UDP 123 to 10.0.0.101:123, checked by UDP-CONNECT",
	})
}

func TestEverySettingReachesTheRoute(t *testing.T) {
	lb := mustMap(t, Service{}, ipv4, func(a *Arguments) {
		a.Ports, a.Endpoints = []PortArgument{{Name: "http", Port: new(80)}}, a.Endpoints[:1]
		a.SessionAffinity, a.Algorithm, a.ProxyProtocol, a.ConnectionLimit = affinityOn, "LEAST_CONNECTIONS", "v2", new(7)
		a.ClientIdle, a.MemberIdle, a.MemberConnection = "10m", "1h", "250ms"
		a.SourceRanges = []string{"192.0.2.9/24", "fd00::/8", "192.0.2.0/24", "10.0.0.0/8"}
		a.HealthCheck = &ProbeArgument{
			Type: "HTTPS", Path: "/up", ExpectedCodes: "200-399", Port: new(81),
			Interval: new(9), Timeout: new(8), HealthyThreshold: new(2), UnhealthyThreshold: new(4),
		}
	})
	part := cloud.Part{Name: "web-80"}
	want := cloud.Route{
		Listener: cloud.Listener{
			Part: part, Description: "http", Protocol: TCP, Port: 80, Sources: []string{"10.0.0.0/8", "192.0.2.0/24"},
			ConnectionLimit: 7, ClientIdle: 600_000, MemberIdle: 3_600_000, MemberConnection: 250,
		},
		Pool: cloud.Pool{
			Part: part, Protocol: "PROXYV2", Algorithm: "LEAST_CONNECTIONS",
			Members: []cloud.Member{{Address: netip.MustParseAddr("10.0.0.101"), Port: 80, MonitorPort: 81}},
			Monitor: cloud.Monitor{Part: part, Type: "HTTPS", Interval: 9, Timeout: 8, Rise: 2, Fall: 4, Path: "/up", ExpectedCodes: "200-399"},
		},
	}
	want.Pool.Persistence.Type = "SOURCE_IP"
	equal(t, "routes", lb.Routes, []cloud.Route{want})
}

func TestDualStackServiceTakesItsSubnetsFamily(t *testing.T) {
	base := Service{DualStack: true, ClusterIPs: []netip.Addr{netip.MustParseAddr("10.96.0.9"), netip.MustParseAddr("fd00::9")}}
	both := func(a *Arguments) { a.Ports, a.Endpoints = a.Ports[:1], []string{"10.0.0.101", "fd00::101"} }
	four, six := mustMap(t, base, ipv4, both), mustMap(t, base, ipv6, both)
	equal(t, "VIPs", []netip.Addr{four.VIP, six.VIP}, []netip.Addr{{}, base.ClusterIPs[1]})
	equal(t, "routes", slices.Concat(described(four), described(six)), []string{
		"create listener and pool web-8888: TCP 8888 to 10.0.0.101:8000",
		"create listener and pool web-8888: TCP 8888 to [fd00::101]:8000",
	})
}

func manyRoutes(ports, endpoints int) (p []PortArgument, e []string) {
	for i := range ports {
		p = append(p, port(TCP, 1+i, 80))
	}
	for i := range endpoints {
		e = append(e, fmt.Sprintf("10.1.%d.%d", i/250, 1+i%250))
	}
	return p, e
}

func TestTheLimitsThemselvesPass(t *testing.T) {
	for ports, endpoints := range map[int]int{MaxPorts: MaxMembers / MaxPorts, MaxMembers / MaxEndpoints: MaxEndpoints} {
		lb := mustMap(t, Service{}, ipv4, func(a *Arguments) { a.Ports, a.Endpoints = manyRoutes(ports, endpoints) })
		equal(t, "members", len(lb.Routes)*len(lb.Routes[0].Pool.Members), MaxMembers)
	}
}

func TestWhatCannotWorkIsRefusedAtItsArgument(t *testing.T) {
	udp := []PortArgument{port(UDP, 53, 53)}
	for i, c := range []struct {
		site     Site
		edit     func(*Arguments)
		at, says string
	}{
		{ipv4, func(a *Arguments) { a.Name = "a b" }, "name", "letters, digits"},
		{ipv4, func(a *Arguments) { a.Endpoints = []string{"10.0.0.5:80"} }, "endpoints", "no port"},
		{ipv4, func(a *Arguments) { a.Endpoints = []string{"127.0.0.1"} }, "endpoints", "loopback"},
		{ipv4, func(a *Arguments) { a.Endpoints = []string{""} }, "endpoints", "empty"},
		{ipv4, func(a *Arguments) { a.Endpoints = make([]string, MaxEndpoints+1) }, "endpoints", "1000 endpoints"},
		{ipv4, func(a *Arguments) { a.Endpoints = []string{"fd00::5"} }, "endpoints", "address family"},
		{ipv4, func(a *Arguments) { a.Ports = make([]PortArgument, MaxPorts+1) }, "ports", "100 ports"},
		{ipv4, func(a *Arguments) { a.Ports, a.Endpoints = manyRoutes(11, MaxEndpoints) }, "endpoints", "10000 members"},
		{ipv4, func(a *Arguments) { a.Ports = []PortArgument{{}} }, "ports", "null"},
		{ipv4, func(a *Arguments) { a.Ports[0] = port(TCP, 80, 65536) }, "ports", "1 to 65535"},
		{ipv4, func(a *Arguments) { a.Ports[0] = port("HTTPS", 80, 80) }, "ports", "TCP, UDP, SCTP"},
		{ipv4, func(a *Arguments) { a.Ports[0] = port("", 9999, 1) }, "ports", "listed twice"},
		{ipv4, func(a *Arguments) { a.SourceRanges = []string{} }, "source_ranges", "everyone"},
		{ipv4, func(a *Arguments) { a.SourceRanges = []string{""} }, "source_ranges", "empty"},
		{ipv4, func(a *Arguments) { a.SourceRanges = []string{"192.0.2.1"} }, "source_ranges", "not a range"},
		{ipv4, func(a *Arguments) { a.SourceRanges = []string{"::/0"} }, "source_ranges", "nobody could connect"},
		{ipv4, func(a *Arguments) { a.VIP = "10.9.0.1" }, "vip_address", "outside the subnet"},
		{ipv4, func(a *Arguments) { a.ClientIdle = "50" }, "client_idle_timeout", "not a duration"},
		{ipv4, func(a *Arguments) { a.HealthCheck = &ProbeArgument{} }, "health_check", "empty"},
		{ipv4, func(a *Arguments) { a.HealthCheck = &ProbeArgument{Type: TCP, Path: "/"} }, "health_check", "no path"},
		{ipv4, func(a *Arguments) { a.HealthCheck = &ProbeArgument{Type: TCP, Timeout: new(6)} }, "health_check", "longer than the interval"},
		{ipv4, func(a *Arguments) { a.Ports, a.HealthCheck = udp, &ProbeArgument{Type: "HTTP"} }, "health_check", "no TCP port"},
		{ipv4, func(a *Arguments) { a.Ports, a.ProxyProtocol = udp, "v1" }, "proxy_protocol", "is for TCP"},
		{ipv4, func(a *Arguments) { a.Ports, a.MemberIdle = udp, "1m" }, "member_idle_timeout", "is for TCP"},
		{ipv4, func(a *Arguments) { a.Provider, a.Algorithm = "amphora", sourceIPPort }, "algorithm", "amphora"},
		{ipv6, func(a *Arguments) { a.ExternalNetwork = "public" }, "subnet_id", "Floating IPs are IPv4"},
		{ovn, func(a *Arguments) { a.SourceRanges = []string{"192.0.2.0/24"} }, "source_ranges", "no allow-lists"},
		{ovn, func(a *Arguments) { a.Algorithm = roundRobin }, "algorithm", "ovn"},
		{ovn, func(a *Arguments) { a.ProxyProtocol = "v1" }, "proxy_protocol", "ovn"},
		{ovn, func(a *Arguments) { a.ConnectionLimit = new(5) }, "connection_limit", "ovn"},
		{ovn, func(a *Arguments) { a.ClientIdle = "1m" }, "client_idle_timeout", "ovn"},
		{ovn, func(a *Arguments) { a.Flavor = "ha" }, "flavor", "ovn"},
		{ovn, func(a *Arguments) { a.HealthCheck = &ProbeArgument{Type: "HTTP"} }, "health_check", "only TCP and UDP"},
	} {
		t.Run(fmt.Sprint(i, " ", c.at), func(t *testing.T) {
			_, problems := mapped(Service{}, c.site, c.edit)
			if !problems.HasError() {
				t.Fatal("accepted")
			}
			equal(t, "the argument", problems[0].Path[0], c.at)
			simtest.WantError(t, errors.New(problems[0].Detail), c.says)
		})
	}
}
