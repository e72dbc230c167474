package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/samber/lo"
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
	PortSecurity
	// Trunk is the one whose parent it is, if any.
	Trunk struct {
		ID string `json:"trunk_id"`
	} `json:"trunk_details,omitzero"`
}

// PortSecurity is a port's, or what the new ports of a network get.
type PortSecurity struct {
	// Security is unset on a cloud that cannot switch it off.
	Security *bool `json:"port_security_enabled,omitempty"`
}

// Unfiltered reports whether port security is switched off.
func (p PortSecurity) Unfiltered() bool { return p.Security != nil && !*p.Security }

// PluggedPort is a port with what a pod needs to know of it, which changes too often to be stored.
type PluggedPort struct {
	Port
	MAC      string `json:"mac_address"`
	Status   string `json:"status"`
	Revision int    `json:"revision_number"`
}

// pluggedFields has those of a PluggedPort. Neutron checks its policy for each field that it returns, which is most of a list's cost.
var pluggedFields = lo.FilterMap(reflect.VisibleFields(reflect.TypeFor[PluggedPort]()), func(f reflect.StructField, _ int) (string, bool) {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name, name != ""
})

// Active reports whether the port carries traffic.
func (p PluggedPort) Active() bool { return p.Status == "ACTIVE" }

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

// Address returns the port's IPv4 address. On an existing network it may have IPv6 ones too.
func (p Port) Address() netip.Addr { return p.ipv4().Address }

// SubnetID returns the subnet of that address.
func (p Port) SubnetID() string { return p.ipv4().SubnetID }

func (p Port) ipv4() FixedIP {
	return lo.FindOrElse(p.FixedIPs, FixedIP{}, func(ip FixedIP) bool { return ip.Address.Is4() })
}

// IPv6 returns the port's first address of that family, or the zero one.
func (p Port) IPv6() FixedIP {
	return lo.FindOrElse(p.FixedIPs, FixedIP{}, func(ip FixedIP) bool { return ip.Address.Is6() })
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
	return listWhere[Port](ctx, c, Ports, query)
}

// PortsWithOwnerTags lists the project's ports that have one of the ownership tags.
func (c *Client) PortsWithOwnerTags(ctx context.Context, ownerTags ...OwnerTag) ([]PluggedPort, error) {
	const tagsPerURL = 20
	var all []PluggedPort
	for some := range slices.Chunk(ownerTags, tagsPerURL) {
		query := c.inProject()
		query["fields"] = pluggedFields
		for _, ownerTag := range some {
			query.Add("description", ownerTag.String())
		}
		found, err := listWhere[PluggedPort](ctx, c, Ports, query)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(p PluggedPort) bool { return !slices.Contains(some, p.OwnerTag) })...)
	}
	return all, nil
}

// PortsWithIDs lists those that exist.
func (c *Client) PortsWithIDs(ctx context.Context, ids []string) (all []PluggedPort, err error) {
	const idsPerURL = 50
	for some := range slices.Chunk(ids, idsPerURL) {
		found, err := listWhere[PluggedPort](ctx, c, Ports, url.Values{"id": some})
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(p PluggedPort) bool { return !slices.Contains(some, p.ID) })...)
	}
	return all, nil
}

// PortsNamed lists the project's of that name.
func (c *Client) PortsNamed(ctx context.Context, name string) ([]Port, error) {
	query := c.inProject()
	query.Set("name", name)
	all, err := listWhere[Port](ctx, c, Ports, query)
	return slices.DeleteFunc(all, func(p Port) bool { return p.Name != name }), err
}

// CreateTypedPort makes one with a vnic_type. What is unset is left to its network.
func (c *Client) CreateTypedPort(ctx context.Context, p Port, vnicType string) (Port, error) {
	fields := object{"name": p.Name, "description": p.OwnerTag, "network_id": p.NetworkID, "binding:vnic_type": vnicType, "security_groups": orEmpty(p.SecurityGroups)}
	if p.FixedIPs != nil {
		fields["fixed_ips"] = p.FixedIPs
	}
	if p.Security != nil {
		fields["port_security_enabled"] = *p.Security
	}
	return createIn[Port](ctx, c, Ports, "port "+p.Name, fields)
}

// PortsOf lists the ports of a server or a router.
func (c *Client) PortsOf(ctx context.Context, deviceID string) ([]PluggedPort, error) {
	all, err := listWhere[PluggedPort](ctx, c, Ports, url.Values{"device_id": {deviceID}})
	return slices.DeleteFunc(all, func(p PluggedPort) bool { return p.DeviceID != deviceID }), err
}

// GetPort returns a port, or the zero one if it is gone.
func (c *Client) GetPort(ctx context.Context, id string) (PluggedPort, error) {
	port, err := getIn[PluggedPort](ctx, c, Ports, id)
	return port, ignoreNotFound(err)
}

// RecastPort writes a port's name, ownership tag and security groups.
func (c *Client) RecastPort(ctx context.Context, p Port) (PluggedPort, error) {
	return updateIn[PluggedPort](ctx, c, Ports, p.ID, "updating port "+p.ID,
		object{"name": p.Name, "description": p.OwnerTag, "security_groups": orEmpty(p.SecurityGroups)})
}

// CreatePorts makes all of the ports or none. It sets no address pairs, which
// an older Neutron drops from a bulk request without a word.
func (c *Client) CreatePorts(ctx context.Context, ports []Port) ([]Port, error) {
	fields := make([]object, len(ports))
	for i, p := range ports {
		fields[i] = object{
			"name": p.Name, "description": p.OwnerTag, "network_id": p.NetworkID,
			"fixed_ips": p.FixedIPs, "security_groups": orEmpty(p.SecurityGroups),
		}
	}
	doing := fmt.Sprintf("creating %d ports", len(ports))
	made, err := create[[]Port](ctx, c.neutron, doing, "ports", "ports", fields)
	// The network has port security off. It is not asked for at first, as only a network's owner may.
	if e, ok := errors.AsType[*Error](err); ok && e.Type == "PortSecurityAndIPRequiredForSecurityGroups" {
		for _, port := range fields {
			port["port_security_enabled"] = true
		}
		return create[[]Port](ctx, c.neutron, doing, "ports", "ports", fields)
	}
	return made, err
}

// UpdatePort writes a port's security groups and address pairs, and switches its security on.
// What need not be sent is left out, as only a network's owner may send those fields.
func (c *Client) UpdatePort(ctx context.Context, p Port) (Port, error) {
	fields := object{"security_groups": p.SecurityGroups}
	if p.Unfiltered() {
		fields["port_security_enabled"] = true
	}
	if len(p.AddressPairs) > 0 {
		fields["allowed_address_pairs"] = p.AddressPairs
	}
	return updateIn[Port](ctx, c, Ports, p.ID, "updating port "+p.Name, fields)
}

// AttachPort plugs a port into a running server.
func (c *Client) AttachPort(ctx context.Context, serverID string, p Port) error {
	_, err := create[object](ctx, c.nova, fmt.Sprintf("attaching port %s to server %s", p.ID, serverID),
		"servers/"+serverID+"/os-interface", "interfaceAttachment", object{"port_id": p.ID})
	return err
}

// DetachPort starts to unplug a port from its server. The port stays, with its addresses.
func (c *Client) DetachPort(ctx context.Context, p Port) error {
	return c.nova.remove(ctx, fmt.Sprintf("detaching port %s from server %s", p.ID, p.DeviceID), "servers/"+p.DeviceID+"/os-interface/"+p.ID)
}
