package service

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const seeds, stepsPerSeed = 4, 8

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// anyService draws from few values, so that one service shares much with the next.
func anyService(r *rand.Rand) Arguments {
	a := Arguments{
		Name: oneOf(r, "web", "web", "shop"), Subnet: "private", ExternalNetwork: "public", Endpoints: []string{},
		Ports:           []PortArgument{port(TCP, oneOf(r, 80, 53), oneOf(r, 8000, 8000, 8001))},
		SessionAffinity: oneOf(r, "", affinityOn), Algorithm: oneOf(r, "", "LEAST_CONNECTIONS"), ProxyProtocol: oneOf(r, "", "", "v1", "v2"),
		ConnectionLimit: oneOf(r, nil, new(9)), ClientIdle: oneOf(r, "", "1m"), MemberConnection: oneOf(r, "", "1s"),
		SourceRanges: oneOf(r, nil, []string{"192.0.2.0/24"}, []string{"192.0.2.0/24", "10.0.0.0/8"}),
		HealthCheck: oneOf(r, nil, &ProbeArgument{Type: TCP}, &ProbeArgument{Type: TCP, UnhealthyThreshold: new(5)},
			&ProbeArgument{Type: "HTTP", Interval: new(1)}, &ProbeArgument{Type: "HTTP", Path: "/up", Port: new(81)}),
	}
	for _, p := range []PortArgument{port(TCP, 443, 8443), port(UDP, 53, 53), port(SCTP, 80, 80)} {
		if p.Name = oneOf(r, "", "named"); r.IntN(2) == 0 {
			a.Ports = append(a.Ports, p)
		}
	}
	for i := range 4 {
		if r.IntN(3) > 0 {
			a.Endpoints = append(a.Endpoints, fmt.Sprint("10.0.0.", 101+i))
		}
	}
	return a
}

func eachSeed(t *testing.T, test func(*fixture, *rand.Rand)) {
	t.Parallel()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, r := newFixture(t, simcloud.Config{PageSize: 100}), rand.New(rand.NewPCG(seed, 0))
			f.args = anyService(r)
			f.apply()
			addresses := f.addresses()
			for range stepsPerSeed {
				test(f, r)
				equal(t, "VIP and floating IP", f.addresses(), addresses)
			}
		})
	}
}

// checkAsNew compares the tree with one that is made from nothing in another cloud.
func (f *fixture) checkAsNew() {
	f.Helper()
	other := &fixture{T: f.T, Cloud: simtest.Start(f.T, simcloud.Config{PageSize: 100}).Cloud, args: f.args, manager: f.manager}
	other.hand, other.manager.Cloud = simtest.ByHand(f.T, other.Cloud), simtest.Connect(f.T, other.Env())
	other.hand.Subnet("private", "10.0.0.0/24", true)
	other.apply()
	equal(f.T, "the tree, against a new one", f.tree(), other.tree())
}

func TestAnyTreeConvergesToAnyOtherAndASecondPassDoesNothing(t *testing.T) {
	eachSeed(t, func(f *fixture, r *rand.Rand) {
		f.args = anyService(r)
		planned := f.plan().Changes().Lines()
		equal(f.T, "writes, against the plan's lines", len(f.apply()), len(planned))
		f.checkAsNew()
		equal(f.T, "writes of a second pass", f.apply(), nil)
	})
}

func TestRoutesThatStayAreThereAfterEveryWrite(t *testing.T) {
	eachSeed(t, func(f *fixture, r *rand.Rand) {
		before, protocol := f.routes(), f.args.ProxyProtocol
		f.args = anyService(r)
		var during []map[string]any
		// The log is told of each write once the last has finished.
		f.manager.Log = func(_ context.Context, message string, _ ...map[string]any) {
			if !strings.HasPrefix(message, "Waiting") {
				during = append(during, f.routes())
			}
		}
		if writes := f.apply(); len(during) < len(writes)-1 {
			f.Fatalf("looked %d times during %v", len(during), writes)
		}
		for route, member := range f.routes() {
			if before[route] == nil {
				continue
			}
			if slices.ContainsFunc(during, func(routes map[string]any) bool { return routes[route] == nil }) {
				f.Errorf("%s was cut", route)
			}
			if protocol == f.args.ProxyProtocol && member != before[route] {
				f.Errorf("the member for %s was made anew", route)
			}
		}
	})
}

func TestAnyLostReplyIsMadeGoodWithinTheApply(t *testing.T) {
	eachSeed(t, func(f *fixture, r *rand.Rand) {
		f.args = anyService(r)
		defer f.Inject(simcloud.Fault{LoseReply: true, Times: 3, Match: func(c simcloud.Call) bool { return c.Method != http.MethodGet && r.IntN(3) == 0 }})()
		f.apply()
		f.checkAsNew()
	})
}

func TestAnApplyThatStopsAnywhereCanGoOnToAnyOtherTree(t *testing.T) {
	eachSeed(t, func(f *fixture, r *rand.Rand) {
		f.args = anyService(r)
		if allowed := len(f.plan().Changes().Lines()); allowed > 0 {
			allowed = r.IntN(allowed)
			remove := f.Inject(simcloud.Fault{Status: http.StatusForbidden, Match: func(c simcloud.Call) bool {
				if c.Method != http.MethodGet {
					allowed--
				}
				return c.Method != http.MethodGet && allowed < 0
			}})
			simtest.WantError(f.T, f.tryApply(), "403")
			remove()
		}
		f.args = anyService(r)
		f.apply()
		f.checkAsNew()
	})
}
