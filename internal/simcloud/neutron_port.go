package simcloud

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
)

const (
	ownerDHCP   = "network:dhcp"
	ownerRouter = "network:router_interface"

	maxAddressPairs = 10
)

type port struct {
	standardAttrs
	NetworkID      string        `json:"network_id"`
	Status         string        `json:"status"`
	AdminStateUp   bool          `json:"admin_state_up"`
	MAC            string        `json:"mac_address"`
	FixedIPs       []fixedIP     `json:"fixed_ips"`
	DeviceID       string        `json:"device_id"`
	DeviceOwner    string        `json:"device_owner"`
	PortSecurity   bool          `json:"port_security_enabled"`
	SecurityGroups []string      `json:"security_groups"`
	AddressPairs   []addressPair `json:"allowed_address_pairs"`
	VNICType       string        `json:"binding:vnic_type"`
	Trunk          *trunkDetails `json:"trunk_details,omitempty"`

	network *network
	// carried is set on a sub-port.
	carried bool
}

type addressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address"`
}

// portSettings are the fields that both a create and an update take.
type portSettings struct {
	AdminStateUp   *bool                   `json:"admin_state_up"`
	DeviceID       *string                 `json:"device_id"`
	DeviceOwner    *string                 `json:"device_owner"`
	PortSecurity   *bool                   `json:"port_security_enabled"`
	VNICType       *string                 `json:"binding:vnic_type"`
	SecurityGroups optional[[]string]      `json:"security_groups"`
	AddressPairs   optional[[]addressPair] `json:"allowed_address_pairs"`
}

type portUpdate struct {
	texts
	portSettings
}

type portCreate struct {
	creation
	portSettings
	NetworkID string    `json:"network_id"`
	FixedIPs  []fixedIP `json:"fixed_ips"`
	// Tags are accepted and dropped, as by a Neutron without the optional driver for them.
	Tags []string `json:"tags"`
}

func newPort(attrs standardAttrs, n *network) *port {
	return &port{
		standardAttrs: attrs, NetworkID: n.ID, Status: statusDown, AdminStateUp: true, VNICType: "normal",
		MAC:      fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", rand.N(256), rand.N(256), rand.N(256)),
		FixedIPs: []fixedIP{}, SecurityGroups: []string{}, AddressPairs: []addressPair{}, network: n,
	}
}

func (p *port) on(s *subnet) bool {
	return slices.ContainsFunc(p.FixedIPs, func(ip fixedIP) bool { return ip.subnet == s })
}

func (p *port) has(address netip.Addr) bool {
	return slices.ContainsFunc(p.FixedIPs, func(ip fixedIP) bool { return ip.Address == address })
}

func (p *port) bind(deviceID, owner, status string) {
	p.DeviceID, p.DeviceOwner, p.Status = deviceID, owner, status
	p.revise()
}

func (c *Cloud) servePorts(s *service) {
	c.ports = collection[*port]{
		kind: "port", sample: &port{},
		notFoundKind: "PortNotFound", notFound: "Port %s could not be found.",
		shared: func(project string, p *port) bool { return p.network.ProjectID == project },
		inUse:  portInUse, release: c.releasePort,
	}
	c.ports.serve(s)
	serveCreate(s, &c.ports, c.buildPort, func(ports []portCreate) error {
		for i := range ports {
			ports[i].AddressPairs.value = nil // Zed's bulk path loses them without a word.
		}
		return nil
	})
	serveUpdate(s, &c.ports, func(r *request, p *port, in portUpdate) error { return c.configurePort(r, p, in.portSettings) })
}

// addServicePort adds a port that the cloud makes for its own use.
func (c *Cloud) addServicePort(s *subnet, want netip.Addr, project, name, owner, deviceID string) (*port, error) {
	ip, err := s.allocate(want)
	if err != nil {
		return nil, err
	}
	p := newPort(newAttrs(project, name, ""), s.network)
	p.FixedIPs = []fixedIP{ip}
	p.bind(deviceID, owner, statusActive)
	c.ports.add(p)
	return p, nil
}

func (c *Cloud) buildPort(r *request, in portCreate) (*port, error) {
	n, err := c.networks.find(r, in.NetworkID)
	if err != nil {
		return nil, err
	}
	if n.ProjectID != r.project && !n.Shared {
		return nil, disallowed("create_port")
	}
	if n.ProjectID != r.project && slices.ContainsFunc(in.FixedIPs, func(ip fixedIP) bool { return ip.Address.IsValid() }) {
		return nil, disallowed("create_port:fixed_ips:ip_address")
	}
	p := newPort(in.attrs(r), n)
	p.PortSecurity = n.PortSecurity
	assign(&p.PortSecurity, in.PortSecurity)
	if p.PortSecurity {
		p.SecurityGroups = []string{c.defaultGroup(r.project).ID}
	}
	if err := c.configurePort(r, p, in.portSettings); err != nil {
		return nil, err
	}
	if in.FixedIPs == nil {
		in.FixedIPs = c.onePerFamily(n)
	}
	for _, want := range in.FixedIPs {
		ip, err := c.allocateOn(r, n, want)
		if err != nil {
			free(p.FixedIPs...)
			return nil, err
		}
		p.FixedIPs = append(p.FixedIPs, ip)
	}
	return p, nil
}

// onePerFamily is what a port asks for when it names no addresses.
func (c *Cloud) onePerFamily(n *network) (wanted []fixedIP) {
	for _, version := range []int{4, 6} {
		if c.subnets.has(func(s *subnet) bool { return s.network == n && s.IPVersion == version }) {
			wanted = append(wanted, fixedIP{version: version})
		}
	}
	return wanted
}

// allocateOn takes an address from the subnet that want names or implies, or else from any.
func (c *Cloud) allocateOn(r *request, n *network, want fixedIP) (fixedIP, error) {
	if want.SubnetID != "" {
		s, err := c.subnets.find(r, want.SubnetID)
		if err != nil {
			return fixedIP{}, err
		}
		if s.network != n {
			return fixedIP{}, invalidInput("Failed to create port on network %s, because fixed_ips included invalid subnet %s", n.ID, s.ID)
		}
		return s.allocate(want.Address)
	}
	for _, s := range c.subnets.where(func(s *subnet) bool { return s.network == n && cmp.Or(want.version, s.IPVersion) == s.IPVersion }) {
		if ip, err := s.allocate(want.Address); err == nil || s.CIDR.Contains(want.Address) {
			return ip, err
		}
	}
	if want.Address.IsValid() {
		return fixedIP{}, refuseAs(http.StatusBadRequest, "InvalidIpForNetwork",
			"IP address %s is not a valid IP for any of the subnets on the specified network.", want.Address)
	}
	return fixedIP{}, errExhausted(n.ID)
}

func (c *Cloud) configurePort(r *request, p *port, in portSettings) error {
	if p.network.ProjectID != r.project && (in.PortSecurity != nil || len(in.AddressPairs.value) > 0) {
		return disallowed("update_port:allowed_address_pairs")
	}
	next := *p
	assign(&next.AdminStateUp, in.AdminStateUp)
	assign(&next.DeviceID, in.DeviceID)
	assign(&next.DeviceOwner, in.DeviceOwner)
	assign(&next.PortSecurity, in.PortSecurity)
	assign(&next.VNICType, in.VNICType)
	if in.SecurityGroups.set {
		// A set: the order of the request is not kept.
		next.SecurityGroups = orEmpty(slices.Compact(slices.Sorted(slices.Values(in.SecurityGroups.value))))
		for _, id := range next.SecurityGroups {
			if _, err := c.groups.find(r, id); err != nil {
				return err
			}
		}
	}
	if in.AddressPairs.set {
		if err := next.setAddressPairs(in.AddressPairs.value); err != nil {
			return err
		}
	}
	if !next.PortSecurity && len(next.SecurityGroups) > 0 {
		return refuseAs(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups",
			"Port security must be enabled and port must have an IP address in order to use security groups.")
	}
	if !next.PortSecurity && len(next.AddressPairs) > 0 {
		return conflict("AddressPairAndPortSecurityRequired", "Port Security must be enabled in order to have allowed address pairs on a port.")
	}
	*p = next
	return nil
}

func (p *port) setAddressPairs(pairs []addressPair) error {
	if len(pairs) > maxAddressPairs {
		return refuseAs(http.StatusBadRequest, "AllowedAddressPairExhausted", "The number of allowed address pair exceeds the maximum %d.", maxAddressPairs)
	}
	for i := range pairs {
		pair := &pairs[i]
		if _, ok := parseAddressOrPrefix(pair.Address); !ok {
			return badRequest("Invalid input for allowed_address_pairs. Reason: '%s' is not a valid IP address.", pair.Address)
		}
		if pair.MAC == "" {
			pair.MAC = p.MAC
		}
		if slices.Contains(pairs[:i], *pair) {
			return refuseAs(http.StatusBadRequest, "DuplicateAddressPairInRequest",
				"Request contains duplicate address pair: mac_address %s ip_address %s.", pair.MAC, pair.Address)
		}
	}
	p.AddressPairs = orEmpty(pairs)
	return nil
}

func parseAddressOrPrefix(s string) (netip.Prefix, bool) {
	if a, err := netip.ParseAddr(s); err == nil {
		return netip.PrefixFrom(a, a.BitLen()), true
	}
	p, err := netip.ParsePrefix(s)
	return p, err == nil
}

// portInUse protects only a router's and a trunk's ports. A server's can be deleted under it.
func portInUse(p *port) error {
	if p.Trunk != nil || p.carried {
		return conflict("PortInUseAsTrunkParent", "Port %s is currently a parent port or a subport of a trunk.", p.ID)
	}
	if p.DeviceOwner == ownerRouter {
		return conflict("ServicePortInUse", "Port %s cannot be deleted directly via the port API: has device owner %s.", p.ID, p.DeviceOwner)
	}
	return nil
}

func (c *Cloud) releasePort(p *port) {
	free(p.FixedIPs...)
	for _, ip := range c.floatingIPsOf(p) {
		ip.disassociate()
		ip.revise()
	}
}
