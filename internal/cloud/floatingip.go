package cloud

import (
	"context"
	"fmt"
	"net/netip"
)

// LastingRole is that of a floating IP which is to outlast its owner. It is a stored format.
const LastingRole = "lasting-floating-ip"

// FloatingIP is a Neutron floating IP.
type FloatingIP struct {
	Object
	Address   netip.Addr `json:"floating_ip_address"`
	NetworkID string     `json:"floating_network_id"`
	PortID    string     `json:"port_id,omitempty"`
}

// CreateFloatingIP allocates a floating IP, on a port unless portID is empty. With subnets, it is from the first that has one left.
func (c *Client) CreateFloatingIP(ctx context.Context, ownerTag OwnerTag, externalNetworkID, portID string, subnetIDs ...string) (FloatingIP, error) {
	fields := object{"description": ownerTag, "floating_network_id": externalNetworkID}
	if portID != "" {
		fields["port_id"] = portID
	}
	if len(subnetIDs) > 0 {
		fields["subnet_id"] = subnetIDs[0]
	}
	ip, err := createIn[FloatingIP](ctx, c, FloatingIPs, "the floating IP for "+ownerTag.Role, fields)
	if Refused(err) && len(subnetIDs) > 1 {
		return c.CreateFloatingIP(ctx, ownerTag, externalNetworkID, portID, subnetIDs[1:]...)
	}
	return ip, err
}

// Disown makes a floating IP the user's.
func (c *Client) Disown(ctx context.Context, ip Object) error {
	_, err := updateIn[FloatingIP](ctx, c, FloatingIPs, ip.ID, "leaving floating IP "+ip.ID+" to the project", object{"description": "Kept from " + ip.OwnerTag.Name})
	return err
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
