package simcloud

import (
	"encoding/json"
	"net/http"
	"net/netip"
)

type router struct {
	standardAttrs
	Status       string   `json:"status"`
	AdminStateUp bool     `json:"admin_state_up"`
	Gateway      *gateway `json:"external_gateway_info"`
}

type gateway struct {
	NetworkID string    `json:"network_id"`
	SNAT      *bool     `json:"enable_snat"`
	FixedIPs  []fixedIP `json:"external_fixed_ips"`
}

type routerCreate struct {
	creation
	AdminStateUp *bool   `json:"admin_state_up"`
	Gateway      gateway `json:"external_gateway_info"`
}

type routerUpdate struct {
	texts
	Gateway optional[gateway] `json:"external_gateway_info"`
}

func (c *Cloud) serveRouters(s *service) {
	c.routers = collection[*router]{
		kind: "router", sample: &router{},
		notFoundKind: "RouterNotFound", notFound: "Router %s could not be found",
		inUse: c.routerInUse, release: (*router).clearGateway,
	}
	c.routers.serve(s)
	serveCreate(s, &c.routers, c.buildRouter, nil)
	serveUpdate(s, &c.routers, func(r *request, rt *router, in routerUpdate) error {
		if !in.Gateway.set {
			return nil
		}
		return c.setGateway(r, rt, in.Gateway.value, "update_router")
	})
	s.handle("PUT /v2.0/routers/{id}/add_router_interface", http.StatusOK, c.changeInterface(c.addInterface))
	s.handle("PUT /v2.0/routers/{id}/remove_router_interface", http.StatusOK, c.changeInterface(c.removeInterface))
}

func (c *Cloud) buildRouter(r *request, in routerCreate) (*router, error) {
	rt := &router{standardAttrs: in.attrs(r), Status: statusActive, AdminStateUp: true}
	assign(&rt.AdminStateUp, in.AdminStateUp)
	return rt, c.setGateway(r, rt, in.Gateway, "create_router")
}

func (c *Cloud) setGateway(r *request, rt *router, want gateway, action string) error {
	switch {
	case want.SNAT != nil:
		return disallowed(action + ":external_gateway_info:enable_snat")
	case want.FixedIPs != nil:
		return disallowed(action + ":external_gateway_info:external_fixed_ips")
	case rt.Gateway != nil && rt.Gateway.NetworkID == want.NetworkID:
		return nil
	case c.floatingIPs.has(func(ip *floatingIP) bool { return string(ip.RouterID) == rt.ID }):
		return conflict("RouterExternalGatewayInUseByFloatingIp",
			"Gateway cannot be updated for router %s, since a gateway to external network %s is required by one or more floating IPs.",
			rt.ID, rt.Gateway.NetworkID)
	case want.NetworkID == "":
		rt.clearGateway()
		return nil
	}
	s, err := c.externalSubnet(r, want.NetworkID, "router", "Network %s is not an external network")
	if err != nil {
		return err
	}
	ip, err := s.allocate(netip.Addr{})
	if err != nil {
		return err
	}
	rt.clearGateway()
	rt.Gateway = &gateway{NetworkID: want.NetworkID, SNAT: new(true), FixedIPs: []fixedIP{ip}}
	return nil
}

func (rt *router) clearGateway() {
	if rt.Gateway != nil {
		free(rt.Gateway.FixedIPs...)
		rt.Gateway = nil
	}
}

func (c *Cloud) interfaces(rt *router) []*port {
	return c.ports.where(func(p *port) bool { return p.DeviceOwner == ownerRouter && p.DeviceID == rt.ID })
}

func (c *Cloud) interfaceOn(rt *router, s *subnet) (*port, bool) {
	return c.ports.first(func(p *port) bool { return p.DeviceOwner == ownerRouter && p.DeviceID == rt.ID && p.on(s) })
}

func (c *Cloud) routerInUse(rt *router) error {
	if len(c.interfaces(rt)) > 0 {
		return conflict("RouterInUse", "Router %s still has ports", rt.ID)
	}
	return nil
}

func (c *Cloud) changeInterface(change func(*router, *subnet) (*port, error)) handler {
	return func(r *request) (any, error) {
		rt, err := c.routers.target(r, "update")
		if err != nil {
			return nil, err
		}
		var in struct {
			SubnetID string `json:"subnet_id"`
		}
		if err := json.Unmarshal(r.body, &in); err != nil || in.SubnetID == "" {
			return nil, refuse(http.StatusNotImplemented, "The simulated cloud takes a router interface only by subnet_id.")
		}
		s, err := c.subnets.find(r, in.SubnetID)
		if err != nil {
			return nil, err
		}
		p, err := change(rt, s)
		if err != nil {
			return nil, err
		}
		rt.revise()
		return object{
			"id": rt.ID, "tenant_id": rt.ProjectID, "port_id": p.ID,
			"network_id": s.NetworkID, "subnet_id": s.ID, "subnet_ids": []string{s.ID},
		}, nil
	}
}

func (c *Cloud) addInterface(rt *router, s *subnet) (*port, error) {
	if s.Gateway == nil {
		return nil, badNeutronRequest("router", "Subnet for router interface must have a gateway IP")
	}
	for _, p := range c.interfaces(rt) {
		for _, ip := range p.FixedIPs {
			if other := ip.subnet; other.CIDR.Overlaps(s.CIDR) {
				return nil, badNeutronRequest("router", "Cidr %s of subnet %s overlaps with cidr %s of subnet %s", s.CIDR, s.ID, other.CIDR, other.ID)
			}
		}
	}
	return c.addServicePort(s, *s.Gateway, rt.ProjectID, "", ownerRouter, rt.ID)
}

func (c *Cloud) removeInterface(rt *router, s *subnet) (*port, error) {
	p, ok := c.interfaceOn(rt, s)
	if !ok {
		return nil, refuseAs(http.StatusNotFound, "RouterInterfaceNotFoundForSubnet", "Router %s has no interface on subnet %s", rt.ID, s.ID)
	}
	if c.floatingIPs.has(func(ip *floatingIP) bool { return string(ip.RouterID) == rt.ID && s.CIDR.Contains(*ip.FixedAddress) }) {
		return nil, conflict("RouterInterfaceInUseByFloatingIP",
			"Router interface for subnet %s on router %s cannot be deleted, as it is required by one or more floating IPs.", s.ID, rt.ID)
	}
	c.ports.discard(p)
	return p, nil
}
