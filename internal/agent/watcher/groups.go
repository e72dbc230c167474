package watcher

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// inUsePause is the wait for pods' ports to leave a group that is no longer wanted.
	inUsePause = 20 * time.Second
	// manyRules take Neutron seconds. One ipBlock with an exception can have dozens.
	manyRules = 10
)

type groupState struct {
	mu sync.Mutex
	// ids has a group only once its rules are right: a new one lets everything out.
	ids     map[policy.Key]string
	failure error

	// leaving is read-locked while a port is written, and locked while a group is deleted. Neutron lets a group
	// go before OVN has taken a port out of it, and OVN then refuses every change of that port for good.
	leaving sync.RWMutex
	// urgent is set while many rules are written. Their policy does not hold until the last, so work that no pod waits for is put off.
	urgent atomic.Bool

	// The rest is the one worker's.
	applied map[policy.Key]map[policy.Rule]bool
	due     time.Time
	clients map[types.NamespacedName]string
}

// idsOf returns the groups' IDs in order, or why the last pass may not have made them.
func (g *groupState) idsOf(keys []policy.Key) (ids []string, made bool, failure error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, key := range keys {
		if g.ids[key] == "" {
			return nil, false, g.failure
		}
		ids = append(ids, g.ids[key])
	}
	slices.Sort(ids)
	return ids, true, nil
}

// reconcileGroups calls the cloud only if the groups that are wanted have changed, or it is time to.
func (w *watcher) reconcileGroups(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	g := &w.groups
	// The next pass comes only with the next change, so this one must not miss any.
	w.counted.outdated.Store(true)
	all, err := w.census(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	world := policy.World{Pods: all.forPolicy, PodRange: w.PodRange, Services: w.ServiceRange, IPv6: w.IPv6.Ranges, Own: all.ownRanges}
	routes, err := w.allRoutes(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	w.wakeServices(world.Own, all.clientsOf, routes)
	world.Routes = slices.Concat(slices.Collect(maps.Values(routes))...)
	world.Nodes = w.nodeAddresses(all.pods)

	wanted, rules := all.policies.Groups(world), map[policy.Key]map[policy.Rule]bool{}
	for key, group := range wanted {
		rules[key] = group.Rules
	}
	if reflect.DeepEqual(rules, g.applied) && w.now().Before(g.due) {
		return reconcile.Result{RequeueAfter: g.due.Sub(w.now())}, nil
	}
	g.urgent.Store(changedRules(g.applied, rules) >= manyRules)
	g.applied = nil
	unwanted, err := w.makeGroups(ctx, wanted)
	g.urgent.Store(false)
	pause := resync
	for _, group := range unwanted {
		if failure := w.deleteGroup(ctx, group); cloud.HasStatus(failure, http.StatusConflict) {
			pause = inUsePause
		} else {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	g.applied, g.due = rules, w.now().Add(pause)
	return reconcile.Result{RequeueAfter: pause}, nil
}

func changedRules(before, after map[policy.Key]map[policy.Rule]bool) (count int) {
	for key, rules := range after {
		removed, added := lo.Difference(lo.Keys(before[key]), lo.Keys(rules))
		count += len(removed) + len(added)
	}
	return count
}

func (w *watcher) deleteGroup(ctx context.Context, group cloud.SecurityGroup) error {
	w.groups.leaving.Lock()
	defer w.groups.leaving.Unlock()
	return w.cloud.Delete(ctx, cloud.SecurityGroups, group.Object)
}

// nodeAddresses lacks a node until its worker has looked, and has woken this one. Neutron keeps its group meanwhile, as that is in use.
func (w *watcher) nodeAddresses(pods []pod) map[string][]netip.Addr {
	addresses := map[string][]netip.Addr{}
	for _, p := range pods {
		own := w.pools.get(p.Spec.NodeName).nodesPort()
		addresses[p.Spec.NodeName] = lo.Compact([]netip.Addr{own.Address(), own.IPv6().Address})
	}
	return addresses
}

// makeGroups goes on past a group that it cannot make, and returns those that are no longer wanted.
func (w *watcher) makeGroups(ctx context.Context, wanted map[policy.Key]policy.Group) (unwanted []cloud.SecurityGroup, err error) {
	unwanted, err = cloud.List[cloud.SecurityGroup](ctx, w.cloud, cloud.SecurityGroups)
	if err != nil {
		return nil, err
	}
	unwanted = slices.DeleteFunc(unwanted, func(g cloud.SecurityGroup) bool { return g.OwnerTag.Owner != w.Cluster.Agent() })
	before, keys := w.groups.ids, slices.Sorted(maps.Keys(wanted))
	have := map[policy.Key]cloud.SecurityGroup{}
	for _, key := range keys {
		ownerTag := w.ownerTag(roleGroup + digest(string(key)))
		i := slices.IndexFunc(unwanted, func(g cloud.SecurityGroup) bool { return g.ID == before[key] })
		if i < 0 {
			i = slices.IndexFunc(unwanted, func(g cloud.SecurityGroup) bool { return g.OwnerTag == ownerTag })
		}
		if i >= 0 {
			have[key], unwanted = unwanted[i], slices.Delete(slices.Clone(unwanted), i, i+1)
			continue
		}
		w.Log(ctx, "Creating security group "+string(key))
		group, failure := w.cloud.CreateSecurityGroup(ctx, ownerTag, w.name(string(key)))
		if err = errors.Join(err, failure); failure == nil {
			have[key] = group
		}
	}

	ids := map[policy.Key]string{}
	for _, key := range keys {
		group, made := have[key]
		if !made {
			continue
		}
		failure := w.setRules(ctx, group, wanted[key].Rules, have)
		if err = errors.Join(err, failure); failure == nil || before[key] == group.ID {
			ids[key] = group.ID
		}
		if source := wanted[key].Policy; failure != nil && source != nil {
			w.warn(source, "PolicyNotApplied", failure.Error())
		}
	}
	w.groups.mu.Lock()
	w.groups.ids, w.groups.failure = ids, err
	w.groups.mu.Unlock()
	if !maps.Equal(ids, before) || err != nil {
		// Listed again, since a pod that has come meanwhile may have found its group missing.
		pods, failure := w.pods(ctx)
		for _, p := range pods {
			w.podQueue.wake(types.NamespacedName{Namespace: p.Namespace, Name: p.Name})
		}
		err = errors.Join(err, failure)
	}
	return unwanted, err
}

// setRules removes what is not wanted even if it cannot add what is, so that a failure leaves less open and not more.
func (w *watcher) setRules(ctx context.Context, group cloud.SecurityGroup, rules map[policy.Rule]bool, groups map[policy.Key]cloud.SecurityGroup) (err error) {
	missing, stale := map[cloud.Traffic]bool{}, []cloud.Rule{}
	for rule := range rules {
		if peer := groups[rule.Peer].ID; rule.Peer == "" || peer != "" {
			missing[trafficOf(rule, peer)] = true
		} else {
			err = errors.New("the security group of " + string(rule.Peer) + " could not be made")
		}
	}
	for _, rule := range group.Rules {
		if !missing[rule.Canonical()] {
			stale = append(stale, rule)
		}
		delete(missing, rule.Canonical())
	}
	if len(missing) > 0 {
		err = errors.Join(err, w.cloud.CreateRules(ctx, group, group.OwnerTag, slices.Collect(maps.Keys(missing))))
	}
	// Side by side, as Neutron has no call for many, and the one that matters may be the last.
	var calls errgroup.Group
	for _, rule := range stale {
		calls.Go(func() error { return w.cloud.DeleteRule(ctx, rule) })
	}
	return errors.Join(err, calls.Wait())
}

func trafficOf(rule policy.Rule, peerID string) cloud.Traffic {
	t := cloud.Traffic{
		Direction: "ingress", EtherType: lo.Ternary(rule.IPv6, "IPv6", "IPv4"), Protocol: strings.ToLower(string(rule.Protocol)),
		FirstPort: rule.First, LastPort: rule.Last, RemoteGroup: peerID,
	}
	if rule.Egress {
		t.Direction = "egress"
	}
	if rule.Range.IsValid() {
		t.RemoteRange = rule.Range.String()
	}
	return t.Canonical()
}
