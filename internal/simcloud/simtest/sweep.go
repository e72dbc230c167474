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
	// may also give up on one that would have come, which is just one more passing fault.
	stallTimeout = 2 * time.Second
	// A storm is a run with several passing faults.
	blowsPerStorm, stormsInAll = 5, 20
	// aims is how often a run is made before a fault that has not struck fails it.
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

// Sweep runs an operation undisturbed, then anew for each of its calls with each mishap, and then in storms.
// Unless BAY_SWEEP is "all", it takes one storm and for each mishap one call, chosen by a fixed seed.
func Sweep(t *testing.T, prepare func(*testing.T) Subject) {
	t.Parallel()
	first := prepare(t)
	points, census := undisturbed(t, first)
	seed := fnv.New64()
	seed.Write([]byte(t.Name()))
	p := planner{random: rand.New(rand.NewPCG(seed.Sum64(), 1)), points: points, mishaps: mishaps, all: os.Getenv("BAY_SWEEP") == "all", dear: first.Terraform != nil}
	if p.dear {
		// The provider itself would wait three minutes for a reply that stalls.
		p.mishaps = slices.DeleteFunc(slices.Clone(mishaps), func(m mishap) bool { return m.fault.Stall })
	}
	total := 0
	// A parallel test's cloud stays in memory until its parent ends.
	group := func(name string, runs [][]blow) {
		total += len(runs)
		t.Run(name, func(t *testing.T) {
			for _, blows := range runs {
				untaint := p.random.IntN(2) == 0
				t.Run(fmt.Sprintf("%s %d", blows[0].at.kind, blows[0].at.nth), func(t *testing.T) {
					t.Parallel()
					survive(t, prepare, blows, untaint, census)
				})
			}
		})
	}
	for i, m := range p.mishaps {
		group(m.name, p.singles(i))
	}
	group("storm", p.storms())
	t.Logf("%d calls, %d runs", len(points), total)
}

// planner chooses the blows of each run.
type planner struct {
	random  *rand.Rand
	points  []point
	mishaps []mishap
	all     bool
	// dear means that a run costs seconds. Then the mishaps take the writes in turn.
	dear bool
}

// singles returns the runs of the ith mishap.
func (p planner) singles(i int) (runs [][]blow) {
	if !p.all {
		return [][]blow{{{p.mishaps[i], p.sample()}}}
	}
	for n, at := range slices.DeleteFunc(slices.Clone(p.points), func(at point) bool { return p.dear && !at.writes() }) {
		if !p.dear || n%len(p.mishaps) == i {
			runs = append(runs, []blow{{p.mishaps[i], at}})
		}
	}
	return runs
}

func (p planner) storms() [][]blow {
	runs := make([][]blow, 1, stormsInAll)
	if p.all {
		runs = runs[:stormsInAll]
	}
	passing := slices.DeleteFunc(slices.Clone(p.mishaps), func(m mishap) bool { return !m.passing })
	for i := range runs {
		for range blowsPerStorm {
			// Of two blows at one kind of call, the first could do away with the other's.
			if at := p.sample(); !slices.ContainsFunc(runs[i], func(b blow) bool { return b.at.kind == at.kind }) {
				runs[i] = append(runs[i], blow{passing[p.random.IntN(len(passing))], at})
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
// blow whose call does not come is aimed at an earlier one, in a new run.
func survive(t *testing.T, prepare func(*testing.T) Subject, blows []blow, untaint bool, census map[string]int) {
	passing := !slices.ContainsFunc(blows, func(b blow) bool { return !b.passing })
	for aim := 1; ; aim++ {
		s := prepare(t)
		missed, err := s.strike(t.Context(), blows)
		if err != nil && (passing || len(missed) > 0) {
			t.Fatalf("under %v the apply failed: %v", blows, err)
		}
		if len(missed) > 0 && aim == aims {
			t.Fatalf("%v never struck", blows[missed[0]])
		}
		for _, i := range missed {
			blows[i].at.nth = (blows[i].at.nth + 1) / 2
		}
		if len(missed) > 0 {
			continue
		}
		if !passing {
			s.Recover(untaint)
		}
		s.Check()
		if now := Census(s.World); !maps.Equal(now, census) {
			t.Errorf("after %v the cloud has %v, want %v", blows, now, census)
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
