package policy

import (
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
)

// Route is one port of a Service. Its targets include those that are not ready, so that no rule lags behind a member.
type Route struct {
	VIP      netip.AddrPort
	Protocol corev1.Protocol
	Targets  []netip.AddrPort
}

func index(pods []Pod) map[netip.Addr]Pod {
	byAddress := map[netip.Addr]Pod{}
	for _, pod := range pods {
		for _, address := range pod.addresses() {
			byAddress[address] = pod
		}
	}
	return byAddress
}

// mayUse reports whether the policy lets its pods send to every target of a route.
func (p policy) mayUse(route Route, w World, byAddress map[netip.Addr]Pod) bool {
	// A pod that has ended stays among the endpoints for a moment, and must not close the Service.
	targets := slices.DeleteFunc(slices.Clone(route.Targets), func(target netip.AddrPort) bool {
		_, isPod := byAddress[target.Addr()]
		return !isPod && (w.PodRange.Contains(target.Addr()) || w.IPv6.Pods.Contains(target.Addr()))
	})
	barred := func(target netip.AddrPort) bool {
		pod, isPod := byAddress[target.Addr()]
		return !slices.ContainsFunc(p.egress, func(a allowance) bool {
			reaches := (isPod && a.selects(pod)) || (a.name == "" && a.block != nil && a.block.Contains(target.Addr()))
			return reaches && a.covers(pod, route.Protocol, target.Port())
		})
	}
	return len(targets) > 0 && !slices.ContainsFunc(targets, barred)
}

// Clients returns a function that says who may use a route: those whom every one of its targets admits.
// Goroutines may share it.
func (s Set) Clients(pods []Pod) func(Route) *netipx.IPSet {
	byAddress, members := index(pods), map[Key]*netipx.IPSet{}
	var mu sync.Mutex
	addresses := func(p peer) *netipx.IPSet {
		if p.block != nil {
			return p.block
		}
		mu.Lock()
		defer mu.Unlock()
		if key := p.key(""); members[key] == nil {
			var set netipx.IPSetBuilder
			for _, pod := range pods {
				for _, address := range pod.addresses() {
					if p.selects(pod) {
						set.Add(address)
					}
				}
			}
			members[key] = built(&set)
		}
		return members[p.key("")]
	}
	return func(route Route) *netipx.IPSet {
		var clients netipx.IPSetBuilder
		clients.AddSet(setOf(Anywhere, AnywhereIPv6))
		for _, target := range route.Targets {
			pod, isolated := byAddress[target.Addr()], false
			var admitted netipx.IPSetBuilder
			for _, p := range s {
				if p.ingress == nil || !p.selects(pod) {
					continue
				}
				isolated = true
				for _, a := range p.ingress {
					if a.covers(pod, route.Protocol, target.Port()) {
						admitted.AddSet(addresses(a.peer))
					}
				}
			}
			if isolated {
				clients.Intersect(built(&admitted))
			}
		}
		return built(&clients)
	}
}
