package contract

import (
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/subnetpools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

func TestSubnetPools(t *testing.T) {
	c := connect(t)
	pool := must(subnetpools.Create(ctx, c.neutron, subnetpools.CreateOpts{
		Name: c.name, Description: c.name, Prefixes: []string{"10.251.0.0/23"}, DefaultPrefixLen: 24, MinPrefixLen: 23,
	}).Extract())(t)
	cleanUp(t, func() error { return subnetpools.Delete(ctx, c.neutron, pool.ID).Err })
	network := must(networks.Create(ctx, c.neutron, networks.CreateOpts{Name: c.name}).Extract())(t)
	cleanUp(t, func() error { return networks.Delete(ctx, c.neutron, network.ID).Err })
	next := func() (*subnets.Subnet, error) {
		return subnets.Create(ctx, c.neutron, subnets.CreateOpts{NetworkID: network.ID, SubnetPoolID: pool.ID, IPVersion: gophercloud.IPv4, EnableDHCP: new(false)}).Extract()
	}
	first, second := must(next())(t), must(next())(t)
	equal(t, "description, ranges and a gateway", []string{pool.Description, first.CIDR, second.CIDR, second.GatewayIP}, []string{c.name, "10.251.0.0/24", "10.251.1.0/24", "10.251.1.1"})
	neutronRefused(t, errOf(next()), http.StatusInternalServerError, "SubnetAllocationError")
	neutronRefused(t, subnetpools.Delete(ctx, c.neutron, pool.ID).Err, http.StatusBadRequest, "SubnetPoolDeleteError")
}

func TestInterfaces(t *testing.T) {
	c := connect(t)
	port := c.port(t, ports.CreateOpts{NetworkID: c.subnet(t, "10.252.0.0/24", false).NetworkID, SecurityGroups: &[]string{}})
	server := must(c.boot(t, c.novaAt("2.52"), c.serverOpts(t), ""))(t)
	c.settled(t, server)
	now := func() *ports.Port { return must(ports.Get(ctx, c.neutron, port.ID).Extract())(t) }
	attach := func() error {
		return attachinterfaces.Create(ctx, c.nova, server, attachinterfaces.CreateOpts{PortID: port.ID}).Err
	}

	check(t, attach())
	equal(t, "the port's server and groups", []any{now().DeviceID, len(now().SecurityGroups)}, []any{server, 0})
	refused(t, attach(), http.StatusConflict, "still in use")
	check(t, attachinterfaces.Delete(ctx, c.nova, server, port.ID).Err)
	c.await(t, "the port to be let go", func() bool { return now().DeviceID == "" })
	equal(t, "its addresses", []any{now().MACAddress, now().FixedIPs}, []any{port.MACAddress, port.FixedIPs})
	check(t, attachinterfaces.Delete(ctx, c.nova, server, port.ID).Err) // no error tells that it was not attached
}

func TestTrunks(t *testing.T) {
	c := connect(t)
	network := ports.CreateOpts{NetworkID: c.subnet(t, "10.252.0.0/24", false).NetworkID}
	parent, first, second := c.port(t, network), c.port(t, network), c.port(t, network)
	trunk := must(trunks.Create(ctx, c.neutron, trunks.CreateOpts{Name: c.name, Description: c.name, PortID: parent.ID}).Extract())(t)
	cleanUp(t, func() error { return trunks.Delete(ctx, c.neutron, trunk.ID).Err })
	add := func(port *ports.Port, vlan int) error {
		return trunks.AddSubports(ctx, c.neutron, trunk.ID, trunks.AddSubportsOpts{Subports: []trunks.Subport{{PortID: port.ID, SegmentationType: "vlan", SegmentationID: vlan}}}).Err
	}
	remove := func(port *ports.Port) error {
		return trunks.RemoveSubports(ctx, c.neutron, trunk.ID, trunks.RemoveSubportsOpts{Subports: []trunks.RemoveSubport{{PortID: port.ID}}}).Err
	}
	var shown struct {
		Port struct {
			Trunk object `json:"trunk_details"`
		}
	}
	check(t, get(c.neutron, "ports/"+parent.ID, &shown))
	equal(t, "the description, and the parent's trunk", []any{trunk.Description, shown.Port.Trunk["trunk_id"]}, []any{c.name, trunk.ID})

	check(t, add(first, 7))
	refused(t, add(first, 8), http.StatusConflict)
	neutronRefused(t, add(second, 7), http.StatusConflict, "DuplicateSubPort")
	refused(t, ports.Delete(ctx, c.neutron, first.ID).Err, http.StatusConflict, "subport")
	refused(t, ports.Delete(ctx, c.neutron, parent.ID).Err, http.StatusConflict, "parent")
	neutronRefused(t, remove(second), http.StatusNotFound, "SubPortNotFound")
	check(t, remove(first))
	check(t, add(second, 7))
	check(t, trunks.Delete(ctx, c.neutron, trunk.ID).Err)
	check(t, ports.Delete(ctx, c.neutron, second.ID).Err)
}
