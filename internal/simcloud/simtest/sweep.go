package simtest

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
)

const (
	// stallTimeout is how long a sweep's client waits for a reply. On a busy machine it
	// may also give up on one that would have come, which is just one more transient fault.
	stallTimeout = 2 * time.Second
	// A storm is a run with several transient faults.
	faultsPerStorm, stormsInAll = 5, 20
	// aims is how often a run is made before a fault that was not injected fails it.
	aims = 6
)

// Subject is a resource in a cloud of its own, just before an operation.
type Subject struct {
	World *simnode.World
	// Run is one run of Terraform: it refreshes, plans and applies with that client.
	Run func(context.Context, *cloud.Client) error
	// Terraform, in place of Run, runs the program itself, and interrupts it when the context ends.
	Terraform func(context.Context) error
	// Forget puts the state back as it was before Run.
	Forget func()
	// Recover does as a user would after a Run that has failed. Of a Create, Terraform
	// keeps what was made as tainted, and untaint says whether the user lifts that.
	Recover func(untaint bool)
	// Check expects an empty plan, and whatever the operation must have kept.
	Check func()
	// Destroy expects nothing to be left but bystanders.
	Destroy func()
	// Only, if set, is the one service whose calls are failed.
	Only string
}

// Sweep runs an operation undisturbed, then anew for each of its calls with each kind of fault, and then in storms.
// Unless BAY_SWEEP is "all", it takes one storm and for each kind of fault one call, chosen by a fixed seed.
func Sweep(t *testing.T, prepare func(*testing.T) Subject) {
	t.Parallel()
	first := prepare(t)
	points, census := undisturbed(t, first)
	seed := fnv.New64()
	seed.Write([]byte(t.Name()))
	p := planner{random: rand.New(rand.NewPCG(seed.Sum64(), 1)), points: points, faultKinds: faultKinds, all: os.Getenv("BAY_SWEEP") == "all", costly: first.Terraform != nil}
	if p.costly {
		// The provider itself would wait three minutes for a reply that stalls.
		p.faultKinds = slices.DeleteFunc(slices.Clone(faultKinds), func(m faultKind) bool { return m.fault.Stall })
	}
	total := 0
	// A parallel test's cloud stays in memory until its parent ends.
	group := func(name string, runs [][]injection) {
		total += len(runs)
		t.Run(name, func(t *testing.T) {
			for _, faults := range runs {
				untaint := p.random.IntN(2) == 0
				t.Run(fmt.Sprintf("%s %d", faults[0].at.kind, faults[0].at.nth), func(t *testing.T) {
					t.Parallel()
					survive(t, prepare, faults, untaint, census)
				})
			}
		})
	}
	for i, m := range p.faultKinds {
		group(m.name, p.singles(i))
	}
	group("storm", p.storms())
	t.Logf("%d calls, %d runs", len(points), total)
}

// planner chooses the faults of each run.
type planner struct {
	random     *rand.Rand
	points     []point
	faultKinds []faultKind
	all        bool
	// costly means that a run costs seconds. Then the kinds of fault take the writes in turn.
	costly bool
}

// singles returns the runs of the ith kind of fault.
func (p planner) singles(i int) (runs [][]injection) {
	if !p.all {
		return [][]injection{{{p.faultKinds[i], p.sample()}}}
	}
	for n, at := range slices.DeleteFunc(slices.Clone(p.points), func(at point) bool { return p.costly && !at.writes() }) {
		if !p.costly || n%len(p.faultKinds) == i {
			runs = append(runs, []injection{{p.faultKinds[i], at}})
		}
	}
	return runs
}

func (p planner) storms() [][]injection {
	runs := make([][]injection, 1, stormsInAll)
	if p.all {
		runs = runs[:stormsInAll]
	}
	transient := slices.DeleteFunc(slices.Clone(p.faultKinds), func(m faultKind) bool { return !m.transient })
	for i := range runs {
		for range faultsPerStorm {
			// Of two faults at one kind of call, the first could do away with the other's.
			at := p.sample()
			if !slices.ContainsFunc(runs[i], func(f injection) bool { return f.at.kind == at.kind }) {
				runs[i] = append(runs[i], injection{transient[p.random.IntN(len(transient))], at})
			}
		}
	}
	return runs
}

// sample picks a write to OpenStack or, one time in three, any call to the cluster.
func (p planner) sample() point {
	inCluster := p.random.IntN(3) == 0 && slices.ContainsFunc(p.points, func(at point) bool { return at.inCluster })
	points := slices.DeleteFunc(slices.Clone(p.points), func(at point) bool { return at.inCluster != inCluster || (!inCluster && !at.writes()) })
	return points[p.random.IntN(len(points))]
}

// survive expects the operation to end as if undisturbed. The number of polls varies, so a
// fault whose call does not come is aimed at an earlier one, in a new run.
func survive(t *testing.T, prepare func(*testing.T) Subject, faults []injection, untaint bool, census map[string]int) {
	transient := !slices.ContainsFunc(faults, func(f injection) bool { return !f.transient })
	for aim := 1; ; aim++ {
		s := prepare(t)
		missed, err := s.inject(t.Context(), faults)
		if err != nil && (transient || len(missed) > 0) {
			t.Fatalf("under %v the apply failed: %v", faults, err)
		}
		if len(missed) > 0 && aim == aims {
			t.Fatalf("%v was never injected", faults[missed[0]])
		}
		for _, i := range missed {
			faults[i].at.nth = (faults[i].at.nth + 1) / 2
		}
		if len(missed) > 0 {
			continue
		}
		if !transient {
			s.Recover(untaint)
		}
		s.Check()
		if now := Census(s.World); !maps.Equal(now, census) {
			t.Errorf("after %v the cloud has %v, want %v", faults, now, census)
		}
		s.Destroy()
		return
	}
}

func undisturbed(t *testing.T, s Subject) (points []point, census map[string]int) {
	toCloud, toCluster := len(s.World.Calls()), len(s.World.Clusters.Calls())
	if err := s.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	points = append(pointsOf(s.World.Calls()[toCloud:], false), pointsOf(s.World.Clusters.Calls()[toCluster:], true)...)
	points = slices.DeleteFunc(points, func(p point) bool { return !strings.Contains(p.kind, s.Only) })
	s.Check()
	census = Census(s.World)
	s.Destroy()
	return points, census
}

func (s Subject) run(ctx context.Context) error {
	if s.Terraform != nil {
		return s.Terraform(ctx)
	}
	throttle := cloud.NewThrottle(time.Millisecond, Discard)
	throttle.TryTimeout = stallTimeout
	client, err := cloud.Connect(ctx, Options(s.World.Env()), throttle)
	if err != nil {
		return err
	}
	return s.Run(ctx, client)
}
