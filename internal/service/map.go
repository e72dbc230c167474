package service

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	roundRobin, sourceIP, sourceIPPort = "ROUND_ROBIN", "SOURCE_IP", "SOURCE_IP_PORT"
	udpMonitor                         = "UDP-CONNECT"

	// Octavia's own defaults, always sent, so that taking an argument away puts them back.
	defaultIdle, defaultConnection = 50 * time.Second, 5 * time.Second
	// A dead member is out in about fifteen seconds, and back at its first good answer.
	defaultInterval, defaultTimeout, defaultRise, defaultFall = 5, 3, 1, 3
	// shortestUDPInterval is the least that Octavia takes.
	shortestUDPInterval = 3
)

var proxyProtocols = map[string]string{"v1": "PROXY", "v2": "PROXYV2"}

// Site is where a service's load balancer is to be.
type Site struct {
	NetworkID string       `json:"network_id"`
	SubnetID  string       `json:"subnet_id"`
	CIDR      netip.Prefix `json:"cidr"`
	// IPv6 is set for a dual-stack service, whose other subnet is the IPv4 one.
	IPv6 SecondSubnet `json:"ipv6,omitzero"`
	// Guarded means that it has an IPv6 VIP, which needs no floating IP to be reached, and so is closed by default.
	Guarded  bool   `json:"guarded,omitempty"`
	FlavorID string `json:"flavor_id,omitempty"`
	// OVN means that Octavia's provider is ovn, by choice or by the cloud's default.
	OVN bool `json:"ovn,omitempty"`
	// hashesSource means that this OVN has been seen to take the algorithm SOURCE_IP, as it does from 2026.2.
	hashesSource bool
	// hasTCPAffinity means that the service asks OVN for that already. It fails no plan, as a destroy begins with one.
	hasTCPAffinity bool
	// subnetOf has the subnets of the endpoints that are not on the VIP's, where OVN may need them.
	subnetOf map[netip.Addr]string
	// checked has those that the service checks already. They fail no plan either.
	checked map[netip.Addr]bool
}

// SecondSubnet is that of a second VIP.
type SecondSubnet struct {
	ID   string       `json:"id"`
	CIDR netip.Prefix `json:"cidr"`
	// Derived means that no address on it can be asked for.
	Derived bool `json:"derived,omitempty"`
}

func (s Site) inFamily(address netip.Addr) bool {
	return address.Is4() == s.CIDR.Addr().Is4() || s.IPv6.ID != ""
}

func (s Site) holds(address netip.Addr) bool {
	return s.CIDR.Contains(address) || s.IPv6.CIDR.Contains(address)
}

type mapper struct {
	spec.Problems
	Service
	site Site
}

// Map returns the load balancer for a service that is not headless: a listener
// and a pool for each port, and a member for each target. What the site cannot
// do is a problem, never dropped. It asks neither the cloud nor the clock.
func Map(s Service, site Site) (cloud.BalancerSpec, spec.Problems) {
	m := &mapper{Service: s, site: site}
	lb := cloud.BalancerSpec{
		Name: s.Name, NetworkID: site.NetworkID, SubnetID: site.SubnetID,
		Provider: s.Provider, FlavorID: site.FlavorID, Zone: s.Zone, VIP: m.vip(), VIPPortID: s.VIPPort,
		SecondVIP: cloud.FixedIP{SubnetID: site.IPv6.ID, Address: lo.FindOrElse(s.ClusterIPs, netip.Addr{}, site.IPv6.CIDR.Contains)},
	}
	if s.VIPPort != "" {
		lb.VIP = s.VIP // a cluster IP is not the port's
	}
	m.checkHTTP()
	m.addRedirectPort()
	if site.OVN {
		lb.Provider = cloud.OVN
		m.adaptToOVN()
		m.checkOVN()
	}
	if s.External && site.CIDR.Addr().Is6() && (s.FloatingIP.IsValid() || (s.ExternalNetwork != "" && !site.Guarded)) {
		m.refuse("subnet_id", "Floating IPs are IPv4, and the subnet %s is not. Remove external_network_id and floating_ip: an IPv6 VIP is routed as it is.", site.CIDR)
	}
	if s.Workers.ClusterID != "" && cmp.Or(s.MemberSubnet, site.SubnetID) != site.SubnetID {
		m.refuse("manifest", "A service that follows a cluster is on its subnet, and reaches the workers from there. Remove the annotation member-subnet-id.")
	}
	if s.Provider == "amphora" && s.Algorithm == sourceIPPort {
		m.refuse("algorithm", "Octavia's amphora provider has no %s. Choose %s.", sourceIPPort, sourceIP)
	}
	if len(s.Ports) > 0 && !slices.ContainsFunc(s.Ports, func(p Port) bool { return p.Protocol == TCP }) {
		m.checkWithoutTCP()
	}
	if members := lo.SumBy(s.ports(), func(p Port) int { return len(p.Targets) }); members > MaxMembers {
		m.refuse("endpoints", "A service can have %d members, one for each port and endpoint, and this one has more. Split it.", MaxMembers)
		return lb, m.Problems
	}
	common := m.sources(m.allowList())
	for i, port := range m.Ports {
		if slices.ContainsFunc(m.Ports[:i], func(p Port) bool { return p.Number == port.Number && p.Protocol == port.Protocol }) {
			m.refuse("ports", "%s port %d is listed twice%s. Keep one.", port.Protocol, port.Number, lo.Ternary(s.HTTP.Redirect && port.Number == 80, ", as http_redirect adds it unless a port has the protocol HTTP", ""))
		}
		part, sources := cloud.Part{Name: m.partName(port)}, common
		if len(port.Sources) > 0 {
			sources = m.sources(port.Sources)
		}
		route := cloud.Route{Listener: m.listener(part, port, sources)}
		if !m.redirects(port) {
			route.Pool = m.pool(part, port, m.Probe)
		}
		lb.Routes = append(lb.Routes, route)
	}
	if len(s.HTTP.Routes) > 0 {
		lb.PolicyPools = m.policyPools()
	}
	return lb, m.Problems
}

// allowList keeps the IPv6 VIP of an internal service as private as an IPv4 one is. On OVN, the endpoints' security groups do.
func (m *mapper) allowList() []netip.Prefix {
	if !m.site.Guarded || m.External || m.site.OVN || len(m.SourceRanges) > 0 {
		return m.SourceRanges
	}
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), cmp.Or(m.site.IPv6.CIDR, m.site.CIDR)}
}

// refuse records a problem once, however many ports have it.
func (m *mapper) refuse(argument, format string, args ...any) {
	if detail := fmt.Sprintf(format, args...); !slices.ContainsFunc(m.Problems, func(p spec.Problem) bool { return p.Detail == detail }) {
		m.Errorf(spec.Path{argument}, "The load balancer cannot do this", "%s", detail)
	}
}

func (m *mapper) vip() netip.Addr {
	if m.VIP.IsValid() {
		if !m.site.CIDR.Contains(m.VIP) {
			m.refuse("vip_address", "The VIP %s is outside the subnet %s. Choose an address within it, or leave the choice to Neutron.", m.VIP, m.site.CIDR)
		} else if why := m.unfitForVIP(m.VIP); why != "" {
			m.refuse("vip_address", "The VIP %s is %s. Choose another, or leave the choice to Neutron.", m.VIP, why)
		}
		return m.VIP
	}
	return lo.FindOrElse(m.ClusterIPs, netip.Addr{}, func(a netip.Addr) bool { return m.site.CIDR.Contains(a) && m.unfitForVIP(a) == "" })
}

func (m *mapper) unfitForVIP(address netip.Addr) (why string) {
	switch subnet := m.site.CIDR; {
	case address == subnet.Masked().Addr():
		return "the first address of the subnet " + subnet.String() + ", which Neutron gives to nobody"
	case address.Is4() && !subnet.Contains(address.Next()):
		return "the broadcast address of the subnet " + subnet.String()
	case slices.Contains(m.Addresses, address):
		return "that of an endpoint"
	}
	return ""
}

// partName adds the protocol only where one number has several, as pools must differ in name.
func (m *mapper) partName(port Port) string {
	name := fmt.Sprintf("%s-%d", m.Name, port.Number)
	if port.Protocol != TCP && slices.ContainsFunc(m.Ports, func(p Port) bool { return p.Number == port.Number && p.Protocol != port.Protocol }) {
		name += "-" + strings.ToLower(port.Protocol)
	}
	return name
}

// sources leaves out the other address family, which can never reach the VIP and which Octavia refuses.
// With two VIPs, Octavia admits nobody of a family that the list lacks.
func (m *mapper) sources(ranges []netip.Prefix) []string {
	var sources []string
	open := map[bool]bool{}
	for _, prefix := range ranges {
		if m.site.inFamily(prefix.Addr()) {
			sources = append(sources, prefix.Masked().String())
			if prefix.Bits() == 0 {
				open[prefix.Addr().Is4()] = true
			}
		}
	}
	if len(open) == lo.Ternary(m.site.IPv6.ID == "", 1, 2) {
		return nil
	}
	if len(sources) == 0 && len(ranges) > 0 {
		m.refuse("source_ranges", "No source range is of the address family of the subnet %s, so nobody could connect. Add one that is.", m.site.CIDR)
	}
	if len(sources) > 0 && m.site.OVN {
		m.refuse("source_ranges", "Octavia's ovn provider has no allow-lists. It keeps each client's address, so remove the source ranges and admit the clients in the endpoints' security groups.")
	}
	return slices.Compact(slices.Sorted(slices.Values(sources)))
}

func (m *mapper) listener(part cloud.Part, port Port, sources []string) cloud.Listener {
	l := cloud.Listener{Part: part, Description: port.Name, Protocol: port.Protocol, Port: port.Number, Sources: sources, ConnectionLimit: m.ConnectionLimit}
	if port.Protocol == TCP && !m.site.OVN {
		l.ClientIdle = int(cmp.Or(m.ClientIdle, defaultIdle).Milliseconds())
		l.MemberIdle = int(cmp.Or(m.MemberIdle, defaultIdle).Milliseconds())
		l.MemberConnection = int(cmp.Or(m.MemberConnection, defaultConnection).Milliseconds())
	}
	if port.Reads != "" {
		m.serveHTTP(&l, port)
	}
	return l
}

func (m *mapper) pool(part cloud.Part, port Port, probe *Probe) cloud.Pool {
	pool := cloud.Pool{Part: part, Protocol: port.Protocol, Algorithm: cmp.Or(m.Algorithm, defaultAlgorithm(m.site.OVN))}
	if port.Protocol == TCP {
		pool.Protocol = cmp.Or(proxyProtocols[m.ProxyProtocol], lo.Ternary(port.Reads == "", TCP, cloud.HTTP))
	}
	if m.Affinity {
		pool.Persistence.Type = sourceIP
	}
	monitorPort := 0
	if probe != nil {
		pool.Monitor, monitorPort = m.monitor(part, port, *probe), probe.Port
	}
	if w := m.Workers; w.ClusterID != "" && port.OnWorkers != 0 {
		pool.Tags = []string{balancer.Following{ClusterID: w.ClusterID, Group: w.Group, Port: port.OnWorkers, MonitorPort: monitorPort}.Tag()}
	}
	pool.Members = cloud.NewMembers(m.targets(port, pool.KeepsFamily(m.site.OVN)), monitorPort)
	for i, member := range pool.Members {
		if subnetID := cmp.Or(m.MemberSubnet, lo.Ternary(member.Address.Is6(), m.site.IPv6.ID, "")); subnetID != m.site.SubnetID {
			pool.Members[i].SubnetID = subnetID
		}
	}
	if m.site.OVN && probe != nil && m.MemberSubnet == "" {
		m.locate(pool.Members)
	}
	return pool
}

func defaultAlgorithm(ovn bool) string {
	if ovn {
		return sourceIPPort
	}
	return roundRobin
}

func (m *mapper) targets(port Port, keepsFamily bool) []netip.AddrPort {
	targets := slices.Compact(slices.SortedFunc(slices.Values(port.Targets), netip.AddrPort.Compare))
	other := func(t netip.AddrPort) bool { return !m.site.inFamily(t.Addr()) }
	if keepsFamily && m.site.IPv6.ID != "" && len(lo.UniqBy(targets, func(t netip.AddrPort) bool { return t.Addr().Is4() })) == 1 && !m.DualStack {
		const format = "%s keeps each packet's address family, and all endpoints are %s. Add those of the other, or ask for one family."
		switch family := familyOf(targets[0].Addr()); {
		case m.site.OVN:
			m.refuse("endpoints", format, "Octavia's ovn provider", family)
		// Kubernetes too lets a Service go without endpoints in one of its families.
		case m.Families.Policy == PreferDualStack || len(m.ClusterIPs) > 0:
			m.Warnf(spec.Path{"endpoints"}, "A port works in one address family only", format, "For "+port.Protocol+", a load balancer", family)
		default:
			m.refuse("endpoints", format, "For "+port.Protocol+", a load balancer", family)
		}
	}
	if m.DualStack {
		// A proxy needs each endpoint only once.
		return slices.DeleteFunc(targets, func(t netip.AddrPort) bool {
			return other(t) || (!keepsFamily && m.site.IPv6.ID != "" && t.Addr().Is6())
		})
	}
	// The load balancer has addresses only on the VIP's subnet, and reaches every member from there.
	if i := slices.IndexFunc(targets, other); i >= 0 && (m.MemberSubnet == "" || m.site.OVN) {
		m.refuse("endpoints", "Endpoint %s is not of the address family of the subnet %s, so the load balancer could not reach it. Use a subnet of its family.", targets[i].Addr(), m.site.CIDR)
	}
	return targets
}

func (m *mapper) monitor(part cloud.Part, port Port, p Probe) cloud.Monitor {
	interval := cmp.Or(p.Interval, max(defaultInterval, p.Timeout))
	monitor := cloud.Monitor{
		Part: part, Type: p.Type, Interval: interval, Timeout: cmp.Or(p.Timeout, min(defaultTimeout, interval)),
		Rise: cmp.Or(p.HealthyThreshold, defaultRise), Fall: cmp.Or(p.UnhealthyThreshold, defaultFall),
	}
	switch {
	// A port that is not TCP can only be checked in its own protocol, unless the probe has a port of its own.
	case port.Protocol == UDP && p.Port == 0:
		monitor.Type, monitor.Interval = udpMonitor, max(interval, shortestUDPInterval)
	case port.Protocol == SCTP && p.Port == 0:
		monitor.Type = SCTP
	case port.Protocol != TCP && p.Type == "HTTPS":
		m.refuse("health_check", "Octavia cannot check the members of a %s port over HTTPS. Use a TCP or HTTP check.", port.Protocol)
	case p.Type != TCP:
		monitor.Path, monitor.ExpectedCodes = cmp.Or(p.Path, "/"), cmp.Or(p.ExpectedCodes, "200")
	}
	if m.site.OVN && (p.Port != 0 || (monitor.Type != TCP && monitor.Type != udpMonitor)) {
		m.refuse("health_check", `Octavia's ovn provider checks only TCP and UDP, on each member's own port. Set health_check = { type = "TCP" }.`)
	}
	return monitor
}

// tcpSettings says which of the arguments that only a TCP proxy can honour are set.
func (m *mapper) tcpSettings() map[string]bool {
	return map[string]bool{
		"proxy_protocol": m.ProxyProtocol != "", "client_idle_timeout": m.ClientIdle != 0,
		"member_idle_timeout": m.MemberIdle != 0, "member_connect_timeout": m.MemberConnection != 0,
	}
}

// refuseEach refuses the arguments that are set. The format is given the name of each.
func (m *mapper) refuseEach(set map[string]bool, format string) {
	for _, argument := range slices.Sorted(maps.Keys(set)) {
		if set[argument] {
			m.refuse(argument, format, argument)
		}
	}
}

func (m *mapper) checkWithoutTCP() {
	m.refuseEach(m.tcpSettings(), "%s is for TCP, and the service has no such port. Remove it or its annotation.")
	if p := m.Probe; p != nil && p.Type != TCP && p.Port == 0 {
		m.refuse("health_check", `The service has no TCP port to check over %s. Set health_check.port, or type = "TCP" to check each port in its own protocol.`, p.Type)
	}
}
