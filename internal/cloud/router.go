package cloud

import (
	"context"
	"fmt"
	"net/http"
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

// CreateRouter makes a router, with a gateway if there is an external network.
func (c *Client) CreateRouter(ctx context.Context, ownerTag OwnerTag, name, externalNetworkID string) (Router, error) {
	fields := object{"name": name, "description": ownerTag}
	if externalNetworkID != "" {
		fields["external_gateway_info"] = object{"network_id": externalNetworkID}
	}
	return createIn[Router](ctx, c, Routers, "router "+name, fields)
}

// SetGateway connects a router to an external network.
func (c *Client) SetGateway(ctx context.Context, r Router, externalNetworkID string) (Router, error) {
	return updateIn[Router](ctx, c, Routers, r.ID, "setting the gateway of router "+r.Name,
		object{"external_gateway_info": object{"network_id": externalNetworkID}})
}

// AttachSubnet gives a router an interface on a subnet.
func (c *Client) AttachSubnet(ctx context.Context, r Router, subnetID string) error {
	err := c.neutron.send(ctx, request{
		doing: "attaching the subnet to router " + r.Name, method: http.MethodPut,
		path: "routers/" + r.ID + "/add_router_interface", body: object{"subnet_id": subnetID},
	}, nil)
	// It is no true PUT: after a lost reply, the second try is refused.
	if HasStatus(err, http.StatusBadRequest) {
		ports, listErr := c.PortsOf(ctx, r.ID)
		if listErr != nil || slices.ContainsFunc(ports, func(p PluggedPort) bool { return p.IsRouterInterfaceOn(subnetID) }) {
			return listErr
		}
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
	if i := slices.IndexFunc(ports, func(p Port) bool { return !strings.HasPrefix(p.DeviceOwner, "network:") && !p.ChecksForOVN() }); i >= 0 {
		return fmt.Errorf("network %s stays, as port %s is still on it", network.Name, ports[i].ID)
	}
	if err := c.DeleteCheckPorts(ctx, ports); err != nil {
		return err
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
