package simcloud

import (
	"net/http"
	"net/netip"
	"slices"
)

const maxNameservers = 5

type subnet struct {
	standardAttrs
	NetworkID   string         `json:"network_id"`
	IPVersion   int            `json:"ip_version"`
	CIDR        netip.Prefix   `json:"cidr"`
	Gateway     *netip.Addr    `json:"gateway_ip"`
	Pools       []addressRange `json:"allocation_pools"`
	DHCP        bool           `json:"enable_dhcp"`
	Nameservers []netip.Addr   `json:"dns_nameservers"`
	PoolID      string         `json:"subnetpool_id"`
	Mode        nullable       `json:"ipv6_address_mode"`

	network *network
	taken   map[netip.Addr]bool
	// last is where the search for a free address resumes. Neutron picks at
	// random, so a freed address must not be the next one given out.
	last netip.Addr
}

type addressRange struct {
	Start netip.Addr `json:"start"`
	End   netip.Addr `json:"end"`
}

type subnetCreate struct {
	creation
	NetworkID   string                `json:"network_id"`
	IPVersion   int                   `json:"ip_version"`
	CIDR        netip.Prefix          `json:"cidr"`
	Gateway     optional[*netip.Addr] `json:"gateway_ip"`
	Pools       []addressRange        `json:"allocation_pools"`
	DHCP        *bool                 `json:"enable_dhcp"`
	Nameservers []netip.Addr          `json:"dns_nameservers"`
	PoolID      string                `json:"subnetpool_id"`
	Bits        int                   `json:"prefixlen"`
	Mode        string                `json:"ipv6_address_mode"`
	Advertised  string                `json:"ipv6_ra_mode"`
}

type subnetUpdate struct {
	texts
	Nameservers optional[[]netip.Addr] `json:"dns_nameservers"`
}

func newSubnet(attrs standardAttrs, n *network, cidr netip.Prefix) *subnet {
	version, gateway, end := 4, cidr.Addr().Next(), lastAddress(cidr).Prev()
	if cidr.Addr().Is6() { // Neither end is reserved.
		version, gateway, end = 6, cidr.Addr(), lastAddress(cidr)
	}
	return &subnet{
		standardAttrs: attrs, NetworkID: n.ID, IPVersion: version, CIDR: cidr, Gateway: &gateway,
		Pools: []addressRange{{Start: gateway.Next(), End: end}}, Nameservers: []netip.Addr{},
		network: n, taken: map[netip.Addr]bool{},
	}
}

func lastAddress(p netip.Prefix) netip.Addr {
	octets := p.Addr().AsSlice()
	for bit := p.Bits(); bit < p.Addr().BitLen(); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

func (c *Cloud) serveSubnets(s *service) {
	c.subnets = collection[*subnet]{
		kind: "subnet", sample: &subnet{},
		notFoundKind: "SubnetNotFound", notFound: "Subnet %s could not be found.",
		shared: func(_ string, s *subnet) bool { return s.network.Shared || s.network.External },
		inUse:  c.subnetInUse, release: c.releaseSubnet,
	}
	c.subnets.serve(s)
	serveCreate(s, &c.subnets, c.buildSubnet, anyBulk)
	serveUpdate(s, &c.subnets, func(_ *request, sub *subnet, in subnetUpdate) error {
		if !in.Nameservers.set {
			return nil
		}
		return sub.setNameservers(in.Nameservers.value)
	})
}

func (c *Cloud) buildSubnet(r *request, in subnetCreate) (*subnet, error) {
	n, err := c.networks.find(r, in.NetworkID)
	if err != nil {
		return nil, err
	}
	if in.PoolID != "" {
		if in.CIDR, err = c.nextRange(r, in.PoolID); err != nil {
			return nil, err
		}
	}
	cidr, dhcp := in.CIDR.Masked(), in.DHCP == nil || *in.DHCP
	switch {
	case n.ProjectID != r.project:
		return nil, disallowed("create_subnet")
	case in.IPVersion == 0:
		return nil, badRequest("Failed to parse request. Required attribute 'ip_version' not specified")
	case !cidr.IsValid():
		return nil, badNeutronRequest("subnets", "a subnetpool must be specified in the absence of a cidr")
	case in.IPVersion != 4 && in.IPVersion != 6:
		return nil, badRequest("Invalid input for ip_version. Reason: %d is not in valid_values.", in.IPVersion)
	case (in.IPVersion == 4) != cidr.Addr().Is4():
		return nil, invalidInput("cidr '%s' does not match the ip_version '%d'", cidr, in.IPVersion)
	case dhcp && cidr.Bits() > cidr.Addr().BitLen()-2:
		return nil, invalidInput("Subnet has a prefix length that is incompatible with DHCP service enabled")
	case c.subnets.has(func(s *subnet) bool { return s.network == n && s.CIDR.Overlaps(cidr) }):
		return nil, invalidInput("Requested subnet with cidr: %s for network: %s overlaps with another subnet", cidr, n.ID)
	}

	s := newSubnet(in.attrs(r), n, cidr)
	s.DHCP, s.PoolID, s.Mode = dhcp, in.PoolID, nullable(in.Mode)
	if in.Gateway.set {
		s.Gateway = in.Gateway.value
	}
	if len(in.Pools) > 0 {
		s.Pools = in.Pools
	}
	if err := s.setNameservers(in.Nameservers); err != nil {
		return nil, err
	}
	if dhcp {
		if _, err := c.addServicePort(s, netip.Addr{}, r.project, "", ownerDHCP, "dhcp-"+n.ID); err != nil {
			return nil, err
		}
	}
	n.Subnets = append(n.Subnets, s.ID)
	n.revise()
	return s, nil
}

func (s *subnet) setNameservers(servers []netip.Addr) error {
	if len(servers) > maxNameservers {
		return refuseAs(http.StatusBadRequest, "DNSNameServersExhausted",
			"Unable to complete operation for %s. The number of DNS nameservers exceeds the limit %d.", s.ID, maxNameservers)
	}
	for i, server := range servers {
		if slices.Contains(servers[:i], server) {
			return badRequest("Invalid input for dns_nameservers. Reason: Duplicate nameserver '%s'.", server)
		}
	}
	s.Nameservers = orEmpty(servers)
	return nil
}

func (c *Cloud) subnetInUse(s *subnet) error {
	if c.ports.has(func(p *port) bool { return p.on(s) && p.DeviceOwner != ownerDHCP }) {
		return conflict("SubnetInUse",
			"Unable to complete operation on subnet %s: One or more ports have an IP allocation from this subnet.", s.ID)
	}
	return nil
}

func (c *Cloud) releaseSubnet(s *subnet) {
	for _, p := range c.ports.where(func(p *port) bool { return p.on(s) }) {
		c.ports.discard(p)
	}
	s.network.Subnets = without(s.network.Subnets, s.ID)
	s.network.revise()
}

// allocate takes the wanted address or, if that is the zero value, a free one.
func (s *subnet) allocate(want netip.Addr) (fixedIP, error) {
	switch {
	case !want.IsValid():
		var ok bool
		if want, ok = s.freeAfter(s.last); !ok {
			want, ok = s.freeAfter(netip.Addr{})
		}
		if !ok {
			return fixedIP{}, errExhausted(s.NetworkID)
		}
		s.last = want
	case !s.CIDR.Contains(want) || (want.Is4() && (want == s.CIDR.Addr() || want == lastAddress(s.CIDR))):
		return fixedIP{}, refuseAs(http.StatusBadRequest, "InvalidIpForSubnet", "IP address %s is not a valid IP for the specified subnet.", want)
	case s.Mode == "slaac" || s.Mode == "dhcpv6-stateless":
		return fixedIP{}, invalidInput("IPv6 address %s can not be directly assigned to a port on subnet %s as the subnet is configured for automatic addresses", want, s.ID)
	case s.taken[want]:
		return fixedIP{}, conflict("IpAddressAlreadyAllocated", "IP address %s already allocated in subnet %s", want, s.ID)
	}
	s.taken[want] = true
	return fixedIP{SubnetID: s.ID, Address: want, subnet: s}, nil
}

func (s *subnet) freeAfter(last netip.Addr) (netip.Addr, bool) {
	for _, pool := range s.Pools {
		a := pool.Start
		if a.Compare(last) <= 0 {
			a = last.Next()
		}
		for ; a.IsValid() && a.Compare(pool.End) <= 0; a = a.Next() {
			if !s.taken[a] && (s.Gateway == nil || a != *s.Gateway) {
				return a, true
			}
		}
	}
	return netip.Addr{}, false
}

func errExhausted(networkID string) error {
	return conflict("IpAddressGenerationFailure", "No more IP addresses available on network %s.", networkID)
}

// fixedIP is an address taken from a subnet.
type fixedIP struct {
	SubnetID string     `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address"`

	subnet *subnet
	// version, in a request for any address, confines it to one family.
	version int
}

func free(ips ...fixedIP) {
	for _, ip := range ips {
		delete(ip.subnet.taken, ip.Address)
	}
}
