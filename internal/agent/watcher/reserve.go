package watcher

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// Neutron makes only a few ports a second. So for a burst, a node with a trunk holds a reserve for each namespace of the forecast.

const (
	// establishedAfter spares the cloud the reserves of namespaces that are made for one test or job.
	establishedAfter = time.Minute
	// calmAfter is how long a node goes without a new pod before it makes up its reserves.
	calmAfter = 10 * time.Second
	// The reserves take at most these parts of the ports that the quota leaves, and of a subnet.
	quotaParts, subnetParts = 3, 4
)

// measureBudget counts idle ports as free, or the reserves would shrink themselves.
func (w *watcher) measureBudget(ctx context.Context) {
	if w.ReservePorts == 0 {
		return
	}
	free, err := w.cloud.FreePorts(ctx)
	if err != nil {
		w.Log(ctx, "The reserves of ports stay as they are, after "+err.Error())
		return
	}
	for _, value := range w.pools.values.Range {
		p := value.(*pool)
		p.mu.Lock()
		free += lo.CountBy(lo.Values(p.slots), func(s *slot) bool { return s.holder == "" && !s.kept() })
		p.mu.Unlock()
	}
	w.budget.Store(int64(min(aheadInAll, free/quotaParts)))
}

// reserveFor returns a node's for one of so many namespaces. If that is too young for it, soon is set instead.
func (w *watcher) reserveFor(namespace *corev1.Namespace, of int, on subnet, now time.Time) (ports int, soon bool) {
	if !w.PodRange.Overlaps(on.cidr) {
		return 0, false // it is the user's subnet
	}
	nodes := max(w.pools.size(), 1)
	ports = min(w.ReservePorts, int(w.budget.Load())/nodes/of, 1<<(on.cidr.Addr().BitLen()-on.cidr.Bits())/subnetParts/nodes)
	if now.Sub(namespace.CreationTimestamp.Time) < establishedAfter {
		return 0, ports > 0
	}
	return ports, false
}
