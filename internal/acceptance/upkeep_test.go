package acceptance

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestAccUpkeep has the changes that TestAccDayTwo lacks, and those under which no workload can serve.
func TestAccUpkeep(t *testing.T) {
	l := newLife(t)
	l.set(vars{"floating_ip_enabled": true, "protected": true, "downstream": false})
	l.run(slices.Concat([]resource.TestStep{l.begin(), l.refusedDestroy()}, l.rolls(), l.damage(), l.noWorkers())...)
}

func (l *life) refusedDestroy() resource.TestStep {
	step := l.applyServices("", nothing, nil)
	step.Check, step.Destroy, step.ExpectError = nil, true, regexp.MustCompile(`is\s+protected`)
	return step
}

// replaced expects new servers for exactly those nodes, at their old addresses.
func (l *life) replaced(want ...string) func(*cluster) {
	return func(c *cluster) {
		var got []string
		for i, n := range c.nodes() {
			was := l.last.nodes()[i]
			if n.serverID != was.serverID {
				got = append(got, strings.TrimPrefix(was.name, l.name+"-"))
			}
			if n.group != "master" {
				equal(l.t, "the address of "+n.name, n.address, was.address)
			}
		}
		equal(l.t, "the replaced nodes", got, want)
	}
}

func (l *life) rolls() []resource.TestStep {
	t, flavor := l.t, l.variables["master_flavor"]
	steps := []resource.TestStep{
		l.change("one node rebuilt", vars{"rebuild": vars{l.name + "-worker-1": "once"}}, 1, 2, nothing, l.replaced("worker-1")),
		l.change("a new flavor", vars{"flavor": flavor}, 1, 2, nothing, l.replaced("worker-0", "worker-1"), func(c *cluster) {
			for _, n := range c.workers {
				equal(t, "the flavor of "+n.name, c.cloud.server(t, n.serverID).Flavor["id"], c.cloud.server(t, c.masters[0].serverID).Flavor["id"])
			}
		}),
	}
	l.label(map[string]string{"kubelet_options": "--max-pods=77"})
	return append(steps, l.change("a new option", nil, 1, 2, nothing, l.replaced("master-0", "worker-0", "worker-1"), func(c *cluster) {
		for _, n := range must(c.api.Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
			equal(t, "the pods that fit on "+n.Name, n.Status.Capacity.Pods().Value(), 77)
		}
	}))
}

// apply is a change during which the service may be down.
func (l *life) apply(what string, variables vars, cause func(), check func(*cluster)) resource.TestStep {
	l.set(variables)
	return l.applyServices(what, cause, func(get func(string) balanced) {
		c := newCluster(l.scenario, get(clusterAddress))
		check(c)
		l.last = c
	})
}

func (l *life) damage() []resource.TestStep {
	t := l.t
	off := l.apply("repair switched off", vars{"repair": false}, nothing, l.replaced())
	unmended := l.apply("damage that is only warned of", nil, func() { l.last.wreck(t) }, func(c *cluster) {
		equal(t, "the released floating IP", c.workers[0].floatingIP, "")
	})
	unmended.ConfigPlanChecks.PreApply = []plancheck.PlanCheck{plancheck.ExpectEmptyPlan()}
	return []resource.TestStep{
		off,
		unmended,
		l.apply("repair", vars{"repair": true}, nothing, func(c *cluster) {
			l.replaced()(c)
			equal(t, "the API's address", c.attributes["api_address"], l.last.attributes["api_address"])
			eventually(t, "the service", func() error { _, err := tally(t, l.web); return err })
			c.checkWritable(t)
			equal(t, "the workload in etcd", c.workloadID(t), l.since)
			contains(t, "the answer at the new floating IP", fetch(t, nameURL(c.workers[0].floatingIP, 30080)), "web-")
			c.checkPodToPod(t, c.workers[0], c.workers[1])
			equal(t, "the subnet's DNS servers", must(subnets.Get(t.Context(), c.cloud.neutron, c.attributes["subnet_id"]).Extract())(t).DNSNameservers, []string{})
		}),
	}
}

// wreck takes away the API's load balancer, the workers' rules and a floating IP, and edits the subnet.
func (c *cluster) wreck(t *testing.T) {
	ctx, neutron := t.Context(), c.cloud.neutron
	lb := c.footprint.anyPresent(t, "loadbalancers", "role=api")
	noError(t, loadbalancers.Delete(ctx, c.cloud.octavia, lb, loadbalancers.DeleteOpts{Cascade: true}).ExtractErr())
	noError(t, floatingips.Delete(ctx, neutron, c.footprint.anyPresent(t, "floatingips", "role=node/"+c.workers[0].name)).ExtractErr())
	page := must(rules.List(neutron, rules.ListOpts{SecGroupID: c.attributes["worker_security_group_id"], Direction: "ingress"}).AllPages(ctx))(t)
	for _, rule := range must(rules.ExtractRules(page))(t) {
		noError(t, rules.Delete(ctx, neutron, rule.ID).ExtractErr())
	}
	must(subnets.Update(ctx, neutron, c.attributes["subnet_id"], subnets.UpdateOpts{DNSNameservers: &[]string{c.masters[0].address}}).Extract())(t)
	eventually(t, "the load balancer to go", func() error {
		if err := loadbalancers.Get(ctx, c.cloud.octavia, lb).Err; !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func (l *life) noWorkers() []resource.TestStep {
	t := l.t
	return []resource.TestStep{
		l.apply("no workers", vars{"node_count": 0}, func() { l.last.setBudget(t, 0) }, func(c *cluster) { c.checkReady(t, 1, 0) }),
		l.apply("a worker again", vars{"node_count": 1, "protected": false}, nothing, func(c *cluster) {
			c.checkReady(t, 1, 1)
			eventually(t, "the service", func() error { _, err := tally(t, l.web); return err })
			c.checkFetchWeb(t)
		}),
	}
}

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
