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
	// room is how many fit, given the number of nodes.
	room int
	// suspended is when a quota or a subnet last ran out, which pods need more.
	suspended time.Time
}

// note reports whether the namespace is new to the forecast.
func (f *forecast) note(namespace string, nodes int, now time.Time) bool {
	known := slices.Contains(f.namespaces(now), namespace)
	f.mu.Lock()
	f.room = min(aheadPerNode, aheadInAll/max(nodes, 1))
	// Each newcomer costs a port on every node, so it takes no place from one that is busy too.
	if known || lo.CountBy(lo.Values(f.last), func(at time.Time) bool { return now.Sub(at) < busyFor }) < f.room {
		f.last = lo.Assign(f.last, map[string]time.Time{namespace: now})
	}
	f.mu.Unlock()
	return !known && slices.Contains(f.namespaces(now), namespace)
}

// suspend reports whether any port may be given up for it.
func (f *forecast) suspend(now time.Time) bool {
	had := len(f.namespaces(now)) > 0
	f.mu.Lock()
	defer f.mu.Unlock()
	f.suspended = now
	return had
}

func (f *forecast) namespaces(now time.Time) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.last, func(_ string, at time.Time) bool { return now.Sub(at) >= warmFor })
	if now.Sub(f.suspended) < warmFor {
		return nil
	}
	return lo.Subset(slices.SortedFunc(maps.Keys(f.last), func(a, b string) int { return f.last[b].Compare(f.last[a]) }), 0, uint(f.room))
}

// expectMore is told of each pod that has got its port.
func (w *watcher) expectMore(ctx context.Context, namespace string) {
	if w.forecast.note(namespace, len(w.every(&corev1.NodeList{})(ctx, nil)), w.now()) {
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
