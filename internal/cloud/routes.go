package cloud

import (
	"context"
	"net/netip"
	"slices"
)

type route struct{ Destination netip.Prefix }

type routedRouter struct {
	Router
	Routes []route
}

// routersOn returns those with an interface on a subnet. Where the network or a router is another project's, it cannot tell.
func (c *Client) routersOn(ctx context.Context, networkID, subnetID string) (routers []routedRouter, canTell bool, err error) {
	network, err := c.FindNetwork(ctx, networkID)
	if err != nil || network.ProjectID != c.ProjectID {
		return nil, false, err
	}
	ports, err := c.ListPorts(ctx, networkID)
	for _, port := range slices.DeleteFunc(ports, func(p Port) bool { return !p.IsRouterInterfaceOn(subnetID) }) {
		router, err := getIn[routedRouter](ctx, c, Routers, port.DeviceID)
		if err != nil {
			return nil, false, ignoreNotFound(err)
		}
		routers = append(routers, router)
	}
	return routers, err == nil, err
}

// MayRoute reports whether floating IPs of an external network can work on a subnet. Where it cannot tell, it says yes.
func (c *Client) MayRoute(ctx context.Context, networkID, subnetID, externalNetworkID string) (bool, error) {
	routers, canTell, err := c.routersOn(ctx, networkID, subnetID)
	return !canTell || slices.ContainsFunc(routers, func(r routedRouter) bool { return r.Gateway.NetworkID == externalNetworkID }), err
}

// Reach returns the ranges that a subnet's routers lead to, beside the external network: their subnets
// and their routes. Where it cannot tell, it returns nil.
func (c *Client) Reach(ctx context.Context, networkID, subnetID string) (ranges []netip.Prefix, err error) {
	routers, canTell, err := c.routersOn(ctx, networkID, subnetID)
	if !canTell {
		return nil, err
	}
	var routes []route
	attached := []string{subnetID}
	for _, router := range routers {
		interfaces, err := c.PortsOf(ctx, router.ID)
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
	subnets, err := listWhere[struct {
		Subnet
		Routes []route `json:"host_routes"`
	}](ctx, c, Subnets, nil)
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
