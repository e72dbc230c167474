package cloud

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// Port is a Neutron port.
type Port struct {
	Object
	NetworkID      string        `json:"network_id"`
	FixedIPs       []FixedIP     `json:"fixed_ips"`
	SecurityGroups []string      `json:"security_groups,omitempty"`
	AddressPairs   []AddressPair `json:"allowed_address_pairs,omitempty"`
	DeviceID       string        `json:"device_id,omitempty"`
	DeviceOwner    string        `json:"device_owner,omitempty"`
}

// FixedIP is a port's address on a subnet.
type FixedIP struct {
	SubnetID string     `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address,omitzero"`
}

// AddressPair is a further range that a port may send from.
type AddressPair struct {
	Range string `json:"ip_address"`
	MAC   string `json:"mac_address,omitempty"`
}

// Address returns the port's IPv4 address. On a lent network it may have IPv6 ones too.
func (p Port) Address() netip.Addr {
	for _, ip := range p.FixedIPs {
		if ip.Address.Is4() {
			return ip.Address
		}
	}
	return netip.Addr{}
}

// IsRouterInterfaceOn reports whether the port is a router's interface on the subnet.
func (p Port) IsRouterInterfaceOn(subnetID string) bool {
	// Distributed and highly available routers each have an owner of their own.
	isInterface := strings.HasPrefix(p.DeviceOwner, "network:router_interface") || p.DeviceOwner == "network:ha_router_replicated_interface"
	return isInterface && slices.ContainsFunc(p.FixedIPs, func(ip FixedIP) bool { return ip.SubnetID == subnetID })
}

// VIPOf returns the ID of the load balancer that Octavia made the port for, if it is a VIP port.
func (p Port) VIPOf() string {
	for _, prefix := range []string{"octavia-lb-", "ovn-lb-vip-"} {
		if id, ok := strings.CutPrefix(p.Name, prefix); ok && uuid.Validate(id) == nil {
			return id
		}
	}
	return ""
}

// ListPorts lists the ports on a network, or the project's if networkID is empty.
func (c *Client) ListPorts(ctx context.Context, networkID string) ([]Port, error) {
	query := c.inProject()
	if networkID != "" {
		query = url.Values{"network_id": {networkID}}
	}
	return list[Port](ctx, c.neutron, "ports", "ports", query)
}

// CreatePorts makes all of the ports or none. It sets no address pairs, which
// Neutron drops from a bulk request without a word.
func (c *Client) CreatePorts(ctx context.Context, ports []Port) ([]Port, error) {
	fields := make([]object, len(ports))
	for i, p := range ports {
		fields[i] = object{
			"name": p.Name, "description": p.Mark, "network_id": p.NetworkID,
			"fixed_ips": p.FixedIPs, "security_groups": p.SecurityGroups,
		}
	}
	return create[[]Port](ctx, c.neutron, fmt.Sprintf("creating %d ports", len(ports)), "ports", "ports", fields)
}

// UpdatePort writes a port's security groups and address pairs. Pairs are left
// out if there are none, as only a network's owner may send that field.
func (c *Client) UpdatePort(ctx context.Context, p Port) (Port, error) {
	fields := object{"security_groups": p.SecurityGroups}
	if len(p.AddressPairs) > 0 {
		fields["allowed_address_pairs"] = p.AddressPairs
	}
	return update[Port](ctx, c.neutron, "updating port "+p.Name, "ports/"+p.ID, "port", fields)
}
