//go:build unix

package acceptance

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

func (l *life) repair() {
	t := l.t
	l.label(map[string]string{"nodeport_allowed_cidrs": "0.0.0.0/0"})
	l.startFrom(vars{"node_groups": vars{"spare": spares(2)}, "floating_ip_enabled": true})
	unhealthy, stopped := l.now.workers[2], l.now.workers[3]
	for _, n := range []node{unhealthy, stopped} {
		l.now.onNode(t, n, "systemd-run --on-active=5 systemctl stop kubelet")
	}
	l.now.awaitNotReady(t, unhealthy)
	l.now.awaitNotReady(t, stopped)
	l.planNothing("No node that may still run is replaced, because 2 of 5 are unhealthy")

	l.cloud.stopServer(t, stopped.serverID)
	l.apply("a dead kubelet and a stopped server", nil, unhealthy.name+": it has been NotReady", "start the stopped server of "+stopped.name)
	l.checkReplaced(unhealthy)

	l.apply("repair switched off", vars{"repair": false, "node_groups": vars{}})
	c := l.now
	c.deleteRules(t, "icmp")
	noError(t, monitors.Delete(t.Context(), l.cloud.octavia, c.apiMonitor(t)).ExtractErr())
	noError(t, floatingips.Delete(t.Context(), l.cloud.neutron, l.footprint.anyPresent(t, "floatingips", "role=node/"+c.workers[0].name)).ExtractErr())
	must(subnets.Update(t.Context(), l.cloud.neutron, c.attributes["subnet_id"], subnets.UpdateOpts{DNSNameservers: &[]string{c.masters[0].address}}).Extract())(t)
	drift := []string{"icmp", "create a floating IP for " + c.workers[0].name, "set the DNS servers"}
	l.planNothing(append(drift, "With repair = true")...)

	l.apply("repair", vars{"repair": true}, append(drift, "monitor")...)
	l.checkReplaced()
	equal(t, "whether the API has a monitor", l.now.apiMonitor(t) != "", true)
	contains(t, "the answer at the new floating IP", fetch(t, nameURL(l.now.workers[0].floatingIP, 30080)), "web-")
	equal(t, "the subnet's DNS servers", must(subnets.Get(t.Context(), l.cloud.neutron, c.attributes["subnet_id"]).Extract())(t).DNSNameservers, []string{})
}

// outages has the changes under which no workload can serve.
func (l *life) outages() {
	t := l.t
	l.startFrom(vars{"downstream": false})
	l.now.deleteRules(t, "")
	l.now.deleteAPIBalancer(t)
	l.succeed("apply", "-auto-approve")
	l.planNothing()
	l.readState()
	l.checkReplaced()
	equal(t, "the API's address", l.now.attributes["api_address"], l.was.attributes["api_address"])
	l.awaitService()
	l.now.checkPodToPod(t, l.now.workers[0], l.now.workers[1])

	l.now.setBudget(t, 0)
	l.apply("no workers", vars{"node_count": 0})
	l.apply("a worker again", vars{"node_count": 1})
	l.awaitService()
	l.now.checkFetchWeb(t)
}

// deleteRules takes the workers' ingress rules of a protocol, or of all.
func (c *cluster) deleteRules(t *testing.T, protocol string) {
	page := must(rules.List(c.cloud.neutron, rules.ListOpts{
		SecGroupID: c.attributes["worker_security_group_id"], Direction: "ingress", Protocol: protocol,
	}).AllPages(t.Context()))(t)
	for _, rule := range must(rules.ExtractRules(page))(t) {
		noError(t, rules.Delete(t.Context(), c.cloud.neutron, rule.ID).ExtractErr())
	}
}

func (c *cluster) apiMonitor(t *testing.T) string {
	lb := c.footprint.anyPresent(t, "loadbalancers", "role=api")
	page := must(pools.List(c.cloud.octavia, pools.ListOpts{LoadbalancerID: lb}).AllPages(t.Context()))(t)
	return must(pools.ExtractPools(page))(t)[0].MonitorID
}

func (c *cluster) deleteAPIBalancer(t *testing.T) {
	lb := c.footprint.anyPresent(t, "loadbalancers", "role=api")
	noError(t, loadbalancers.Delete(t.Context(), c.cloud.octavia, lb, loadbalancers.DeleteOpts{Cascade: true}).ExtractErr())
	eventually(t, "the load balancer to go", func() error {
		if err := loadbalancers.Get(t.Context(), c.cloud.octavia, lb).Err; !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}
