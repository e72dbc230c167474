package watcher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

const (
	// warmFor is how long a node keeps ports for a namespace whose last pod has left it.
	warmFor = 10 * time.Minute

	wiringPause = 400 * time.Millisecond
	// refillPause lets the pods of a burst take their ports, so that those are replaced in one call.
	refillPause = 3 * time.Second
	startPause  = 10 * time.Second
	// atOnce is the shortest wait that still asks for another pass.
	atOnce = time.Nanosecond
)

// reconcileNode looks at a node's ports, and takes one step towards what its pods need.
func (w *watcher) reconcileNode(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name, node := request.Name, &corev1.Node{}
	err := w.cache.Get(ctx, request.NamespacedName, node)
	gone := apierrors.IsNotFound(err)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	pods, err := w.podsOn(ctx, name)
	if err != nil {
		return reconcile.Result{}, err
	}
	served := lo.EveryBy(pods, func(p pod) bool { _, bound := binding.Of(p.Pod); return bound })
	if served && w.groups.urgent.Load() {
		return reconcile.Result{RequeueAfter: refillPause}, nil
	}
	begun := w.now()
	if err := w.observeNode(ctx, name, pods, gone); err != nil {
		return reconcile.Result{}, err
	}
	look := w.now().Sub(begun)
	failures := w.makeSubnets(ctx, pods)
	s, waiting, err := w.takeStock(ctx, name, gone, takesAnyPod(node))
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case gone && len(s.slots)+len(pods) == 0:
		w.pools.forget(name)
		return reconcile.Result{}, nil
	case !gone && !isReady(node):
		return reconcile.Result{RequeueAfter: resync}, nil // its server may be stopped, with every port down
	}

	w.warnOfDrift(s, pods)
	steps, wiring := s.plan()
	for _, next := range steps {
		err := w.carryOut(ctx, name, s, next)
		if w.pools.get(name).tried(next.port.ID, err); err == nil {
			return reconcile.Result{RequeueAfter: atOnce}, nil
		}
		if cloud.OverQuota(err) || cloud.OutOfAddresses(err) {
			w.runShort(ctx, next.demand, err)
		}
		for _, p := range waiting {
			if subnet, _ := w.knownSubnet(p.namespace); next.port.holder == p.UID || next.action == evict || subnet.id == next.demand.id {
				w.warn(p.Pod, "NoPort", err.Error())
			}
		}
		// One namespace's trouble must not hold up the others. But a call that may have worked changes the plan.
		if failures = errors.Join(failures, err); !cloud.Refused(err) {
			break
		}
	}
	if failures != nil {
		return reconcile.Result{}, failures
	}
	return reconcile.Result{RequeueAfter: s.pause(wiring, (wiring && !served) || len(waiting) > 0, look)}, nil
}

// pause is the time until the next look at a node, of which the last has taken that long.
func (s stock) pause(wiring, podWaits bool, look time.Duration) time.Duration {
	switch {
	case wiring && podWaits:
		// A busy Neutron must be left the time to bring the ports up.
		return lo.Clamp(2*look, wiringPause, refillPause)
	case wiring || podWaits:
		return refillPause
	case s.putsOffRefill():
		return startPause
	case slices.ContainsFunc(s.slots, func(port slot) bool { return port.holder == "" && s.now.Sub(port.idleSince) < linger }):
		return linger
	}
	return resync
}

func (w *watcher) warnOfDrift(s stock, pods []pod) {
	for _, p := range pods {
		bound, _ := binding.Of(p.Pod)
		for _, port := range s.slots {
			switch {
			case port.ID == bound.ID && p.Status.PodIP != "" && !port.on(s.server):
				w.warn(p.Pod, "PortLost", "Port "+port.ID+" was detached from the node. Delete the pod to have it plugged in again.")
			case s.stuck(port) && (port.holder == p.UID || bound.ID == ""):
				w.warn(p.Pod, "PortDown", "Port "+port.ID+" is attached, and Neutron does not bring it up. If that lasts, give the cloud's operator its ID.")
			}
		}
	}
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (w *watcher) observeNode(ctx context.Context, name string, pods []pod, gone bool) error {
	roles := map[string]bool{rolePool + name: true}
	for _, p := range pods {
		roles[p.role()] = true
	}
	own := w.Cluster.TagFor(roleNode + name)
	tags := []cloud.OwnerTag{own}
	for role := range roles {
		tags = append(tags, w.ownerTag(role))
	}
	ports, err := w.cloud.PortsWithOwnerTags(ctx, tags...)
	if err != nil {
		return err
	}
	owned := lo.Filter(ports, func(p cloud.PluggedPort, _ int) bool { return p.OwnerTag == own })
	primary := lo.FindOrElse(owned, lo.FirstOrEmpty(owned), func(p cloud.PluggedPort) bool { return p.DeviceID != "" })
	if primary.DeviceID == "" && !gone {
		return fmt.Errorf("no server has the port with the description %q; apply the cluster's configuration to repair it", own)
	}
	trunk, err := w.cloud.GetTrunk(ctx, primary.Port)
	if err != nil {
		return err
	}
	// Only this finds a kept port whose pod has left.
	var attached []cloud.PluggedPort
	if trunk.ID != "" {
		seen := lo.Map(ports, func(p cloud.PluggedPort, _ int) string { return p.ID })
		attached, err = w.cloud.PortsWithIDs(ctx, lo.Without(lo.Map(trunk.SubPorts, func(s cloud.SubPort, _ int) string { return s.PortID }), seen...))
	} else if primary.DeviceID != "" {
		attached, err = w.cloud.PortsOf(ctx, primary.DeviceID)
	}
	if err != nil {
		return err
	}
	ports = append(ports, attached...)
	pool := w.pools.get(name)
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if !slices.Equal(pool.own.FixedIPs, primary.FixedIPs) {
		w.groupQueue.wake(everything)
	}
	pool.own, pool.trunk = primary, trunk
	pool.see(primary.DeviceID, slices.DeleteFunc(ports, func(p cloud.PluggedPort) bool {
		forPods := roles[p.OwnerTag.Role] || strings.HasPrefix(p.OwnerTag.Role, roleKept)
		return p.OwnerTag.Owner != w.Cluster.Agent() || !forPods
	}), roles, w.now())
	return nil
}

func (w *watcher) makeSubnets(ctx context.Context, pods []pod) error {
	failures := map[string]error{}
	for _, p := range pods {
		if _, tried := failures[p.Namespace]; !tried && p.namespace.UID != "" {
			failures[p.Namespace] = w.provideSubnet(ctx, p.namespace)
		}
		if err := failures[p.Namespace]; err != nil && p.Status.PodIP == "" {
			w.warn(p.Pod, "NoPort", err.Error())
		}
	}
	return errors.Join(slices.Collect(maps.Values(failures))...)
}

// warmPorts says how many idle ports a node keeps for each namespace. It needs the pool's lock held.
func (w *watcher) warmPorts(pool *pool, open bool, standing map[string]int) map[string]int {
	warm := map[string]int{}
	expected, scarce := w.forecast.namespaces(w.roomAhead(), w.now())
	// Ports on a trunk take none of the server's few slots, so some can wait for pods that may come.
	if open && pool.trunk.ID != "" {
		for _, name := range expected {
			warm[name] = min(1, w.WarmPorts)
		}
	}
	for name := range pool.lastPod {
		warm[name] = w.WarmPorts
	}
	for name, size := range standing {
		if usual, kept := warm[name]; scarce && kept {
			warm[name] = min(usual, size)
		} else if !scarce && (open || kept) {
			warm[name] = size
		}
	}
	return warm
}

// takeStock also wakes the pods for which there may be ports now, or whose ports have changed. It returns those that have none attached.
func (w *watcher) takeStock(ctx context.Context, name string, gone, open bool) (s stock, waiting []pod, err error) {
	policies, err := w.policies(ctx)
	if err != nil {
		return s, nil, err
	}
	standing, err := w.standingPools(ctx)
	if err != nil {
		return s, nil, err
	}
	pool := w.pools.get(name)
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pods, err := w.podsOn(ctx, name)
	if err != nil {
		return s, nil, err
	}
	s = stock{server: pool.server, trunk: pool.trunk, latestTag: pool.latestTag, demands: map[string]demand{}, limit: w.PortsPerNode, now: w.now()}
	held := pool.settle(pods, s.now)
	for _, port := range pool.ordered() {
		if !gone || port.holder == "" {
			s.slots = append(s.slots, *port)
		}
	}
	if gone {
		return s, nil, nil
	}
	maps.DeleteFunc(pool.lastPod, func(_ string, at time.Time) bool { return s.now.Sub(at) >= warmFor })
	warm := w.warmPorts(pool, open, standing)
	for _, namespaceName := range slices.Sorted(maps.Keys(warm)) {
		namespace, err := w.namespace(ctx, namespaceName)
		if client.IgnoreNotFound(err) != nil {
			return s, nil, err
		}
		subnet, known := w.knownSubnet(namespace)
		groups, made, failure := w.groups.idsOf(policies.IdleGroups(namespaceName))
		if !made {
			return s, nil, errors.Join(errors.New("the pods' security groups are not made yet"), failure)
		}
		// Of namespaces that share a subnet, one with policies decides the groups.
		other, shared := s.demands[subnet.id]
		if shared && len(other.groups) == 0 {
			groups = nil
		}
		if known {
			d := demand{subnet: subnet, groups: groups, warm: max(other.warm, warm[namespaceName]), standing: other.standing}
			if size := standing[namespaceName]; size == d.warm && size > other.warm {
				d.standing = namespace
			}
			s.demands[subnet.id] = d
		}
	}
	for _, p := range pods {
		bound, _ := binding.Of(p.Pod)
		s.tags = append(s.tags, bound.Tag)
		s.starting = s.starting || (p.Status.PodIP == "" && s.now.Sub(p.CreationTimestamp.Time) < startTime)
		port := held[p.UID]
		if port == nil || port.ID != bound.ID || port.changed {
			w.podQueue.wake(types.NamespacedName{Namespace: p.Namespace, Name: p.Name})
		}
		if port != nil {
			port.changed = false
		}
		if port == nil || !port.on(s.server) {
			waiting = append(waiting, p)
		}
		if subnet, known := w.knownSubnet(p.namespace); port == nil && known && pool.searched[p.role()] {
			d := s.demands[subnet.id]
			d.waiting++
			s.demands[subnet.id] = d
		}
	}
	return s, waiting, nil
}
