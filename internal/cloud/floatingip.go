package cloud

import (
	"context"
	"fmt"
	"net/netip"
)

// FloatingIP is a Neutron floating IP.
type FloatingIP struct {
	Object
	Address   netip.Addr `json:"floating_ip_address"`
	NetworkID string     `json:"floating_network_id"`
	PortID    string     `json:"port_id,omitempty"`
}

// CreateFloatingIP allocates a floating IP, on a port unless portID is empty.
func (c *Client) CreateFloatingIP(ctx context.Context, ownerTag OwnerTag, externalNetworkID, portID string) (FloatingIP, error) {
	fields := object{"description": ownerTag, "floating_network_id": externalNetworkID}
	if portID != "" {
		fields["port_id"] = portID
	}
	return createIn[FloatingIP](ctx, c, FloatingIPs, "the floating IP for "+ownerTag.Role, fields)
}

// Associate points a floating IP at a port.
func (c *Client) Associate(ctx context.Context, ip FloatingIP, portID string) (FloatingIP, error) {
	return updateIn[FloatingIP](ctx, c, FloatingIPs, ip.ID, "associating floating IP "+ip.Address.String(), object{"port_id": portID})
}

// Disassociate takes a floating IP off its port.
func (c *Client) Disassociate(ctx context.Context, ip FloatingIP) error {
	_, err := updateIn[FloatingIP](ctx, c, FloatingIPs, ip.ID, "disassociating floating IP "+ip.Address.String(), object{"port_id": nil})
	return err
}

// FindExistingIP returns the project's floating IP with that address, unless it
// belongs to an owner other than the borrower, and would be released with that one.
func (c *Client) FindExistingIP(ctx context.Context, address netip.Addr, borrower Owner) (FloatingIP, error) {
	ips, err := List[FloatingIP](ctx, c, FloatingIPs)
	if err != nil {
		return FloatingIP{}, err
	}
	failure := &LookupError{Reason: fmt.Sprintf("The project has no floating IP %s. Allocate it first, or leave it out to have one allocated.", address)}
	for _, ip := range ips {
		if ip.Address == address && (ip.OwnerTag.ID == "" || ip.OwnerTag.ID == borrower.ID) {
			return ip, nil
		} else if ip.Address == address {
			failure.Reason = fmt.Sprintf("%s belongs to %s %s, and would be released with it. Allocate another.", address, ip.OwnerTag.Kind, ip.OwnerTag.Name)
		}
	}
	return FloatingIP{}, failure
}
