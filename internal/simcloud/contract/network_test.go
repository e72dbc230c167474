package contract

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

// subnet makes a network with one subnet. DHCP costs a real cloud seconds, so it is a choice.
func (c *cloud) subnet(t *testing.T, cidr string, dhcp bool) *subnets.Subnet {
	t.Helper()
	n := must(networks.Create(ctx, c.neutron, networks.CreateOpts{Name: c.name, Description: c.name}).Extract())(t)
	cleanUp(t, func() error { return networks.Delete(ctx, c.neutron, n.ID).Err })
	opts := subnets.CreateOpts{Name: c.name, NetworkID: n.ID, CIDR: cidr, IPVersion: gophercloud.IPv4, EnableDHCP: &dhcp}
	return must(subnets.Create(ctx, c.neutron, opts).Extract())(t)
}

func (c *cloud) port(t *testing.T, opts ports.CreateOpts) *ports.Port {
	t.Helper()
	p := must(ports.Create(ctx, c.neutron, opts).Extract())(t)
	cleanUp(t, func() error { return ports.Delete(ctx, c.neutron, p.ID).Err })
	return p
}

func (c *cloud) bulkPorts(t *testing.T, count int, fields object) ([]ports.Port, error) {
	t.Helper()
	var reply struct{ Ports []ports.Port }
	err := post(c.neutron, "ports", object{"ports": slices.Repeat([]object{fields}, count)}, &reply)
	for _, p := range reply.Ports {
		cleanUp(t, func() error { return ports.Delete(ctx, c.neutron, p.ID).Err })
	}
	return reply.Ports, err
}

func (c *cloud) ports(t *testing.T, opts ports.ListOpts) []ports.Port {
	t.Helper()
	return all(t, ports.List(c.neutron, opts), ports.ExtractPorts)
}

// portsOn leaves out the port that OVN gives every network.
func (c *cloud) portsOn(t *testing.T, networkID string) []ports.Port {
	t.Helper()
	return slices.DeleteFunc(c.ports(t, ports.ListOpts{NetworkID: networkID}), func(p ports.Port) bool { return p.DeviceOwner == "network:distributed" })
}

func portID(p ports.Port) string { return p.ID }

func TestNetworks(t *testing.T) {
	c := connect(t)
	s := c.subnet(t, "10.250.0.0/24", true)

	t.Run("tags are refused in a create", func(t *testing.T) {
		err := post(c.neutron, "networks", object{"network": object{"name": c.name, "tags": []string{"a"}}}, nil)
		refused(t, err, http.StatusBadRequest, "Attribute 'tags' not allowed in POST")
	})

	t.Run("a description holds 255 characters", func(t *testing.T) {
		err := networks.Create(ctx, c.neutron, networks.CreateOpts{Description: strings.Repeat("d", 256)}).Err
		refused(t, err, http.StatusBadRequest, "exceeds maximum length of 255")
	})

	t.Run("one tag can be put twice, and keeps the others", func(t *testing.T) {
		for _, tag := range []string{"theirs", c.name, c.name} {
			check(t, attributestags.Add(ctx, c.neutron, "networks", s.NetworkID, tag).Err)
		}
		n := only(t, "tagged networks", all(t, networks.List(c.neutron, networks.ListOpts{Tags: c.name}), networks.ExtractNetworks))
		equal(t, "tags", n.Tags, []string{"theirs", c.name})
		equal(t, "subnets", n.Subnets, []string{s.ID})
	})

	t.Run("a network has an MTU", func(t *testing.T) {
		var n struct{ mtu.NetworkMTUExt }
		check(t, networks.Get(ctx, c.neutron, s.NetworkID).ExtractInto(&n))
		equal(t, "usable", n.MTU >= 1280, true)
	})

	t.Run("a subnet's first address is its gateway", func(t *testing.T) {
		equal(t, "gateway", s.GatewayIP, "10.250.0.1")
		equal(t, "pools", s.AllocationPools, []subnets.AllocationPool{{Start: "10.250.0.2", End: "10.250.0.254"}})
	})

	t.Run("name servers change, up to five", func(t *testing.T) {
		servers := []string{"192.0.2.6", "192.0.2.5", "192.0.2.4", "192.0.2.3", "192.0.2.2", "192.0.2.1"}
		updated := must(subnets.Update(ctx, c.neutron, s.ID, subnets.UpdateOpts{DNSNameservers: new(servers[:2])}).Extract())(t)
		equal(t, "name servers, in order", strings.Join(updated.DNSNameservers, " "), "192.0.2.6 192.0.2.5")
		err := subnets.Update(ctx, c.neutron, s.ID, subnets.UpdateOpts{DNSNameservers: &servers}).Err
		neutronRefused(t, err, http.StatusBadRequest, "DNSNameServersExhausted")
	})

	t.Run("DHCP takes a port in the project, which does not block a delete", func(t *testing.T) {
		c.await(t, "a port for DHCP", func() bool {
			return slices.ContainsFunc(c.ports(t, ports.ListOpts{NetworkID: s.NetworkID, ProjectID: c.project}), func(p ports.Port) bool {
				return p.DeviceOwner == "network:dhcp" || p.DeviceOwner == "network:distributed" // The second is OVN's.
			})
		})
		check(t, subnets.Delete(ctx, c.neutron, s.ID).Err)
		check(t, networks.Delete(ctx, c.neutron, s.NetworkID).Err)
		neutronRefused(t, subnets.Get(ctx, c.neutron, s.ID).Err, http.StatusNotFound, "SubnetNotFound")
	})
}

func TestPorts(t *testing.T) {
	c := connect(t)
	s := c.subnet(t, "10.250.1.0/29", false) // Five addresses.
	pair := ports.AddressPair{IPAddress: "10.100.0.0/16"}
	single := c.port(t, ports.CreateOpts{NetworkID: s.NetworkID, AllowedAddressPairs: []ports.AddressPair{pair}})
	bulk := must(c.bulkPorts(t, 2, object{
		"network_id": s.NetworkID, "description": c.name, "fixed_ips": []object{{"subnet_id": s.ID}},
		"tags": []string{"a"}, "allowed_address_pairs": []ports.AddressPair{pair},
	}))(t)

	t.Run("a single create keeps address pairs, and fills in the MAC", func(t *testing.T) {
		equal(t, "pairs", single.AllowedAddressPairs, []ports.AddressPair{{IPAddress: pair.IPAddress, MACAddress: single.MACAddress}})
	})

	t.Run("a bulk create drops address pairs and tags", func(t *testing.T) {
		c.olderThanTheLab(t)
		p := must(ports.Get(ctx, c.neutron, bulk[0].ID).Extract())(t)
		equal(t, "pairs", p.AllowedAddressPairs, nil)
		equal(t, "tags", p.Tags, nil)
	})

	t.Run("a port that names no group gets the default one", func(t *testing.T) {
		g := must(groups.Get(ctx, c.neutron, only(t, "groups", single.SecurityGroups)).Extract())(t)
		equal(t, "group", g.Name, "default")
	})

	t.Run("an update sets groups and pairs", func(t *testing.T) {
		opts := ports.UpdateOpts{SecurityGroups: &[]string{}, AllowedAddressPairs: &[]ports.AddressPair{pair}}
		p := must(ports.Update(ctx, c.neutron, bulk[0].ID, opts).Extract())(t)
		equal(t, "groups", p.SecurityGroups, nil)
		equal(t, "pair", only(t, "pairs", p.AllowedAddressPairs).IPAddress, pair.IPAddress)
		err := ports.Update(ctx, c.neutron, p.ID, ports.UpdateOpts{SecurityGroups: &[]string{absentID}}).Err
		neutronRefused(t, err, http.StatusNotFound, "SecurityGroupNotFound")
	})

	t.Run("lists filter on whole values, and page", func(t *testing.T) {
		equal(t, "by description", each(c.ports(t, ports.ListOpts{Description: c.name, Limit: 1}), portID), each(bulk, portID))
		equal(t, "by part of it", c.ports(t, ports.ListOpts{Description: c.name[:len(c.name)-1]}), nil)
	})

	t.Run("an address is given once", func(t *testing.T) {
		err := ports.Create(ctx, c.neutron, ports.CreateOpts{NetworkID: s.NetworkID, FixedIPs: single.FixedIPs}).Err
		neutronRefused(t, err, http.StatusConflict, "IpAddressAlreadyAllocated")
	})

	t.Run("a bulk create that runs out of addresses makes nothing", func(t *testing.T) {
		before := c.ports(t, ports.ListOpts{NetworkID: s.NetworkID})
		neutronRefused(t, errOf(c.bulkPorts(t, 3, object{"network_id": s.NetworkID})), http.StatusConflict, "IpAddressGenerationFailure")
		equal(t, "ports", each(c.ports(t, ports.ListOpts{NetworkID: s.NetworkID}), portID), each(before, portID))
	})

	t.Run("a port keeps its subnet and network from being deleted", func(t *testing.T) {
		neutronRefused(t, subnets.Delete(ctx, c.neutron, s.ID).Err, http.StatusConflict, "SubnetInUse")
		neutronRefused(t, networks.Delete(ctx, c.neutron, s.NetworkID).Err, http.StatusConflict, "NetworkInUse")
	})
}

func TestRoutersAndFloatingIPs(t *testing.T) {
	c := connect(t)
	s, public := c.subnet(t, "10.250.2.0/24", false), c.externalNetwork(t).ID
	gateway := &routers.GatewayInfo{NetworkID: public}
	r := must(routers.Create(ctx, c.neutron, routers.CreateOpts{Name: c.name, GatewayInfo: gateway}).Extract())(t)
	cleanUp(t, func() error { return routers.Delete(ctx, c.neutron, r.ID).Err })
	attach := func() error {
		return routers.AddInterface(ctx, c.neutron, r.ID, routers.AddInterfaceOpts{SubnetID: s.ID}).Err
	}
	detach := func() error {
		return routers.RemoveInterface(ctx, c.neutron, r.ID, routers.RemoveInterfaceOpts{SubnetID: s.ID}).Err
	}
	cleanUp(t, detach)
	p := c.port(t, ports.CreateOpts{NetworkID: s.NetworkID})
	onPort := floatingips.CreateOpts{FloatingNetworkID: public, PortID: p.ID, Description: c.name}

	t.Run("a gateway has an address, which a member cannot configure", func(t *testing.T) {
		equal(t, "has an address", len(r.GatewayInfo.ExternalFixedIPs) > 0, true)
		err := routers.Update(ctx, c.neutron, r.ID, routers.UpdateOpts{GatewayInfo: &routers.GatewayInfo{NetworkID: public, EnableSNAT: new(false)}}).Err
		neutronRefused(t, err, http.StatusForbidden, "PolicyNotAuthorized")
	})

	t.Run("a floating IP for a port with no router is 404, and none is made", func(t *testing.T) {
		neutronRefused(t, floatingips.Create(ctx, c.neutron, onPort).Err, http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound")
		equal(t, "floating IPs", all(t, floatingips.List(c.neutron, floatingips.ListOpts{Description: c.name}), floatingips.ExtractFloatingIPs), nil)
		neutronRefused(t, detach(), http.StatusNotFound, "RouterInterfaceNotFoundForSubnet")
	})

	t.Run("a floating IP needs no port, and so no router", func(t *testing.T) {
		ip := must(floatingips.Create(ctx, c.neutron, floatingips.CreateOpts{FloatingNetworkID: public}).Extract())(t)
		cleanUp(t, func() error { return floatingips.Delete(ctx, c.neutron, ip.ID).Err })
		err := floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{PortID: &p.ID}).Err
		neutronRefused(t, err, http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound")
	})

	check(t, attach())
	ip := must(floatingips.Create(ctx, c.neutron, onPort).Extract())(t)
	cleanUp(t, func() error { return floatingips.Delete(ctx, c.neutron, ip.ID).Err })

	t.Run("an interface is a port on the gateway address", func(t *testing.T) {
		iface := only(t, "interfaces", c.ports(t, ports.ListOpts{DeviceID: r.ID, NetworkID: s.NetworkID}))
		equal(t, "address", iface.FixedIPs, []ports.IP{{SubnetID: s.ID, IPAddress: s.GatewayIP}})
		neutronRefused(t, ports.Delete(ctx, c.neutron, iface.ID).Err, http.StatusConflict, "ServicePortInUse")
		refused(t, attach(), http.StatusBadRequest, s.ID)
		refused(t, routers.Delete(ctx, c.neutron, r.ID).Err, http.StatusConflict, r.ID)
	})

	t.Run("a port takes one floating IP", func(t *testing.T) {
		equal(t, "fixed address", ip.FixedIP, p.FixedIPs[0].IPAddress)
		neutronRefused(t, floatingips.Create(ctx, c.neutron, onPort).Err, http.StatusConflict, "FloatingIPPortAlreadyAssociated")
	})

	t.Run("a floating IP holds the interface and the gateway", func(t *testing.T) {
		neutronRefused(t, detach(), http.StatusConflict, "RouterInterfaceInUseByFloatingIP")
		err := routers.Update(ctx, c.neutron, r.ID, routers.UpdateOpts{GatewayInfo: &routers.GatewayInfo{}}).Err
		neutronRefused(t, err, http.StatusConflict, "RouterExternalGatewayInUseByFloatingIp")
	})

	t.Run("a floating IP's description and port change apart", func(t *testing.T) {
		described := must(floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{Description: &c.name}).Extract())(t)
		equal(t, "described", []string{described.Description, described.PortID}, []string{c.name, p.ID})
		freed := must(floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{PortID: new("")}).Extract())(t)
		equal(t, "freed", []any{freed.Description, freed.PortID, freed.FixedIP}, []any{c.name, "", ""})
	})

	t.Run("a floating IP moves, and outlives its port", func(t *testing.T) {
		other := c.port(t, ports.CreateOpts{NetworkID: s.NetworkID})
		moved := must(floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{PortID: &other.ID}).Extract())(t)
		equal(t, "port", moved.PortID, other.ID)
		check(t, ports.Delete(ctx, c.neutron, other.ID).Err)
		equal(t, "port", must(floatingips.Get(ctx, c.neutron, ip.ID).Extract())(t).PortID, "")
	})

	t.Run("each kind takes a tag", func(t *testing.T) {
		for collection, id := range map[string]string{"subnets": s.ID, "routers": r.ID, "ports": p.ID, "floatingips": ip.ID} {
			check(t, attributestags.Add(ctx, c.neutron, collection, id, "key="+c.name).Err)
			var reply map[string][]struct{ ID string }
			check(t, get(c.neutron, collection+"?tags="+url.QueryEscape("key="+c.name), &reply))
			equal(t, collection, only(t, collection, reply[collection]).ID, id)
		}
	})

	t.Run("a gateway that nothing needs can be cleared and set", func(t *testing.T) {
		for _, want := range []string{"", public} {
			updated := must(routers.Update(ctx, c.neutron, r.ID, routers.UpdateOpts{GatewayInfo: &routers.GatewayInfo{NetworkID: want}}).Extract())(t)
			equal(t, "network", updated.GatewayInfo.NetworkID, want)
		}
	})
}

func TestNeutronQuota(t *testing.T) {
	c := connect(t)
	limit := must(quotas.GetDetail(ctx, c.neutron, c.project).Extract())(t).Network.Limit
	if limit < 0 || limit > 1000 {
		t.Skipf("a limit of %d networks cannot be passed in one request", limit)
	}
	var reply struct{ Networks []networks.Network }
	err := post(c.neutron, "networks", object{"networks": slices.Repeat([]object{{"name": c.name}}, limit+1)}, &reply)
	for _, n := range reply.Networks {
		cleanUp(t, func() error { return networks.Delete(ctx, c.neutron, n.ID).Err })
	}
	refused(t, err, http.StatusConflict, `"OverQuota"`, "Quota exceeded for resources: ['network']")
}
