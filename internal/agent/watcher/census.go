package watcher

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
	"go4.org/netipx"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
)

// census is what takes a look at every pod to tell.
type census struct {
	pods      []pod
	forPolicy []policy.Pod
	policies  policy.Set
	// ownRanges are those of the cluster's nodes and pods, with the existing subnets that namespaces use.
	ownRanges []netip.Prefix
	clientsOf func(policy.Route) *netipx.IPSet
}

// censusState lets Services share a census, or the work of a resync would be their number times that of the pods.
type censusState struct {
	outdated atomic.Bool
	mu       sync.Mutex
	last     *census
}

// census returns the last one, unless a pod, a namespace or a policy has changed since.
func (w *watcher) census(ctx context.Context) (_ *census, err error) {
	s := &w.counted
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outdated.Swap(false) || s.last == nil {
		s.last, err = w.takeCensus(ctx)
	}
	return s.last, err
}

func (w *watcher) takeCensus(ctx context.Context) (*census, error) {
	policies, err := w.policies(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return nil, err
	}
	seen := lo.Map(pods, func(p pod, _ int) policy.Pod { return p.forPolicy() })
	return &census{pods: pods, forPolicy: seen, policies: policies, ownRanges: w.ownRanges(pods), clientsOf: policies.Clients(seen)}, nil
}

func (w *watcher) ownRanges(pods []pod) []netip.Prefix {
	ranges := lo.Compact([]netip.Prefix{w.PodRange, w.NodeRange, w.IPv6.Pods, w.IPv6.Nodes})
	for _, p := range pods {
		if port, bound := binding.Of(p.Pod); bound && !w.PodRange.Overlaps(port.Address) {
			ranges = append(ranges, lo.Compact([]netip.Prefix{port.Address.Masked(), port.IPv6.Masked()})...)
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}
