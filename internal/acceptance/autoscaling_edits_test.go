//go:build unix

package acceptance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/samber/lo"
)

// TestAccAutoscalingLimits has the node controller meet a full zone, new bounds, and too many dead workers.
func TestAccAutoscalingLimits(t *testing.T) {
	f := newFleet(t)
	spread := elastic(4)
	spread["availability_zones"] = strings.Split(need(t, "BAY_TEST_ZONES"), ",")
	spread["labels"] = vars{"worker_server_group_policy": "anti-affinity"}
	f.set(vars{"node_groups": vars{"spread": spread}})
	f.label(map[string]string{"auto_healing_enabled": "true", "auto_healing_delay": "20s"})
	f.live(func() {
		f.serving("zones", f.otherZone)
		f.serving("bounds", func() { f.changeBounds(spread) })
		f.surviving("hold", f.holdRepairs)
	})
}

// otherZone needs a small zone of one host, and three hosts in the other.
func (f *fleet) otherZone() {
	t, small := f.t, need(f.t, "BAY_TEST_SMALL_ZONE")
	f.demand("spread", 4, "10Mi")
	contains(t, "the event", f.awaitEvent("LaunchFailed", small), "Nova says")
	f.awaitSize("spread", 4)
	f.awaitFollowed()
	f.refresh()
	equal(t, "the servers in "+small, lo.CountBy(f.inGroup("spread"), func(n node) bool { return f.serverOf(n).AvailabilityZone == small }), 1)
}

func (f *fleet) changeBounds(group vars) {
	t := f.t
	group["max_node_count"] = 1
	f.apply("a lower maximum", "remove worker "+f.name+"-spread-")
	f.awaitSize("spread", 1)
	contains(t, "the event", f.awaitEvent("FailedScheduling", "limit"), "spread")

	kept := f.inGroup("spread")[0]
	f.demand("spread", 1, "10Mi")
	group["min_node_count"], group["max_node_count"] = 2, 3
	f.apply("a higher minimum")
	was := lo.Map(f.inGroup("spread"), serverID)
	equal(t, "the group's size", len(was), 2)
	equal(t, "whether its node is kept", slices.Contains(was, kept.serverID), true)

	f.demand("spread", 3, "10Mi")
	f.awaitSize("spread", 3)
	f.demand("spread", 2, "10Mi")
	f.awaitSize("spread", 2)
	f.demand("spread", 0, "10Mi")
	time.Sleep(time.Minute) // thrice the delay after which an empty node goes
	f.awaitFollowed()
	f.refresh()
	equal(t, "the servers of its minimum", lo.Map(f.inGroup("spread"), serverID), was)
}

// holdRepairs stops half of the cluster. Once the user has started one node, the controller starts the other.
func (f *fleet) holdRepairs() {
	t, stopped := f.t, f.inGroup("spread")
	for _, n := range stopped {
		noError(t, servers.Stop(t.Context(), f.cloud.nova, n.serverID).ExtractErr())
	}
	f.awaitEvent("RepairHeld", "2 of 4 nodes are unhealthy")
	time.Sleep(30 * time.Second)
	for _, n := range stopped {
		equal(t, "the server of "+n.name, f.serverOf(n).Status, "SHUTOFF")
	}
	noError(t, servers.Start(t.Context(), f.cloud.nova, stopped[0].serverID).ExtractErr())
	f.awaitEvent("Restarting", stopped[1].name)
	for _, n := range stopped {
		f.awaitWorking(n)
	}
	f.refresh()
}

// TestAccAutoscaledRotation rotates the CAs of a cluster that has one of the controller's nodes, and then needs another.
func TestAccAutoscaledRotation(t *testing.T) {
	f := newFleet(t)
	f.live(func() {
		f.demand("burst", 1, "10Mi")
		f.awaitSize("burst", 1)
		f.awaitFollowed()
		f.refresh()
		old := f.now.attributes
		f.serving("rotation", func() {
			for _, stage := range []string{"trust", "sign", "complete"} {
				f.set(vars{"ca_rotation": vars{"name": "first", "stage": stage}})
				f.apply("rotation: "+stage, f.inGroup("burst")[0].name)
			}
			contains(f.t, "the old administrator", f.now.as(old["kubeconfig.client_certificate"], old["kubeconfig.client_key"]).whoAmI(f.t), "Unauthorized")
			f.demand("burst", 2, "10Mi")
			f.awaitSize("burst", 2)
			f.awaitFollowed()
			f.refresh()
			f.now.checkReady(f.t, 1, 3)
			f.now.checkPodToPod(f.t, f.inGroup("burst")[0], f.inGroup("burst")[1])
		})
	})
}
