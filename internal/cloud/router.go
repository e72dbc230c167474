package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Router is a Neutron router.
type Router struct {
	Object
	Gateway struct {
		NetworkID string `json:"network_id"`
	} `json:"external_gateway_info,omitzero"`
}

// Reach returns the ranges that a subnet's routers lead to, beside the external network: their subnets
// and their routes. Where the network or a router is another project's, it cannot tell, and returns nil.
func (c *Client) Reach(ctx context.Context, networkID, subnetID string) ([]netip.Prefix, error) {
	network, err := c.FindNetwork(ctx, networkID)
	if err != nil || network.ProjectID != c.ProjectID {
		return nil, err
	}
	ports, err := c.ListPorts(ctx, networkID)
	if err != nil {
		return nil, err
	}
	type route struct{ Destination netip.Prefix }
	var routes []route
	attached := []string{subnetID}
	for _, port := range slices.DeleteFunc(ports, func(p Port) bool { return !p.IsRouterInterfaceOn(subnetID) }) {
		router, err := get[struct{ Routes []route }](ctx, c.neutron, "reading router "+port.DeviceID, "routers/"+port.DeviceID, "router")
		if err != nil {
			return nil, ignoreNotFound(err)
		}
		interfaces, err := c.PortsOf(ctx, port.DeviceID)
		if err != nil {
			return nil, err
		}
		routes = append(routes, router.Routes...)
		for _, p := range interfaces {
			for _, ip := range p.FixedIPs {
				attached = append(attached, ip.SubnetID)
			}
		}
	}
	subnets, err := list[struct {
		Subnet
		Routes []route `json:"host_routes"`
	}](ctx, c.neutron, "subnets", "subnets", nil)
	var ranges []netip.Prefix
	for _, s := range subnets {
		if slices.Contains(attached, s.ID) {
			ranges, routes = append(ranges, s.CIDR), append(routes, s.Routes...)
		}
	}
	for _, r := range routes {
		ranges = append(ranges, r.Destination)
	}
	return ranges, err
}

// ListRouters lists the project's routers.
func (c *Client) ListRouters(ctx context.Context) ([]Router, error) {
	return list[Router](ctx, c.neutron, "routers", "routers", c.inProject())
}

// MayRoute reports whether floating IPs of an external network can work on a
// subnet. Where the network or a router is another project's, it cannot tell, and says yes.
func (c *Client) MayRoute(ctx context.Context, networkID, subnetID, externalNetworkID string) (bool, error) {
	network, err := c.FindNetwork(ctx, networkID)
	if err != nil || network.ProjectID != c.ProjectID {
		return true, err
	}
	ports, err := c.ListPorts(ctx, networkID)
	for _, port := range ports {
		if !port.IsRouterInterfaceOn(subnetID) {
			continue
		}
		router, err := get[Router](ctx, c.neutron, "reading router "+port.DeviceID, "routers/"+port.DeviceID, "router")
		if err != nil || router.Gateway.NetworkID == externalNetworkID {
			return true, ignoreNotFound(err)
		}
	}
	return false, err
}

// CreateRouter makes a router, with a gateway if there is an external network.
func (c *Client) CreateRouter(ctx context.Context, ownerTag OwnerTag, name, externalNetworkID string) (Router, error) {
	fields := object{"name": name, "description": ownerTag}
	if externalNetworkID != "" {
		fields["external_gateway_info"] = object{"network_id": externalNetworkID}
	}
	return create[Router](ctx, c.neutron, "creating router "+name, "routers", "router", fields)
}

// SetGateway connects a router to an external network.
func (c *Client) SetGateway(ctx context.Context, r Router, externalNetworkID string) (Router, error) {
	return update[Router](ctx, c.neutron, "setting the gateway of router "+r.Name, "routers/"+r.ID, "router",
		object{"external_gateway_info": object{"network_id": externalNetworkID}})
}

// AttachSubnet gives a router an interface on a subnet.
func (c *Client) AttachSubnet(ctx context.Context, r Router, subnetID string) error {
	err := c.neutron.send(ctx, request{
		doing: "attaching the subnet to router " + r.Name, method: http.MethodPut,
		path: "routers/" + r.ID + "/add_router_interface", body: object{"subnet_id": subnetID},
	}, nil)
	// It is no true PUT: after a lost reply, the second try is refused.
	if e, ok := errors.AsType[*Error](err); ok && e.Status == http.StatusBadRequest && strings.Contains(e.Message, "already has a port on subnet") {
		return nil
	}
	return err
}

// DetachSubnet removes a router's interface on a subnet, if it has one.
func (c *Client) DetachSubnet(ctx context.Context, r Router, subnetID string) error {
	return ignoreNotFound(c.neutron.send(ctx, request{
		doing: "detaching the subnet from router " + r.Name, method: http.MethodPut,
		path: "routers/" + r.ID + "/remove_router_interface", body: object{"subnet_id": subnetID},
	}, nil))
}

// DeleteRoutedNetwork takes a network off its routers, and deletes it with its subnets.
// It changes nothing while the network has any other port.
func (c *Client) DeleteRoutedNetwork(ctx context.Context, network Network) error {
	ports, err := c.ListPorts(ctx, network.ID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(ports, func(p Port) bool { return !strings.HasPrefix(p.DeviceOwner, "network:") }); i >= 0 {
		return fmt.Errorf("network %s stays, as port %s is still on it", network.Name, ports[i].ID)
	}
	for _, port := range ports {
		for _, ip := range port.FixedIPs {
			if !port.IsRouterInterfaceOn(ip.SubnetID) {
				continue
			}
			if err := c.DetachSubnet(ctx, Router{Object: Object{ID: port.DeviceID, Name: port.DeviceID}}, ip.SubnetID); err != nil {
				return err
			}
		}
	}
	return c.Delete(ctx, Networks, network.Object)
}
