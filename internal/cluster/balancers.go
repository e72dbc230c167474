package cluster

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// idleMilliseconds replaces Octavia's 50 seconds, which would cut quiet watches, logs
// and shells. It outlasts the four hours after which the kubelet ends a stream.
const idleMilliseconds = int(5 * time.Hour / time.Millisecond)

func (c *comparison) balancers() {
	vips := map[string]netip.Addr{roleAPI: c.record.Endpoints.API, roleEtcd: c.record.Endpoints.Etcd}
	for _, role := range c.want.Settings.Balancers() {
		c.balancer(role, vips[role])
	}
}

// balanced lists the masters that a load balancer is to send to. In a running
// cluster, a new one is added only once it has booted.
func (c *comparison) balanced(lb cloud.LoadBalancer) []spec.Node {
	if !c.record.Served || c.restoring {
		return where(c.nodes, spec.Node.Master)
	}
	return where(c.presentMasters(), func(master spec.Node) bool {
		address := c.seen.Ports.Get(nodeRole(master)).Address()
		isMember := slices.ContainsFunc(lb.Tree.Pools, func(p cloud.Pool) bool {
			return slices.ContainsFunc(p.Members, func(m cloud.Member) bool { return m.Address == address })
		})
		// One that is on its way out may have left etcd already.
		going := slices.Contains(c.superseded, master) || slices.Contains(c.leaving, master)
		return isMember || (c.mayRunPods(master) && (!going || c.seen.Cluster == nil))
	})
}

// rebalance points the load balancers at every master that works, but one.
func (r *run) rebalance(ctx context.Context, except spec.Node) error {
	masters := where(r.presentMasters(), func(n spec.Node) bool { return n != except && r.broken(n) == "" })
	now, err := r.balancers().Observe(ctx, r.record.Owner, r.seen.Balancers.All()...)
	if err != nil {
		return err
	}
	for _, lb := range now {
		if err := r.balancers().Write(ctx, lb, balancer.Diff(lb, r.balancerSpec(lb.Mark.Role, masters))); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) balancer(role string, vip netip.Addr) {
	lb, name, key := c.seen.Balancers.Get(role), "load balancer "+c.name(role), keyBalancer+role
	// Nodes that stay have the old address in their files.
	if c.startOver || (!c.record.Served && c.seen.Servers.Len() == 0) {
		vip = netip.Addr{}
	}
	masters := c.balanced(lb)
	need := c.balancerSpec(role, nil).Amounts()
	need[cloud.MemberQuota] = len(masters)
	if lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting {
		c.give(lb.Amounts())
	} else {
		need.Add(lb.Amounts(), -1)
	}
	c.take(need)
	before := view{record: c.record, seen: c.seen, want: c.record.baseline()}.balancerSpec(role, nil).Routes
	admission := balancer.Admission(c.balancerSpec(role, nil).Routes[0].Listener, before)
	create := func(ctx context.Context, r *run) error {
		want := r.balancerSpec(role, masters)
		want.VIP = vip
		return r.seen.Balancers.Keep(r.balancers().Create(ctx, want))
	}
	replace := func(ctx context.Context, r *run) error {
		if err := r.balancers().Delete(ctx, lb); err != nil {
			return err
		}
		return create(ctx, r)
	}
	await := func(ctx context.Context, r *run) error { return r.balancers().Await(ctx, r.seen.Balancers.Get(role)) }

	after := []string{keySubnet, keyMasterPorts}
	switch lb.Status {
	case "":
		line := converge.Change{What: "create " + name}
		if c.record.Created() {
			line.Why = "it is gone"
		}
		c.plan(converge.Changes{line, admission}, key, after, create)
	case cloud.BalancerFailed, cloud.BalancerDeleting:
		c.plan(converge.Changes{converge.Disruption("replace "+name, "its status is "+lb.Status), admission}, key, after, replace)
	case cloud.BalancerActive:
		if writes := balancer.Diff(lb, c.balancerSpec(role, masters)); len(writes) > 0 || c.planned(keyMasterPorts) {
			c.plan(balancer.Changes(writes), "", after, func(ctx context.Context, r *run) error {
				// Again, now that every master has its address.
				return r.balancers().Write(ctx, lb, balancer.Diff(lb, r.balancerSpec(role, masters)))
			})
		}
		return
	default:
		c.add("wait for "+name, keyBalancerUp+role, nil, await)
		return
	}
	// Apart from the create call, so that the servers boot while it is provisioned.
	c.add("", keyBalancerUp+role, []string{key}, await)
}

func (v view) balancerSpec(role string, masters []spec.Node) cloud.BalancerSpec {
	s, part := v.want.Settings, cloud.Part{Name: v.name(role)}
	listener := cloud.Listener{Part: part, Protocol: "TCP", Port: v.want.traits().Store.First}
	// A master is taken out within about ten seconds, and put back at its first good answer.
	monitor := cloud.Monitor{Part: part, Type: "TCP", Interval: 3, Timeout: 3, Rise: 1, Fall: 3}
	sources := []string{v.want.subnetCIDR().String()}
	if role == roleAPI {
		listener.Port, sources = s.APIPort, append(sources, s.Labels.CIDRs(spec.APISources)...)
	}
	var targets []netip.AddrPort
	for _, master := range masters {
		if port := v.seen.Ports.Get(nodeRole(master)); port.ID != "" {
			targets = append(targets, netip.AddrPortFrom(port.Address(), uint16(listener.Port)))
		}
	}

	// OVN keeps the client's address, so there the masters' security group does the admitting.
	provider, algorithm := cloud.OVN, "SOURCE_IP_PORT"
	if !v.onOVN() {
		provider, algorithm = s.Labels[spec.OctaviaProvider], "ROUND_ROBIN"
		listener.ClientIdle, listener.MemberIdle = idleMilliseconds, idleMilliseconds
		if !slices.Contains(sources, spec.Anywhere) {
			listener.Sources = sortedSet(sources)
		}
		if path := v.want.traits().ReadyPath; role == roleAPI && path != "" {
			monitor.Type, monitor.Path = "HTTPS", path
		}
	}
	pool := cloud.Pool{Part: part, Protocol: "TCP", Algorithm: algorithm, Members: cloud.NewMembers(targets, 0), Monitor: monitor}
	return cloud.BalancerSpec{
		Mark: v.mark(role), Name: part.Name, NetworkID: v.networkID(), SubnetID: v.subnetID(), Provider: provider,
		Routes: []cloud.Route{{Listener: listener, Pool: pool}},
	}
}

func (v view) onOVN() bool {
	return v.record.OnOVN || v.want.Settings.Labels[spec.OctaviaProvider] == cloud.OVN ||
		v.seen.Balancers.Get(roleAPI).Provider == cloud.OVN
}
