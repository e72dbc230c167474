// Package balancer brings an Octavia load balancer in line with its description,
// for clusters and services alike. Diff is pure; Operator makes the calls.
package balancer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// The kinds of object that a plan changes in Octavia.
const (
	LoadBalancer reconcile.Kind = "load balancer"
	listenerKind reconcile.Kind = "listener"
	allowList    reconcile.Kind = "allow-list"
	poolKind     reconcile.Kind = "pool"
	poolMembers  reconcile.Kind = "pool members"
	monitorKind  reconcile.Kind = "health monitor"
	policyKind   reconcile.Kind = "policy"
)

// Write is one call to Octavia. Writes must be made in order, one at a time.
type Write struct {
	reconcile.Change
	do func(context.Context, *cloud.Client) error
	// removes has the IDs of the parts that the write takes away.
	removes []string
}

func (w Write) deletesListener() bool {
	return w.Kind == listenerKind && (w.Action == reconcile.Delete || w.Action == reconcile.Replace)
}

func (w Write) updatesPool() bool { return w.Kind == poolKind && w.Action == reconcile.Update }

// Changes returns what the writes do.
func Changes(writes []Write) reconcile.Changes {
	return reconcile.Each(writes, func(w Write) reconcile.Change { return w.Change })
}

// Finish returns the write that takes cloud.UnfinishedTag off a load balancer.
func Finish(lb cloud.LoadBalancer, ownerTag cloud.OwnerTag) Write {
	tags := slices.DeleteFunc(cloud.BalancerSpec{OwnerTag: ownerTag}.Tags(lb.Tags), func(tag string) bool { return tag == cloud.UnfinishedTag })
	return Write{Change: LoadBalancer.Update(lb.Name).To("finished").As("tag load balancer {name} as finished"), do: func(ctx context.Context, c *cloud.Client) error {
		return c.UpdatePart(ctx, cloud.LoadBalancers, lb.ID, cloud.Settings{"tags": tags})
	}}
}

type differ struct {
	lb     cloud.LoadBalancer
	want   cloud.BalancerSpec
	writes []Write
	// kept has the IDs of the listeners and pools that serve a wanted route.
	kept map[string]bool
	// policyPools has the ID of each pool that policies send to, by its name, once that is planned.
	policyPools map[string]*string
	// The rest is for OVN: the addresses of the members that go, and the writes that come after all removals.
	ovn, deletesPool bool
	dropped          map[netip.Addr]bool
	last             []Write
}

// Diff returns the writes that turn a load balancer into the one wanted. A
// listener gets a pool only once that is complete, and removals come last, so
// traffic to whatever stays is never cut. Listeners that others added stay.
func Diff(lb cloud.LoadBalancer, want cloud.BalancerSpec) []Write {
	if lb.Provider == cloud.OVN {
		return diffOVN(lb, want)
	}
	return diff(lb, want, false).writes
}

// diff can be told at the start what it finds out only at the end: that a pool goes.
func diff(lb cloud.LoadBalancer, want cloud.BalancerSpec, deletesPool bool) *differ {
	d := &differ{lb: lb, want: want, kept: map[string]bool{}, policyPools: map[string]*string{}, ovn: lb.Provider == cloud.OVN, dropped: map[netip.Addr]bool{}, deletesPool: deletesPool}
	d.renewCertificates()
	settings := want.Settings().Beyond(lb.Settings())
	if !slices.Contains(lb.Tags, want.OwnerTag.Tag()) || !slices.Contains(lb.Tags, want.OwnerTag.String()) {
		settings["tags"] = want.Tags(lb.Tags)
	}
	d.update(LoadBalancer, want.Name, cloud.LoadBalancers, lb.ID, settings)
	for _, route := range want.Routes {
		d.route(route)
	}
	for _, l := range lb.Tree.Listeners {
		switch {
		case d.kept[l.ID]:
		case l.OwnedBy(want.OwnerTag.Owner):
			d.delete(listenerKind.Delete(l.Name), cloud.Listeners, l.Part)
		default:
			d.kept[l.PoolID] = true
			for _, policy := range l.Policies {
				d.kept[policy.PoolID] = true
			}
		}
	}
	for _, p := range lb.Tree.Pools {
		if !d.kept[p.ID] && p.OwnedBy(want.OwnerTag.Owner) {
			d.delete(poolKind.Delete(p.Name), cloud.Pools, p.Part)
			d.drop(p.Members, nil)
			d.deletesPool = true
		}
	}
	d.writes = append(d.writes, d.last...)
	return d
}

func (d *differ) route(want cloud.Route) {
	var have cloud.Listener
	for _, l := range d.lb.Tree.Listeners {
		if l.Port == want.Listener.Port && transport(l.Protocol) == transport(want.Listener.Protocol) {
			have = l
		}
	}
	pool := d.choosePool(have, want.Pool)
	d.kept[have.ID], d.kept[pool.ID] = true, true
	name, unfit := want.Listener.Name, have.Status == cloud.BalancerFailed || have.Protocol != want.Listener.Protocol
	// An allow-list holds before the members that it is for are in.
	if sources := want.Listener.Sources; have.ID != "" && !unfit && len(sources) > 0 {
		d.admit(name, &have, sources)
	}
	poolID := new(string)
	if want.Pool.Name != "" {
		poolID = d.pool(pool, want.Pool)
	}
	d.preparePools(want.Listener.Policies)

	if have.ID != "" && unfit {
		d.delete(listenerKind.Replace(have.Name).As("delete listener {name}, which is in ERROR or of another protocol"), cloud.Listeners, have.Part)
		have.ID = ""
	}
	if have.ID == "" {
		d.createListener(want.Listener, poolID)
		return
	}
	// Last, so that an allow-list holds until the members that it was for are out.
	defer d.admit(name, new(have), want.Listener.Sources)
	have.Sources = want.Listener.Sources
	settings := want.Listener.Settings().Beyond(have.Settings())
	if want.Pool.Name == "" && have.PoolID != "" {
		settings["default_pool_id"] = nil
	} else if want.Pool.Name != "" && (pool.ID == "" || pool.ID != have.PoolID) {
		settings["default_pool_id"] = poolID
	}
	// Untagged, it would stay open once its port is no longer wanted.
	if !have.OwnedBy(d.want.OwnerTag.Owner) {
		settings["tags"] = d.want.Tags(have.Tags)
	}
	// Whatever a request goes to next is there before what it went to is gone.
	stale := d.policies(name, &have.ID, have.Policies, want.Listener.Policies)
	d.update(listenerKind, name, cloud.Listeners, have.ID, settings)
	for _, policy := range stale {
		change := policyKind.Delete(name + " " + cmp.Or(policy.Name, policy.ID))
		// One that is off may be what this apply has left half made.
		d.delete(change.WithIf(policy.Enabled(), reconcile.Destructive), cloud.Policies, policy.Part)
	}
}

// createListener keeps it shut until it has its policies.
func (d *differ) createListener(l cloud.Listener, poolID *string) {
	id, shut := new(string), len(l.Policies) > 0
	l.Up = new(!shut)
	change := listenerKind.Create(l.Name).To(fmt.Sprintf("%s %d, for %s", l.Protocol, l.Port, audience(l.Sources))).As("create listener {name}: {value}")
	d.add(change.With(reconcile.Access), func(ctx context.Context, c *cloud.Client) (err error) {
		*id, err = c.CreateListener(ctx, d.want, d.lb.ID, *poolID, l)
		return err
	})
	if d.policies(l.Name, id, nil, l.Policies); shut {
		d.enable(listenerKind, l.Name, cloud.Listeners, id)
	}
}

func (d *differ) enable(kind reconcile.Kind, name string, part cloud.Collection, id *string) {
	settings := cloud.Settings{"admin_state_up": true}
	d.add(setting(kind, name, settings).Hidden(), func(ctx context.Context, c *cloud.Client) error { return c.UpdatePart(ctx, part, *id, settings) })
}

// admit changes a listener's allow-list, if it differs.
func (d *differ) admit(name string, l *cloud.Listener, sources []string) {
	was := *l
	l.Sources = sources
	if settings := l.Settings().Beyond(was.Settings()); len(settings) > 0 {
		d.add(admitting(name, sources).Because("it admits "+audience(was.Sources)+" now"), func(ctx context.Context, c *cloud.Client) error {
			return c.UpdatePart(ctx, cloud.Listeners, was.ID, settings)
		})
	}
}

func admitting(listener string, sources []string) reconcile.Change {
	return allowList.Update(listener).To(audience(sources)).With(reconcile.Access).As("let listener {name} admit {value}")
}

func audience(sources []string) string {
	return cmp.Or(strings.Join(slices.Sorted(slices.Values(sources)), ", "), "anyone")
}

// transport is what a listener's port number is exclusive within.
func transport(protocol string) string {
	if protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

// choosePool prefers the listener's own pool, then one of the right name that an
// interrupted apply has left. It returns the zero pool if a new one is needed.
func (d *differ) choosePool(listener cloud.Listener, want cloud.Pool) cloud.Pool {
	usable := func(p cloud.Pool) bool {
		if d.ovn && p.Persistence.Type != "" && want.Persistence.Type == "" {
			return false // only its deletion switches affinity off
		}
		return p.ID != "" && !d.kept[p.ID] && p.Protocol == want.Protocol && p.Status != cloud.BalancerFailed && p.OwnedBy(d.want.OwnerTag.Owner)
	}
	own := d.lb.Tree.Pool(listener.PoolID)
	wantedByOtherRoute := own.Name != want.Name && slices.ContainsFunc(d.want.Pools(), func(p cloud.Pool) bool { return p.Name == own.Name && p.Protocol == own.Protocol })
	if usable(own) && !wantedByOtherRoute {
		return own
	}
	return lo.FindOrElse(d.lb.Tree.Pools, cloud.Pool{}, func(p cloud.Pool) bool { return usable(p) && p.Name == want.Name })
}

// pool returns where the pool's ID is, or will be once it has been created.
func (d *differ) pool(have, want cloud.Pool) (id *string) {
	id, name := &have.ID, want.Name
	if have.ID == "" {
		have.Tags = want.Tags
		d.add(poolKind.Create(name), func(ctx context.Context, c *cloud.Client) (err error) {
			*id, err = c.CreatePool(ctx, d.want, d.lb.ID, want)
			return err
		})
	} else {
		settings := want.Settings().Beyond(have.Settings())
		if tags := withFollowing(have.Tags, want); !slices.Equal(tags, have.Tags) {
			settings["tags"], have.Tags = tags, tags
		}
		if d.ovn {
			delete(settings, "session_persistence")
			// The members that are wanted come back below, and no cluster is to bring back the others.
			if tags := withoutStopped(have.Tags); len(tags) < len(have.Tags) {
				settings["tags"], have.Tags = tags, tags
			}
		}
		d.update(poolKind, name, cloud.Pools, have.ID, settings)
	}
	if d.ovn {
		d.drop(have.Members, want.Members)
		d.affinity(id, have, want)
	}
	have, want = d.remakeMembers(have, want)

	// An old monitor goes first and a new one comes last: neither may judge members on the other's port.
	monitor := have.Monitor
	if monitor.ID != "" && (monitor.Type != want.Monitor.Type || monitor.Status == cloud.BalancerFailed || checkMoves(have, want)) {
		d.deleteMonitor(name, monitor)
		monitor.ID = ""
	}
	if edits := memberEdits(have.Members, want.Members); edits != "" {
		d.writes = append(d.writes, setMembers(d.want, id, have.Members, want, edits))
	}
	if monitor.ID != "" {
		d.updateMonitor(name, monitor, want.Monitor)
	} else if want.Monitor.Type != "" {
		// OVN checks what the pool's listener is at that moment, and forgets the address of any member that goes afterwards.
		writes := lo.Ternary(d.ovn, &d.last, &d.writes)
		*writes = append(*writes, Write{
			Change: monitorKind.Create(name).To(want.Monitor.Type).As("create the {value} monitor of pool {name}"),
			do: func(ctx context.Context, c *cloud.Client) error {
				return c.CreateMonitor(ctx, d.want, *id, want.Monitor)
			},
		})
	}
	return id
}

func (d *differ) deleteMonitor(pool string, m cloud.Monitor) {
	d.delete(monitorKind.Delete(pool).To(m.Type).As("delete the {value} monitor of pool {name}"), cloud.Monitors, m.Part)
}

// checkMoves reports whether both the port that is checked and what is asked of it change.
// That takes two writes, and between them a monitor would fail healthy members.
func checkMoves(have, want cloud.Pool) bool {
	return len(have.Members) > 0 && len(want.Members) > 0 && have.Members[0].MonitorPort != want.Members[0].MonitorPort &&
		(have.Monitor.Path != want.Monitor.Path || have.Monitor.ExpectedCodes != cmp.Or(want.Monitor.ExpectedCodes, have.Monitor.ExpectedCodes))
}

// Creation is the change that a route of a new load balancer is.
func Creation(route cloud.Route) reconcile.Change {
	l := route.Listener
	text := fmt.Sprintf("%s %d to %s", l.Protocol, l.Port, cmp.Or(targets(route.Pool.Members), "no members"))
	if f, follows := FollowingOf(route.Pool); follows {
		text = fmt.Sprintf("%s %d to port %d of the cluster's workers", l.Protocol, l.Port, f.Port)
	}
	if route.Pool.Monitor.Type != "" {
		text += ", checked by " + strings.TrimSpace(route.Pool.Monitor.Type+" "+route.Pool.Monitor.Path)
	}
	if route.Pool.Name == "" {
		text = fmt.Sprintf("%s %d", l.Protocol, l.Port)
	}
	for _, policy := range l.Policies {
		text += "; " + policy.Name + " to " + destination(policy)
	}
	return poolKind.Create(l.Name).Because(text).As("create listener and pool {name}")
}

// Admission says whom a listener of a new load balancer admits. That disrupts, unless the
// load balancer is rebuilt and its listener was the same before.
func Admission(l cloud.Listener, before []cloud.Route) reconcile.Change {
	same := slices.ContainsFunc(before, func(r cloud.Route) bool {
		return r.Listener.Port == l.Port && r.Listener.Protocol == l.Protocol && audience(r.Listener.Sources) == audience(l.Sources)
	})
	return admitting(l.Name, l.Sources).WithIf(!same, reconcile.Access)
}

func (d *differ) add(change reconcile.Change, do func(context.Context, *cloud.Client) error) {
	d.writes = append(d.writes, Write{Change: change, do: do})
}

func (d *differ) update(kind reconcile.Kind, name string, part cloud.Collection, id string, settings cloud.Settings) {
	if len(settings) > 0 {
		d.add(setting(kind, name, settings), func(ctx context.Context, c *cloud.Client) error { return c.UpdatePart(ctx, part, id, settings) })
	}
}

// updateMonitor sends every setting, as Octavia fails with 500 on a UDP monitor's update without its delay.
func (d *differ) updateMonitor(pool string, have, want cloud.Monitor) {
	if differing := want.Settings().Beyond(have.Settings()); len(differing) > 0 {
		d.add(setting(monitorKind, pool, differing).As("set {value} of the monitor of pool {name}"), func(ctx context.Context, c *cloud.Client) error {
			return c.UpdatePart(ctx, cloud.Monitors, have.ID, want.Settings())
		})
	}
}

func setting(kind reconcile.Kind, name string, settings cloud.Settings) reconcile.Change {
	return kind.Update(name).To(strings.Join(slices.Sorted(maps.Keys(settings)), ", ")).As("set {value} of " + string(kind) + " {name}")
}

func (d *differ) delete(change reconcile.Change, kind cloud.Collection, part cloud.Part) {
	d.writes = append(d.writes, Write{Change: change, removes: []string{part.ID}, do: func(ctx context.Context, c *cloud.Client) error {
		return c.Delete(ctx, kind, cloud.Object{ID: part.ID, Name: part.Name})
	}})
}
