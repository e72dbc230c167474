package simcloud

import (
	"net/http"
	"net/netip"
	"slices"
)

type floatingIP struct {
	standardAttrs
	NetworkID    string      `json:"floating_network_id"`
	Address      netip.Addr  `json:"floating_ip_address"`
	Status       string      `json:"status"`
	PortID       nullable    `json:"port_id"`
	RouterID     nullable    `json:"router_id"`
	FixedAddress *netip.Addr `json:"fixed_ip_address"`

	allocation fixedIP
}

type floatingIPCreate struct {
	creation
	NetworkID    string     `json:"floating_network_id"`
	Address      netip.Addr `json:"floating_ip_address"`
	SubnetID     string     `json:"subnet_id"`
	PortID       string     `json:"port_id"`
	FixedAddress netip.Addr `json:"fixed_ip_address"`
}

type floatingIPUpdate struct {
	texts
	PortID       optional[string] `json:"port_id"`
	FixedAddress netip.Addr       `json:"fixed_ip_address"`
}

func (c *Cloud) serveFloatingIPs(s *service) {
	c.floatingIPs = collection[*floatingIP]{
		kind: "floatingip", sample: &floatingIP{},
		notFoundKind: "FloatingIPNotFound", notFound: "Floating IP %s could not be found",
		release: func(ip *floatingIP) { free(ip.allocation) },
	}
	c.floatingIPs.serve(s)
	serveCreate(s, &c.floatingIPs, c.buildFloatingIP, nil)
	serveUpdate(s, &c.floatingIPs, func(r *request, ip *floatingIP, in floatingIPUpdate) error {
		if in.Name != nil {
			return unrecognizedAttribute("name")
		}
		if !in.PortID.set {
			return nil
		}
		return c.associate(r, ip, in.PortID.value, in.FixedAddress)
	})
}

func (c *Cloud) buildFloatingIP(r *request, in floatingIPCreate) (*floatingIP, error) {
	if in.Name != nil {
		return nil, unrecognizedAttribute("name")
	}
	if in.Address.IsValid() {
		return nil, disallowed("create_floatingip:floating_ip_address")
	}
	s, err := c.externalSubnet(r, in.NetworkID, "floatingip", "Network %s is not a valid external network")
	if err != nil {
		return nil, err
	}
	if in.SubnetID != "" {
		var found bool
		if s, found = c.subnets.get(in.SubnetID); !found || s.NetworkID != in.NetworkID {
			return nil, badNeutronRequest("floatingip", "Subnet %s is not on network %s", in.SubnetID, in.NetworkID)
		}
	}
	ip := &floatingIP{standardAttrs: in.attrs(r), NetworkID: in.NetworkID}
	if err := c.associate(r, ip, in.PortID, in.FixedAddress); err != nil {
		return nil, err
	}
	ip.allocation, err = s.allocate(netip.Addr{})
	ip.Address = ip.allocation.Address
	return ip, err
}

// associate points ip at a port, even if it is in use on another, or at none.
func (c *Cloud) associate(r *request, ip *floatingIP, portID string, address netip.Addr) error {
	if portID == "" {
		ip.disassociate()
		return nil
	}
	p, err := c.ports.find(r, portID)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(p.FixedIPs, func(f fixedIP) bool { return f.Address.Is4() }) {
		return badNeutronRequest("floatingip", "Cannot add floating IP to port %s that has no fixed IPv4 addresses", p.ID)
	}
	i := slices.IndexFunc(p.FixedIPs, func(f fixedIP) bool { return f.Address.Is4() && (!address.IsValid() || f.Address == address) })
	if i < 0 {
		return badNeutronRequest("floatingip", "Port %s does not have fixed ip %s", p.ID, address)
	}
	fixed := p.FixedIPs[i]

	rt, ok := c.routers.first(func(rt *router) bool {
		_, joined := c.interfaceOn(rt, fixed.subnet)
		return joined && rt.Gateway != nil && rt.Gateway.NetworkID == ip.NetworkID
	})
	if !ok {
		return refuseAs(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.",
			ip.NetworkID, fixed.SubnetID, p.ID)
	}
	for _, other := range c.floatingIPsOf(p) {
		if other != ip && other.NetworkID == ip.NetworkID && *other.FixedAddress == fixed.Address {
			return conflict("FloatingIPPortAlreadyAssociated",
				"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP on external network %s.",
				other.Address, ip.ID, p.ID, fixed.Address, ip.NetworkID)
		}
	}
	ip.Status, ip.PortID, ip.RouterID, ip.FixedAddress = statusActive, nullable(p.ID), nullable(rt.ID), &fixed.Address
	return nil
}

func (ip *floatingIP) disassociate() {
	ip.Status, ip.PortID, ip.RouterID, ip.FixedAddress = statusDown, "", "", nil
}

func (c *Cloud) floatingIPsOf(p *port) []*floatingIP {
	return c.floatingIPs.where(func(ip *floatingIP) bool { return string(ip.PortID) == p.ID })
}
