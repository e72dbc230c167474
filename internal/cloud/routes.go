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

// MayLeadOut reports whether a subnet has a way beyond its router's other subnets. Where it cannot tell, it says yes.
func (c *Client) MayLeadOut(ctx context.Context, s Subnet) (bool, error) {
	if !s.Gateway.IsValid() {
		return false, nil
	}
	routers, canTell, err := c.routersOn(ctx, s.NetworkID, s.ID)
	return !canTell || slices.ContainsFunc(routers, func(r routedRouter) bool { return r.Gateway.NetworkID != "" || len(r.Routes) > 0 }), err
}

// Surroundings is what a subnet's routers lead to, beside the external network.
type Surroundings struct {
	// Known is false where the network or a router is another project's. Subnets then has all that the project sees.
	Known bool
	// Subnets has the subnet itself too.
	Subnets []Subnet
	// Gateways has, for each subnet's ID, that of the router which has its gateway address, if any.
	Gateways map[string]string
	routes   []route
}

// Reaches reports whether a subnet or a route has the address.
func (s Surroundings) Reaches(address netip.Addr) bool {
	return slices.ContainsFunc(s.Subnets, func(subnet Subnet) bool { return subnet.CIDR.Contains(address) }) ||
		slices.ContainsFunc(s.routes, func(r route) bool { return r.Destination.Contains(address) })
}

// Around returns a subnet's surroundings.
func (c *Client) Around(ctx context.Context, networkID, subnetID string) (Surroundings, error) {
	routers, canTell, err := c.routersOn(ctx, networkID, subnetID)
	if err != nil {
		return Surroundings{}, err
	}
	around, attached, routerAt := Surroundings{Known: canTell, Gateways: map[string]string{}}, []string{subnetID}, map[FixedIP]string{}
	for _, router := range routers {
		interfaces, err := c.PortsOf(ctx, router.ID)
		if err != nil {
			return Surroundings{}, err
		}
		around.routes = append(around.routes, router.Routes...)
		for _, p := range interfaces {
			for _, ip := range p.FixedIPs {
				attached, routerAt[ip] = append(attached, ip.SubnetID), router.ID
			}
		}
	}
	subnets, err := listWhere[struct {
		Subnet
		Routes []route `json:"host_routes"`
	}](ctx, c, Subnets, nil)
	for _, s := range subnets {
		around.Gateways[s.ID] = routerAt[FixedIP{SubnetID: s.ID, Address: s.Gateway}]
		if !canTell || slices.Contains(attached, s.ID) {
			around.Subnets, around.routes = append(around.Subnets, s.Subnet), append(around.routes, s.Routes...)
		}
	}
	return around, err
}

// TakenRange is that of a subnet, or of a pool from which subnets are to come.
type TakenRange struct {
	Object
	CIDR netip.Prefix
}

// RangesOf returns those of the subnets, and of the pools of the clusters that own any of them.
func (c *Client) RangesOf(ctx context.Context, around Surroundings) (taken []TakenRange, err error) {
	pools, err := List[SubnetPool](ctx, c, SubnetPools)
	for _, pool := range pools {
		if pool.OwnerTag.ID != "" && slices.ContainsFunc(around.Subnets, func(s Subnet) bool { return s.OwnerTag.Owner == pool.OwnerTag.Owner }) {
			for _, prefix := range pool.Prefixes {
				taken = append(taken, TakenRange{pool.Object, prefix})
			}
		}
	}
	for _, s := range around.Subnets {
		taken = append(taken, TakenRange{s.Object, s.CIDR})
	}
	return taken, err
}
