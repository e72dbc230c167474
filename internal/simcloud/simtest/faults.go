package simtest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

// faultKind is what happens to one call.
type faultKind struct {
	name  string
	fault simcloud.Fault
	// transient means that the same apply must ride it out.
	transient bool
	effect    effect
}

// effect is what a kind of fault does beside failing the call.
type effect int

const (
	none effect = iota
	expireTokens
	cancelRun
	kill
)

var faultKinds = []faultKind{
	{"refused", simcloud.Fault{Status: http.StatusForbidden}, false, none},
	{"reply lost", simcloud.Fault{LoseReply: true}, true, none},
	{"503", simcloud.Fault{Status: http.StatusServiceUnavailable}, true, none},
	{"429", simcloud.Fault{Status: http.StatusTooManyRequests}, true, none},
	{"token expired", simcloud.Fault{}, true, expireTokens},
	{"stalled", simcloud.Fault{Stall: true, LoseReply: true}, true, none},
	{"cancelled", simcloud.Fault{}, false, cancelRun},
	{"killed", simcloud.Fault{LoseReply: true}, false, kill},
}

// point is the nth call of a kind. Calls run side by side, so their order alone would not tell them apart.
type point struct {
	kind string
	nth  int
	// inCluster is for a call to Kubernetes or etcd, and not to OpenStack.
	inCluster bool
}

func (p point) writes() bool { return !strings.HasPrefix(p.kind, http.MethodGet) }

var anyID = regexp.MustCompile(`[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}`)

// console is a read, though Nova takes it as a POST.
const console = http.MethodGet + " compute.console"

func kindOf(call simcloud.Call) string {
	if strings.Contains(call.Body, "os-getConsoleOutput") {
		return console
	}
	return call.Method + " " + call.Service + strings.ReplaceAll(anyID.ReplaceAllString(call.Path, "ID"), "/", ".")
}

func pointsOf(calls []simcloud.Call, inCluster bool) (points []point) {
	counts := map[string]int{}
	for _, call := range calls {
		counts[kindOf(call)]++
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		for n := range counts[kind] {
			points = append(points, point{kind, n + 1, inCluster})
		}
	}
	return points
}

// injection is a kind of fault at a point.
type injection struct {
	faultKind
	at point
}

func (f injection) String() string { return fmt.Sprintf("%s at %s %d", f.name, f.at.kind, f.at.nth) }

// inject runs the operation under the faults, and returns the indexes of those whose call never came.
func (s Subject) inject(ctx context.Context, faults []injection) (missed []int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dead atomic.Bool
	hit := make([]atomic.Bool, len(faults))
	for i, f := range faults {
		seen, fault, wire := 0, f.fault, &s.World.Wire
		if f.at.inCluster {
			wire = &s.World.Clusters
			// It takes certificates and no tokens, but answers the same while its CAs change.
			if f.effect == expireTokens {
				fault.Status = http.StatusUnauthorized
			}
		}
		fault.Times, fault.Match = 1, func(call simcloud.Call) bool {
			if kindOf(call) != f.at.kind {
				return false
			}
			if seen++; seen < f.at.nth {
				return false
			}
			switch hit[i].Store(true); f.effect {
			case none:
			case expireTokens:
				s.World.ExpireTokens()
			case cancelRun:
				cancel()
			case kill:
				// Nothing that the process would still do reaches the cloud or the cluster.
				dead.Store(true)
				s.World.SetReachable(false)
				cancel()
			}
			return true
		}
		defer wire.Inject(fault)()
		if f.at.kind == console {
			defer s.silenceNewNodes(&hit[i])()
		}
	}
	defer s.World.Inject(simcloud.Fault{Match: func(simcloud.Call) bool { return dead.Load() }, Status: http.StatusGone})()
	if err = s.run(ctx); dead.Load() {
		s.World.SetReachable(true)
		s.Forget()
	}
	for i := range hit {
		if !hit[i].Load() {
			missed = append(missed, i)
		}
	}
	return missed, err
}

// silenceNewNodes makes the API fail from the first new server on, until told. A node that it shows Ready at once has no console read.
func (s Subject) silenceNewNodes(until *atomic.Bool) (remove func()) {
	var booting atomic.Bool
	unwatch := s.World.Inject(simcloud.Fault{Match: func(call simcloud.Call) bool {
		if call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/servers") {
			booting.Store(true)
		}
		return false
	}})
	unfail := s.World.Clusters.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable, Match: func(simcloud.Call) bool { return booting.Load() && !until.Load() }})
	return func() { unwatch(); unfail() }
}
