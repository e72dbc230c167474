package acceptance

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
)

// TestAccLostRouter has no floating IP, as Neutron keeps a router that one depends on.
func TestAccLostRouter(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.set(vars{"node_count": 0, "floating_ip_enabled": false})
	var first *cluster
	s.run(s.create(func(c *cluster) { first = c }), s.update(func() {
		router := first.attributes["router_id"]
		must(routers.RemoveInterface(t.Context(), s.cloud.neutron, router, routers.RemoveInterfaceOpts{SubnetID: first.attributes["subnet_id"]}).Extract())(t)
		noError(t, routers.Delete(t.Context(), s.cloud.neutron, router).ExtractErr())
	}, func(c *cluster) {
		equal(t, "the master's server", c.masters[0].serverID, first.masters[0].serverID)
		router := must(routers.Get(t.Context(), s.cloud.neutron, c.attributes["router_id"]).Extract())(t)
		equal(t, "whether the new router has a gateway", router.GatewayInfo.NetworkID != "", true)
		s.footprint.anyPresent(t, "ports", "device_id:"+router.ID+" device_owner:network:")
	}))
}
