package infra

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// idleTimeout replaces Octavia's 50 seconds, which would cut quiet watches, logs
// and shells. It outlasts the four hours after which the kubelet ends a stream.
const idleTimeout = 5 * time.Hour

var loadBalancers = kind[cloud.LoadBalancer]{
	noun: balancer.LoadBalancer, in: cloud.LoadBalancers,
	of:   func(o *model.Observed) *model.Set[cloud.LoadBalancer] { return &o.Balancers },
	list: listBalancers, complete: observePassThrough,
	plan: func(p *task.Plan, nodes model.Roster) {
		vips := map[string]netip.Addr{model.RoleAPI: p.State.Endpoints.API, model.RoleEtcd: p.State.Endpoints.Etcd}
		for _, role := range p.Spec.Settings.Balancers() {
			planBalancer(p, role, vips[role], Members(p, nodes, role))
		}
	},
	holds: func(_ *model.Cluster, lb cloud.LoadBalancer) cloud.Amounts { return lb.Amounts() },
	inUse: func(c *model.Cluster, lb cloud.LoadBalancer) bool {
		return lb.VIP.IsValid() && (lb.VIP == c.State.Endpoints.API || lb.VIP == c.State.Endpoints.Etcd)
	},
	idle: always[cloud.LoadBalancer],
	remove: func(ctx context.Context, e *task.Env, lb cloud.LoadBalancer) error {
		return e.Octavia().Delete(ctx, lb)
	},
}

// listBalancers keeps a cluster without one from depending on Octavia, or on the role that it may ask for.
func listBalancers(ctx context.Context, o *observer, known []cloud.LoadBalancer) (found []cloud.LoadBalancer, err error) {
	if len(o.Spec.Settings.Balancers()) > 0 {
		return o.Octavia().Observe(ctx, o.State.Owner, known...)
	}
	if o.InFlight.Destroying && o.Cloud.HasLoadBalancers() {
		found, _ = o.Octavia().Observe(ctx, o.State.Owner, known...)
	}
	return found, nil
}

// observePassThrough looks for what needs the NodePorts open to anyone, if they are.
func observePassThrough(ctx context.Context, o *observer) ([]cloud.LoadBalancer, error) {
	if o.InFlight.Destroying || !o.State.Provisioned || !o.Cloud.HasLoadBalancers() || !nodePortsOpen(o.Cluster) {
		return nil, nil
	}
	all, err := o.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
	if cloud.Refused(err) && len(o.Spec.Settings.Balancers()) == 0 {
		return nil, nil // whoever may not list them has made none
	}
	for _, lb := range all {
		if lb.Provider == cloud.OVN && o.UsesSubnet(lb.SubnetID) && lb.OwnerTag.Owner != o.State.Owner {
			o.Observed.PassThrough = append(o.Observed.PassThrough, lb.Name)
		}
	}
	slices.Sort(o.Observed.PassThrough)
	return nil, err
}

// Members lists the masters that a load balancer is to send to. In a running
// cluster, a new one is added only once it has booted.
func Members(p *task.Plan, nodes model.Roster, role string) model.Nodes {
	if !p.State.Provisioned || p.Restoring {
		return nodes.Staying.Masters()
	}
	return p.Present().Masters().Where(func(master spec.Node) bool {
		isMember := slices.ContainsFunc(p.Observed.Balancers.Get(role).Tree.Pools, func(pool cloud.Pool) bool {
			return slices.ContainsFunc(pool.Members, func(m cloud.Member) bool { return m.Address == p.Port(master).Address() })
		})
		// One that is on its way out may have left etcd already.
		return isMember || (p.MayRunPods(master) && (!nodes.LeavingMasters().Has(master) || p.Observed.API == nil))
	})
}

// Rebalance points the load balancers at every master that works, but those.
func Rebalance(ctx context.Context, e *task.Env, except ...spec.Node) error {
	masters := e.Present().Masters().Without(except...).Except(e.Failed)
	now, err := e.Octavia().Observe(ctx, e.State.Owner, e.Observed.Balancers.All()...)
	if err != nil {
		return err
	}
	for _, lb := range now {
		if err := e.Octavia().WriteAll(ctx, lb, balancer.Diff(lb, BalancerSpec(e.Cluster, lb.OwnerTag.Role, masters))...); err != nil {
			return err
		}
	}
	return nil
}

// balancerMade matches the create call of a load balancer, after which its VIP is known.
func balancerMade(p *task.Plan, role string) task.After {
	return task.After{balancer.LoadBalancer.Create(p.Name(role)).Key, balancer.LoadBalancer.Replace(p.Name(role)).Key}
}

func planBalancer(p *task.Plan, role string, vip netip.Addr, masters model.Nodes) {
	lb, name, empty := p.Observed.Balancers.Get(role), p.Name(role), BalancerSpec(p.Cluster, role, nil)
	// Nodes that stay have the old address in their files.
	if p.StartingOver || (!p.State.Provisioned && p.Observed.Servers.Len() == 0) {
		vip = netip.Addr{}
	}
	// Its subnet, VIP and provider are the cluster's identity, which no edit changes.
	need, reason := empty.Amounts(), balancer.RebuildReason(lb, cloud.BalancerSpec{SubnetID: lb.SubnetID, SecondVIP: lb.SecondVIP(), FlavorID: empty.FlavorID, Zone: empty.Zone})
	need[cloud.MemberQuota] = len(masters)
	if reason != "" {
		p.Quota.Give(lb.Amounts())
	} else {
		need.Add(lb.Amounts(), -1)
	}
	p.Quota.Take(need)

	after, change, wait := task.After{nodesSubnet(p), ipv6Subnet(p), ipv6Route.Any(), masterPorts.Any()}, balancer.LoadBalancer.Create(name), balancer.LoadBalancer.Wait(name)
	await := func(ctx context.Context, e *task.Env) error {
		return e.Octavia().Await(ctx, e.Observed.Balancers.Get(role))
	}
	switch {
	case reason != "":
		change = balancer.LoadBalancer.Replace(name).Because(reason)
		if lb.MayServe() && p.State.Provisioned {
			p.Warnf("Load balancer %s may still be serving, and Octavia cannot change this in place (%s). What is behind it is out of reach until the new one is up, at the same address.", name, reason)
		}
	case lb.Status == cloud.BalancerActive:
		if writes := balancer.Diff(lb, BalancerSpec(p.Cluster, role, masters)); len(writes) > 0 || p.Has(masterPorts.Any()) {
			p.AddAll(balancer.Changes(writes), after, func(ctx context.Context, e *task.Env) error {
				// Again, now that every master has its address.
				return e.Octavia().WriteAll(ctx, lb, balancer.Diff(lb, BalancerSpec(e.Cluster, role, masters))...)
			})
		}
		return
	case lb.Status != "":
		p.Add(wait, nil, await)
		return
	case p.State.Created():
		change = change.Because("it is gone")
	}
	admission := balancer.Admission(empty.Routes[0].Listener, BalancerSpec(p.With(p.State.Baseline()), role, nil).Routes)
	p.AddAll(reconcile.Changes{change, admission}, after, func(ctx context.Context, e *task.Env) error {
		want := BalancerSpec(e.Cluster, role, masters)
		if want.VIP = vip; vip.IsValid() && want.SecondVIP.SubnetID != "" && !e.IPv6Subnet(spec.MasterGroup).Derived {
			want.SecondVIP.Address = e.State.Endpoints.IPv6API
		}
		if reason != "" {
			if err := e.Octavia().ClearFor(ctx, lb, want); err != nil {
				return err
			}
		}
		return e.Observed.Balancers.Keep(e.Octavia().Create(ctx, want))
	})
	// Apart from the create call, so that the servers boot while Octavia builds it.
	p.Add(wait.Hidden(), balancerMade(p, role), await)
}

// BalancerSpec describes the load balancer of a role.
func BalancerSpec(c *model.Cluster, role string, masters model.Nodes) cloud.BalancerSpec {
	s, traits, part := c.Spec.Settings, c.Spec.Traits(), cloud.Part{Name: c.Name(role)}
	listener := cloud.Listener{Part: part, Protocol: "TCP", Port: traits.Store.First}
	// A master is taken out within about ten seconds, and put back at its first good answer.
	monitor := cloud.Monitor{Part: part, Type: "TCP", Interval: 3, Timeout: 3, Rise: 1, Fall: 3}
	sources := []string{c.Spec.SubnetCIDR().String()}
	if role == model.RoleAPI {
		listener.Port, sources = s.APIPort, slices.Concat(c.SubnetCIDRs(), c.IPv6CIDRs(), s.Labels.CIDRs(spec.APISources))
	}
	dual, second := role == model.RoleAPI && s.DualStack(), cloud.FixedIP{}
	if dual {
		second.SubnetID = c.IPv6Subnet(spec.MasterGroup).ID
	}
	var targets []netip.AddrPort
	for _, master := range masters.Where(c.HasPort) {
		targets = append(targets, netip.AddrPortFrom(c.Port(master).Address(), uint16(listener.Port)))
		if dual && c.OnOVN() {
			targets = append(targets, netip.AddrPortFrom(c.IPv6Of(master), uint16(listener.Port)))
		}
	}

	// OVN keeps the client's address, so there the masters' security group does the admitting.
	provider, algorithm := cloud.OVN, "SOURCE_IP_PORT"
	if !c.OnOVN() {
		provider, algorithm = s.Labels[spec.OctaviaProvider], "ROUND_ROBIN"
		listener.ClientIdle, listener.MemberIdle = int(idleTimeout.Milliseconds()), int(idleTimeout.Milliseconds())
		if !slices.Contains(sources, spec.Anywhere) || (dual && !slices.Contains(sources, spec.AnywhereIPv6)) {
			listener.Sources = model.SortedSet(sources)
		}
		if role == model.RoleAPI && traits.ReadyPath != "" {
			monitor.Type, monitor.Path = "HTTPS", traits.ReadyPath
		}
	}
	pool := cloud.Pool{Part: part, Protocol: "TCP", Algorithm: algorithm, Members: cloud.NewMembers(targets, 0), Monitor: monitor}
	for i, m := range pool.Members {
		if m.Address.Is6() {
			pool.Members[i].SubnetID = second.SubnetID
		}
	}
	return cloud.BalancerSpec{
		SecondVIP: second,
		OwnerTag:  c.TagFor(role), Name: part.Name, NetworkID: c.NetworkID(), SubnetID: c.SubnetID(), Provider: provider,
		FlavorID: c.Spec.BalancerFlavorID, Zone: s.Labels[spec.BalancerZone], Routes: []cloud.Route{{Listener: listener, Pool: pool}},
	}
}
