package cloud

import (
	"context"
	"net/netip"
)

// FloatingIP is a Neutron floating IP.
type FloatingIP struct {
	Object
	Address   netip.Addr `json:"floating_ip_address"`
	NetworkID string     `json:"floating_network_id"`
	PortID    string     `json:"port_id,omitempty"`
}

// ListFloatingIPs lists the project's floating IPs.
func (c *Client) ListFloatingIPs(ctx context.Context) ([]FloatingIP, error) {
	return list[FloatingIP](ctx, c.neutron, "floatingips", "floatingips", c.inProject())
}

// CreateFloatingIP allocates a floating IP, on a port unless portID is empty.
func (c *Client) CreateFloatingIP(ctx context.Context, mark Mark, externalNetworkID, portID string) (FloatingIP, error) {
	fields := object{"description": mark, "floating_network_id": externalNetworkID}
	if portID != "" {
		fields["port_id"] = portID
	}
	return create[FloatingIP](ctx, c.neutron, "creating the floating IP for "+mark.Role, "floatingips", "floatingip", fields)
}

// Associate points a floating IP at a port.
func (c *Client) Associate(ctx context.Context, ip FloatingIP, portID string) (FloatingIP, error) {
	return update[FloatingIP](ctx, c.neutron, "associating floating IP "+ip.Address.String(), "floatingips/"+ip.ID, "floatingip", object{"port_id": portID})
}
