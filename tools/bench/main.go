// Command bench measures the provider: on the lab beside Heat, the general
// OpenStack provider and a bare script, and at scale on the simulated cloud.
// It needs Linux. docs/guides/performance.md has its method and its results.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// bench is one run.
type bench struct {
	// programs is the folder with both providers, and dir one for working in.
	programs, dir string
	workers, runs int
	contenders    []string
	trace         bool
	meter         *meter
}

type part struct {
	name string
	run  func(bench, context.Context) error
}

var parts = []part{
	{"cluster", bench.cluster},
	{"service", bench.service},
	{"boot", bench.boot},
	{"flavor", bench.flavor},
	{"upgrade", bench.upgrade},
	{"rotation", bench.rotation},
	{"pods", bench.pods},
	{"autoscale", bench.autoscale},
	{"scale", bench.scale},
	{"large", bench.large},
	{"overlap", bench.overlap},
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.programs, "programs", "", "folder with terraform-provider-bay and terraform-provider-openstack")
	flag.IntVar(&b.workers, "workers", 47, "workers of the cluster that is compared")
	flag.IntVar(&b.runs, "runs", 3, "how often to measure, in the parts that take medians of whole runs")
	only := flag.String("only", strings.Join([]string{limit, ours, general, heat}, ","), "whom to compare")
	flag.BoolVar(&b.trace, "trace", false, "print each call to the lab, with its start and duration")
	flag.Parse()
	b.contenders = strings.Split(*only, ",")
	names := lo.Map(parts, func(p part, _ int) string { return p.name })
	if unknown := lo.Without(flag.Args(), names...); len(unknown) > 0 {
		log.Fatalf("bench: there is no part %q; choose from %s", unknown[0], strings.Join(names, ", "))
	}
	if b.runs < 1 {
		log.Fatal("bench: -runs must be at least 1")
	}
	chosen := lo.Filter(parts, func(p part, _ int) bool { return flag.NArg() == 0 || slices.Contains(flag.Args(), p.name) })
	if err := b.run(context.Background(), chosen); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b bench) run(ctx context.Context, chosen []part) (err error) {
	if b.dir, err = os.MkdirTemp("", "bay-bench-"); err != nil {
		return err
	}
	b.meter = newMeter(b.trace)
	defer b.meter.Close()
	fmt.Println(hardware())
	for _, p := range chosen {
		if err := p.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w\nThe states are kept in %s", p.name, err, b.dir)
		}
	}
	return os.RemoveAll(b.dir)
}
