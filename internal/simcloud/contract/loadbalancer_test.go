package contract

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/providers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// balancer is a load balancer under test.
type balancer struct {
	*cloud
	octavia *gophercloud.ServiceClient
	id      string
}

func (c *cloud) balancerOpts(subnetID string) loadbalancers.CreateOpts {
	return loadbalancers.CreateOpts{
		Name: c.name, Tags: []string{c.name}, VipSubnetID: subnetID, VipAddress: "10.250.5.100",
		Listeners: []listeners.CreateOpts{{
			Name: "api", Protocol: listeners.ProtocolTCP, ProtocolPort: 6443, Tags: []string{c.name},
			DefaultPool: &pools.CreateOpts{
				Name: "api", Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
				Members: []pools.CreateMemberOpts{{Address: "10.250.5.11", ProtocolPort: 6443}, {Address: "10.250.5.12", ProtocolPort: 6443}},
				Monitor: &monitors.CreateOpts{Type: monitors.TypeTCP, Delay: 5, Timeout: 3, MaxRetries: 1},
			},
		}},
	}
}

func (c *cloud) createBalancer(t *testing.T, octavia *gophercloud.ServiceClient, opts loadbalancers.CreateOpts) (*loadbalancers.LoadBalancer, error) {
	t.Helper()
	if opts.Provider == "" {
		opts.Provider = provider(t, octavia, false)
	}
	lb, err := loadbalancers.Create(ctx, octavia, opts).Extract()
	if err == nil {
		t.Cleanup(func() { balancer{cloud: c, octavia: octavia, id: lb.ID}.delete(t) })
	}
	return lb, err
}

// status is empty once the load balancer is gone.
func (b balancer) status(t *testing.T) string {
	t.Helper()
	lb, err := loadbalancers.Get(ctx, b.octavia, b.id).Extract()
	if gone(err) {
		return ""
	}
	check(t, err)
	return lb.ProvisioningStatus
}

func (b balancer) settled(t *testing.T) (status string) {
	t.Helper()
	b.await(t, "the load balancer to settle", func() bool {
		status = b.status(t)
		return !strings.HasPrefix(status, "PENDING_")
	})
	return status
}

func (b balancer) applied(t *testing.T, err error) {
	t.Helper()
	check(t, err)
	equal(t, "status", b.settled(t), "ACTIVE")
}

func (b balancer) delete(t *testing.T) {
	t.Helper()
	// OVN now and then fails the first.
	for try := 0; try < 2 && b.settled(t) != ""; try++ {
		check(t, loadbalancers.Delete(ctx, b.octavia, b.id, loadbalancers.DeleteOpts{Cascade: true}).Err)
	}
	equal(t, "status after the delete", b.settled(t), "")
}

func TestRefusedLoadBalancers(t *testing.T) {
	c := connect(t)
	octavia := c.client(t, signin.LoadBalancer)
	s := c.subnet(t, "10.250.5.0/24", false)
	pool := func(o *loadbalancers.CreateOpts) *pools.CreateOpts { return o.Listeners[0].DefaultPool }

	for name, tc := range map[string]struct {
		edit   func(*loadbalancers.CreateOpts)
		status int
		phrase string
		// leaks is whether the refusal comes after Octavia has made the VIP's port.
		leaks bool
	}{
		"an unknown provider":     {func(o *loadbalancers.CreateOpts) { o.Provider = "absent" }, 400, "is not enabled", false},
		"a port out of range":     {func(o *loadbalancers.CreateOpts) { o.Listeners[0].ProtocolPort = 65536 }, 400, "Invalid input", false},
		"a pool with no name":     {func(o *loadbalancers.CreateOpts) { pool(o).Name = "" }, 400, "Pools must be named", true},
		"a repeated member":       {func(o *loadbalancers.CreateOpts) { pool(o).Members[1] = pool(o).Members[0] }, 409, "Another member", true},
		"a path on a TCP monitor": {func(o *loadbalancers.CreateOpts) { pool(o).Monitor.(*monitors.CreateOpts).URLPath = "/" }, 400, "url_path", true},
	} {
		t.Run(name, func(t *testing.T) {
			opts := c.balancerOpts(s.ID)
			tc.edit(&opts)
			refused(t, errOf(c.createBalancer(t, octavia, opts)), tc.status, `"faultstring"`, tc.phrase)
			left := c.ports(t, ports.ListOpts{NetworkID: s.NetworkID, ProjectID: c.project, DeviceOwner: "Octavia"})
			equal(t, "left a port behind", len(left) > 0, tc.leaks)
			for _, p := range left {
				check(t, ports.Delete(ctx, c.neutron, p.ID).Err)
			}
		})
	}

	t.Run("an address in use", func(t *testing.T) {
		opts := c.balancerOpts(s.ID)
		c.port(t, ports.CreateOpts{NetworkID: s.NetworkID, FixedIPs: []ports.IP{{IPAddress: opts.VipAddress}}})
		refused(t, errOf(c.createBalancer(t, octavia, opts)), http.StatusConflict, `"faultstring"`)
	})
}

func TestLoadBalancer(t *testing.T) {
	c := connect(t)
	octavia := c.client(t, signin.LoadBalancer)
	s := c.subnet(t, "10.250.5.0/24", false)

	lb := must(c.createBalancer(t, octavia, c.balancerOpts(s.ID)))(t)
	b := balancer{cloud: c, octavia: octavia, id: lb.ID}
	listenerID, pool := only(t, "listeners", lb.Listeners).ID, only(t, "pools", lb.Pools)
	members := func(t *testing.T) map[string]string {
		t.Helper()
		ids := map[string]string{}
		for _, m := range all(t, pools.ListMembers(octavia, pool.ID, pools.ListMembersOpts{Limit: 1}), pools.ExtractMembers) {
			ids[m.Address] = m.ID
		}
		return ids
	}

	t.Run("nothing changes while it is pending", func(t *testing.T) {
		equal(t, "status in the reply", lb.ProvisioningStatus, "PENDING_CREATE")
		err := listeners.Update(ctx, octavia, listenerID, listeners.UpdateOpts{Name: new("api")}).Err
		if b.status(t) != "PENDING_CREATE" {
			t.Skip("the build ended too soon to tell")
		}
		refused(t, err, http.StatusConflict, `"faultstring"`, "is immutable")
	})

	b.applied(t, nil)

	t.Run("it is found by its tag, and names a listed provider", func(t *testing.T) {
		found := only(t, "load balancers", all(t, loadbalancers.List(octavia, loadbalancers.ListOpts{ProjectID: c.project, Tags: []string{c.name}}), loadbalancers.ExtractLoadBalancers))
		both := loadbalancers.ListOpts{Tags: []string{c.name, "absent"}}
		equal(t, "with a second tag", len(all(t, loadbalancers.List(octavia, both), loadbalancers.ExtractLoadBalancers)), 0)
		equal(t, "address", found.VipAddress, "10.250.5.100")
		equal(t, "its listener, by ID only", []any{found.Listeners[0].ID, found.Listeners[0].ProtocolPort}, []any{listenerID, 0})
		names := each(all(t, providers.List(octavia, nil), providers.ExtractProviders), func(p providers.Provider) string { return p.Name })
		equal(t, "provider listed", slices.Contains(names, found.Provider), true)
	})

	t.Run("the link to the next page forgets the filters", func(t *testing.T) {
		var next string
		check(t, loadbalancers.List(octavia, loadbalancers.ListOpts{Tags: []string{c.name}, Limit: 1}).EachPage(ctx,
			func(_ context.Context, page pagination.Page) (more bool, err error) {
				next, err = page.NextPageURL()
				return false, err
			}))
		equal(t, "query", must(url.Parse(next))(t).Query(), url.Values{"limit": {"1"}, "marker": {lb.ID}})
	})

	t.Run("its VIP is a port of the project, down, that holds the subnet", func(t *testing.T) {
		vip := only(t, "ports", c.ports(t, ports.ListOpts{NetworkID: s.NetworkID, DeviceOwner: "Octavia", ProjectID: c.project}))
		equal(t, "port", []any{vip.ID, vip.Name, vip.DeviceID, vip.Status}, []any{lb.VipPortID, "octavia-lb-" + lb.ID, "lb-" + lb.ID, "DOWN"})
		equal(t, "ports on the network, with the operator's", len(c.ports(t, ports.ListOpts{NetworkID: s.NetworkID})) > 1, true)
		neutronRefused(t, subnets.Delete(ctx, c.neutron, s.ID).Err, http.StatusConflict, "SubnetInUse")
	})

	t.Run("the status tree has members, but no listener's port", func(t *testing.T) {
		l := only(t, "listeners", must(loadbalancers.GetStatuses(ctx, octavia, lb.ID).Extract())(t).Loadbalancer.Listeners)
		p := only(t, "pools", l.Pools)
		equal(t, "members", each(p.Members, func(m pools.Member) string { return m.Address }), []string{"10.250.5.11", "10.250.5.12"})
		equal(t, "listener's port", l.ProtocolPort, 0)
		equal(t, "monitor, whose key gophercloud does not know", p.Monitor.ID, "")
	})

	t.Run("a listener's timeouts and ranges change", func(t *testing.T) {
		current := func() listeners.Listener {
			return only(t, "listeners", all(t, listeners.List(octavia, listeners.ListOpts{LoadbalancerID: lb.ID}), listeners.ExtractListeners))
		}
		for _, filter := range []string{"loadbalancer_id", "load_balancer_id"} {
			for id, want := range map[string]int{lb.ID: 1, absentID: 0} {
				var reply struct{ Listeners []object }
				check(t, get(octavia, "lbaas/listeners?"+filter+"="+id, &reply))
				equal(t, "listeners by "+filter, len(reply.Listeners), want)
			}
		}
		l := current()
		equal(t, "defaults", []any{l.TimeoutClientData, l.TimeoutMemberData, l.DefaultPoolID, l.Tags}, []any{50000, 50000, pool.ID, []string{c.name}})
		opts := listeners.UpdateOpts{TimeoutClientData: new(3600000), AllowedCIDRs: &[]string{"192.0.2.7/24", "198.51.100.0/24"}}
		b.applied(t, listeners.Update(ctx, octavia, listenerID, opts).Err)
		equal(t, "timeout", current().TimeoutClientData, 3600000)
		equal(t, "ranges, without host bits", current().AllowedCIDRs, []string{"192.0.2.0/24", "198.51.100.0/24"})
		b.applied(t, listeners.Update(ctx, octavia, listenerID, listeners.UpdateOpts{AllowedCIDRs: &[]string{}}).Err)
		equal(t, "ranges", current().AllowedCIDRs, nil)
	})

	t.Run("a batch replaces the members, and keeps those that it repeats", func(t *testing.T) {
		before := members(t)
		b.applied(t, pools.BatchUpdateMembers(ctx, octavia, pool.ID, []pools.BatchUpdateMemberOpts{
			{Address: "10.250.5.12", ProtocolPort: 6443}, {Address: "10.250.5.13", ProtocolPort: 6443, SubnetID: &s.ID},
		}).Err)
		after := members(t)
		equal(t, "members", slices.Collect(maps.Keys(after)), []string{"10.250.5.12", "10.250.5.13"})
		b.applied(t, pools.DeleteMember(ctx, octavia, pool.ID, after["10.250.5.13"]).Err)
		equal(t, "members", members(t), map[string]string{"10.250.5.12": before["10.250.5.12"]})
	})

	t.Run("a pool has one monitor", func(t *testing.T) {
		opts := monitors.CreateOpts{PoolID: pool.ID, Type: monitors.TypeHTTPS, URLPath: "/readyz", Delay: 5, Timeout: 3, MaxRetries: 1}
		refused(t, monitors.Create(ctx, octavia, opts).Err, http.StatusConflict, "already has a health monitor")
		b.applied(t, monitors.Delete(ctx, octavia, must(pools.Get(ctx, octavia, pool.ID).Extract())(t).MonitorID).Err)
		m, err := monitors.Create(ctx, octavia, opts).Extract()
		b.applied(t, err)
		equal(t, "monitor", must(pools.Get(ctx, octavia, pool.ID).Extract())(t).MonitorID, m.ID)
	})

	t.Run("a pool outlives its listener", func(t *testing.T) {
		b.applied(t, listeners.Delete(ctx, octavia, listenerID).Err)
		refused(t, listeners.Get(ctx, octavia, listenerID).Err, http.StatusNotFound)
		equal(t, "listeners", must(pools.Get(ctx, octavia, pool.ID).Extract())(t).Listeners, nil)
	})

	t.Run("only a cascade deletes it, with its ports", func(t *testing.T) {
		refused(t, loadbalancers.Delete(ctx, octavia, lb.ID, nil).Err, http.StatusBadRequest, "it has children")
		b.delete(t)
		refused(t, pools.Get(ctx, octavia, pool.ID).Err, http.StatusNotFound)
		equal(t, "ports", len(c.portsOn(t, s.NetworkID)), 0)
	})
}
