package watcher

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// A namespace that has just had a new pod is likely to have more, on any node.

// The ports that are kept ahead of need are bounded on each node, and in the whole cluster.
const aheadPerNode, aheadInAll = 10, 200

const busyFor = warmFor / 2

// forecast says for which namespaces each node with a trunk keeps a port, though it has none of their pods.
type forecast struct {
	mu sync.Mutex
	// last has when each had its last new pod.
	last map[string]time.Time
	// suspended is when a quota or a subnet last ran out, which pods need more.
	suspended time.Time
}

// note reports whether the namespace is new to the forecast.
func (f *forecast) note(namespace string, room int, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := slices.Contains(f.current(room, now), namespace)
	// Each newcomer costs a port on every node, so it takes no place from one that is busy too.
	if !known && lo.CountBy(lo.Values(f.last), func(at time.Time) bool { return now.Sub(at) < busyFor }) >= room {
		return false
	}
	f.last = lo.Assign(f.last, map[string]time.Time{namespace: now})
	return !known && !f.isSuspended(now)
}

// suspend reports whether that is news to the nodes.
func (f *forecast) suspend(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	news := !f.isSuspended(now)
	f.suspended = now
	return news
}

func (f *forecast) namespaces(room int, now time.Time) (expected []string, scarce bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current(room, now), f.isSuspended(now)
}

func (f *forecast) isSuspended(now time.Time) bool { return now.Sub(f.suspended) < warmFor }

// current needs mu held.
func (f *forecast) current(room int, now time.Time) []string {
	maps.DeleteFunc(f.last, func(_ string, at time.Time) bool { return now.Sub(at) >= warmFor })
	if f.isSuspended(now) {
		return nil
	}
	return lo.Subset(slices.SortedFunc(maps.Keys(f.last), func(a, b string) int { return f.last[b].Compare(f.last[a]) }), 0, uint(room))
}

// roomAhead is how many namespaces fit into the forecast. Each node has a pool.
func (w *watcher) roomAhead() int { return min(aheadPerNode, aheadInAll/max(w.pools.size(), 1)) }

// expectMore is told of each pod that has got its port.
func (w *watcher) expectMore(ctx context.Context, namespace string) {
	if w.forecast.note(namespace, w.roomAhead(), w.now()) {
		w.wakeNodes(ctx)
	}
}

func (w *watcher) wakeNodes(ctx context.Context) {
	for _, name := range w.every(&corev1.NodeList{})(ctx, nil) {
		w.nodeQueue.wake(name)
	}
}

func takesAnyPod(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}
