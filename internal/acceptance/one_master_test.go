package acceptance

import "testing"

func TestAccOneMaster(t *testing.T) {
	s := newScenario(t, "example.tf")
	s.run(s.create(func(c *cluster) {
		c.checkReady(t, 1, 2)
		groups := map[string]bool{}
		for _, worker := range c.workers {
			groups[c.nodeObject(t, worker).Labels["magnum.openstack.org/nodegroup"]] = true
		}
		equal(t, "the workers' groups", groups, map[string]bool{"default-worker": true, "big": true})
		equal(t, "floating IPs", len(s.footprint.ids("floatingips")), 1)
		c.checkPodToPod(t, c.workers[0], c.workers[1])
		t.Run("Secrets are encrypted in etcd", c.checkEncrypted)
		t.Run("pods are kept from the metadata address", c.checkMetadataRule)
		t.Run("a worker cannot act as another node", c.checkNodeIdentity)
		t.Run("Nova shows no secret", c.checkNovaShowsNoSecret)
	}))
}
