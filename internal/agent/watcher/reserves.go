package watcher

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Neutron makes only a few ports a second. So for a burst, each node with a trunk holds a reserve for the namespaces that have lasting pods.

const (
	// lastingAfter spares the cloud the reserves of namespaces that run only tests or jobs.
	lastingAfter = 2 * time.Minute
	// calmAfter is how long a node goes without a new pod before it makes up its reserves.
	calmAfter = 10 * time.Second
	// The reserves take one in so many of the ports that the quota leaves, and of the addresses that a subnet has left.
	spareParts = 3
	// A reserve stays as it is while it is off by no more than one in so many.
	slackParts = 4
)

type reserveState struct {
	// sizes has each namespace's on one node.
	sizes atomic.Pointer[map[string]int]
	// The rest is the one worker's. budget is how many ports all may take together.
	budget int
	due    time.Time
}

func (r *reserveState) current() map[string]int { return lo.FromPtr(r.sizes.Load()) }

// reconcileReserves calls the cloud only to read the quota now and then.
func (w *watcher) reconcileReserves(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if w.ReservePorts == 0 {
		return reconcile.Result{}, nil
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	var all corev1.NodeList
	if err := w.cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	nodes := max(1, lo.CountBy(all.Items, func(n corev1.Node) bool { return takesAnyPod(&n) }))
	r, now, pause := &w.reserves, w.now(), resync
	was, freeAddresses := r.current(), map[string]int{}
	for name, its := range lo.GroupBy(pods, func(p pod) string { return p.Namespace }) {
		oldest := lo.EarliestBy(its, func(p pod) time.Time { return p.CreationTimestamp.Time })
		switch subnet, known := w.knownSubnet(oldest.namespace); {
		// A rolling update makes all pods young again.
		case !known || (was[name] == 0 && now.Sub(oldest.CreationTimestamp.Time) < lastingAfter):
			pause = calmAfter
		case w.PodRange.Overlaps(subnet.cidr): // or it is the user's
			freeAddresses[name] = 1<<(subnet.cidr.Addr().BitLen()-subnet.cidr.Bits()) - len(its) - nodes*w.WarmPorts
		}
	}
	if len(freeAddresses) > 0 && !now.Before(r.due) {
		w.measureBudget(ctx)
	}
	sizes := lo.MapValues(freeAddresses, func(free int, name string) int {
		size := max(0, min(w.ReservePorts, r.budget/nodes/len(freeAddresses), free/spareParts/nodes))
		return lo.Ternary(max(size-was[name], was[name]-size) <= was[name]/slackParts, was[name], size)
	})
	if sizes = lo.OmitByValues(sizes, []int{0}); !maps.Equal(sizes, was) {
		r.sizes.Store(&sizes)
		w.wakeNodes(ctx)
	}
	return reconcile.Result{RequeueAfter: pause}, nil
}

// measureBudget counts the reserves' ports as free, or they would shrink themselves.
func (w *watcher) measureBudget(ctx context.Context) {
	w.reserves.due = w.now().Add(resync)
	free, err := w.cloud.FreePorts(ctx)
	if err != nil {
		w.Log(ctx, "The reserves of ports stay as they are, after "+err.Error())
		return
	}
	for _, p := range w.pools.values.Range {
		free += int(p.(*pool).inReserve.Load())
	}
	w.reserves.budget = min(aheadInAll, free/spareParts)
}

// makeRoom gives up what is held ahead of need, if a call has failed for want of it.
func (w *watcher) makeRoom(ctx context.Context, err error) {
	if (cloud.OverQuota(err) || cloud.OutOfAddresses(err)) && w.forecast.suspend(w.now()) {
		w.wakeNodes(ctx)
	}
}
