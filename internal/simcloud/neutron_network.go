package simcloud

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
)

type network struct {
	standardAttrs
	Status       string   `json:"status"`
	AdminStateUp bool     `json:"admin_state_up"`
	Shared       bool     `json:"shared"`
	External     bool     `json:"router:external"`
	PortSecurity bool     `json:"port_security_enabled"`
	MTU          int      `json:"mtu"`
	Subnets      []string `json:"subnets"`
}

type networkCreate struct {
	creation
	AdminStateUp *bool `json:"admin_state_up"`
	PortSecurity *bool `json:"port_security_enabled"`
	MTU          int   `json:"mtu"`
}

func newNetwork(attrs standardAttrs, mtu int) *network {
	return &network{standardAttrs: attrs, Status: statusActive, AdminStateUp: true, PortSecurity: true, MTU: mtu, Subnets: []string{}}
}

func (c *Cloud) serveNetworks(s *service) {
	c.networks = collection[*network]{
		kind: "network", sample: &network{},
		notFoundKind: "NetworkNotFound", notFound: "Network %s could not be found.",
		shared: func(_ string, n *network) bool { return n.External || n.Shared },
		inUse:  c.networkInUse, release: c.releaseNetwork,
	}
	c.networks.serve(s)
	serveCreate(s, &c.networks, c.buildNetwork, anyBulk)
	serveUpdate(s, &c.networks, func(*request, *network, texts) error { return nil })
}

// AddExternalNetwork adds a network that routers and floating IPs can use. The
// first has the addresses 127.64.0.0/16, the next 127.65.0.0/16, and so on.
func (c *Cloud) AddExternalNetwork(name string) (id string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	second := byte(64 + len(c.networks.ownedBy(operatorProject)))
	n := newNetwork(newAttrs(operatorProject, name, ""), 1500)
	n.External = true
	c.networks.add(n)

	s := newSubnet(newAttrs(operatorProject, name, ""), n, netip.PrefixFrom(netip.AddrFrom4([4]byte{127, second}), 16))
	// Loopback is shared by every cloud on the machine, so keep them apart.
	s.last = netip.AddrFrom4([4]byte{127, second, byte(rand.N(255)), byte(1 + rand.N(254))})
	c.subnets.add(s)
	n.Subnets = []string{s.ID}
	return n.ID
}

// AddSharedNetwork adds a network of the operator's that every project may use, with a subnet of the same name.
func (c *Cloud) AddSharedNetwork(name, cidr string, portSecurity bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := newNetwork(newAttrs(operatorProject, name, ""), c.cfg.MTU)
	s := newSubnet(newAttrs(operatorProject, name, ""), n, netip.MustParsePrefix(cidr))
	n.Shared, n.PortSecurity, n.Subnets, s.DHCP = true, portSecurity, []string{s.ID}, true
	c.networks.add(n)
	c.subnets.add(s)
}

func (c *Cloud) buildNetwork(r *request, in networkCreate) (*network, error) {
	if in.MTU > c.cfg.MTU {
		return nil, invalidInput("Requested MTU is too big, maximum is %d", c.cfg.MTU)
	}
	n := newNetwork(in.attrs(r), cmp.Or(in.MTU, c.cfg.MTU))
	assign(&n.AdminStateUp, in.AdminStateUp)
	assign(&n.PortSecurity, in.PortSecurity)
	return n, nil
}

func (c *Cloud) networkInUse(n *network) error {
	if c.ports.has(func(p *port) bool { return p.NetworkID == n.ID && p.DeviceOwner != ownerDHCP }) {
		return conflict("NetworkInUse",
			"Unable to complete operation on network %s. There are one or more ports still in use on the network.", n.ID)
	}
	return nil
}

func (c *Cloud) releaseNetwork(n *network) {
	for _, s := range c.subnets.where(func(s *subnet) bool { return s.network == n }) {
		c.subnets.discard(s)
	}
}

// externalSubnet returns the subnet that an external network takes addresses from.
func (c *Cloud) externalSubnet(r *request, networkID, kind, notExternal string) (*subnet, error) {
	n, err := c.networks.find(r, networkID)
	if err != nil {
		return nil, err
	}
	if !n.External {
		return nil, badNeutronRequest(kind, notExternal, n.ID)
	}
	s, _ := c.subnets.get(n.Subnets[0])
	return s, nil
}
