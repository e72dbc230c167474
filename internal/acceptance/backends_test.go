package acceptance

import "testing"

func TestAccHostGW(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.set(map[string]any{"master_count": 3, "node_count": 2})
	s.label(map[string]string{"flannel_backend": "host-gw"})
	s.run(s.create(func(c *cluster) {
		c.checkReady(t, 3, 2)
		c.checkTraffic(t, c.workers[0], c.workers[1], hostGWOverhead)
		// The masters' security group admits routed packets by other rules than the workers'.
		t.Run("pod on a master", func(t *testing.T) { c.checkPodToPod(t, c.workers[0], c.masters[2]) })
	}))
}

func TestAccUDP(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.label(map[string]string{"flannel_backend": "udp"})
	s.run(s.create(func(c *cluster) {
		c.checkReady(t, 1, 1)
		c.checkTraffic(t, c.masters[0], c.workers[0], udpOverhead)
	}))
}
