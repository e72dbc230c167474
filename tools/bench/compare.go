package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/samber/lo"
)

// The contenders.
const (
	limit   = "limit"
	ours    = "bay"
	general = "general"
	heat    = "heat"
)

// contender has nil for an operation that it lacks.
type contender struct {
	name                 string
	apply, plan, destroy operation
}

func (r root) as(ctx context.Context, name string, flags ...string) contender {
	return contender{name, r.apply(ctx, flags...), r.plan(ctx), r.destroy(ctx, flags...)}
}

// script makes an operation of calls to the API.
func (a *api) script(do func()) operation {
	return func() (usage, error) { do(); return usage{}, a.err() }
}

// results has the figures of each run, by operation and contender.
type results map[[2]string][]figures

// plansPerRun is what so short an operation can afford.
const plansPerRun = 3

// compare takes the contenders in turn, as the machine's speed drifts.
func (b bench) compare(runs int, contenders ...contender) (results, error) {
	all := results{}
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !slices.Contains(b.contenders, c.name) })
	for _, c := range slices.Repeat(contenders, runs) {
		operations := map[string]operation{"apply": c.apply, "plan": c.plan, "destroy": c.destroy}
		for _, step := range slices.Concat([]string{"apply"}, slices.Repeat([]string{"plan"}, max(1, plansPerRun/runs)), []string{"destroy"}) {
			if operations[step] == nil {
				continue
			}
			f, err := b.meter.measure(operations[step])
			if err != nil {
				return nil, fmt.Errorf("%s of %s: %w", step, c.name, err)
			}
			if c.name == heat {
				f.calls = 0 // its engine makes them, out of the meter's sight
			}
			log.Printf("%s of %s: %.1f s, %d calls; %s", step, c.name, f.seconds, f.calls, f.profile)
			all[[2]string{step, c.name}] = append(all[[2]string{step, c.name}], f)
		}
	}
	all.print(contenders)
	return all, nil
}

// median is the zero figures for what has not run.
func (r results) median(step, by string) figures {
	runs := slices.SortedFunc(slices.Values(r[[2]string{step, by}]), func(a, b figures) int { return cmp.Compare(a.seconds, b.seconds) })
	return lo.NthOrEmpty(runs, len(runs)/2)
}

func (r results) print(contenders []contender) {
	rows := []string{"\tBY\tSECONDS\tOF OURS\tCALLS\tPEAK MB\tCPU SECONDS\tMOST OF THEM"}
	for _, step := range []string{"apply", "plan", "destroy"} {
		for _, c := range contenders {
			if runs, f := r[[2]string{step, c.name}], r.median(step, c.name); len(runs) > 0 {
				seconds := spread(lo.Map(runs, func(f figures, _ int) float64 { return f.seconds }))
				rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%s\t%s\t%.1f\t%s",
					step, c.name, seconds, r.ratio(step, c.name, ours), cell(float64(f.calls)), cell(f.megabytes), f.busy, f.profile))
			}
		}
	}
	table(rows...)
}

// ratio is not a number, or infinite, if one of the two has not run.
func (r results) ratio(step, a, b string) float64 {
	return r.median(step, a).seconds / r.median(step, b).seconds
}

func (r results) calls(step string) float64 { return float64(r.median(step, ours).calls) }

func (b bench) ran(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(b.contenders, name) })
}

func (b bench) cluster(ctx context.Context) error {
	const masters = 3
	heading("A cluster of %d masters and %d workers, whose servers boot nothing", masters, b.workers)
	a, err := b.signIn(ctx)
	if err != nil {
		return err
	}
	size := variables{"masters": masters, "workers": b.workers}
	own, err := b.newRoot(ctx, "cluster", size)
	if err != nil {
		return err
	}
	theirs, err := b.newRoot(ctx, "general-cluster", size)
	if err != nil {
		return err
	}
	bare, s := &bareCluster{api: a, masters: masters, workers: b.workers}, &stack{api: a, masters: masters, workers: b.workers}
	r, err := b.compare(1,
		contender{limit, a.script(bare.apply), a.script(bare.read), a.script(bare.destroy)},
		own.as(ctx, ours), theirs.as(ctx, general),
		contender{name: heat, apply: a.script(s.apply), destroy: a.script(s.destroy)},
	)
	if err != nil || !b.ran(limit, ours, general) {
		return err
	}
	atMost("apply, in times the limit", r.ratio("apply", ours, limit), 1.05)
	atMost("apply, in calls", r.calls("apply"), 249)
	atLeast("plan, times faster than the general provider", r.ratio("plan", general, ours), 10)
	atMost("plan, in calls", r.calls("plan"), 20)
	atLeast("destroy, times faster than the general provider", r.ratio("destroy", general, ours), 1.3)
	return nil
}

func (b bench) service(ctx context.Context) error {
	heading("A service of 5 ports, 10 endpoints and monitors")
	a, err := b.signIn(ctx)
	if err != nil {
		return err
	}
	network, subnet := a.makeSubnet("10.9.0.0/24")
	own, err := b.newRoot(ctx, "services", variables{"subnet_id": subnet})
	if err != nil {
		return err
	}
	theirs, err := b.newRoot(ctx, "general-service", variables{"subnet_id": subnet})
	if err != nil {
		return err
	}
	var id string
	r, err := b.compare(b.runs,
		contender{name: limit, apply: a.script(func() { id = a.makeService(subnet) }), destroy: a.script(func() { a.deleteBalancer(id) })},
		own.as(ctx, ours),
		theirs.as(ctx, general, "-parallelism=1"), // side by side, its writes to one load balancer collide
	)
	if err != nil {
		return err
	}
	if b.ran(ours, general) {
		atLeast("apply, times faster than the general provider", r.ratio("apply", general, ours), 8)
	}
	a.delete(a.neutron, "networks/"+network)
	return a.err()
}
