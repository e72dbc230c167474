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
)

// bench is one run.
type bench struct {
	// programs is the folder with both providers, and dir one for working in.
	programs, dir string
	workers       int
	contenders    []string
	trace         bool
	meter         *meter
}

var parts = map[string]func(bench, context.Context) error{
	"cluster": bench.cluster, "service": bench.service, "boot": bench.boot, "pods": bench.pods,
	"autoscale": bench.autoscale, "upgrade": bench.upgrade, "scale": bench.scale, "large": bench.large, "overlap": bench.overlap,
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.programs, "programs", "", "folder with terraform-provider-bay and terraform-provider-openstack")
	flag.IntVar(&b.workers, "workers", 47, "workers of the cluster that is compared")
	only := flag.String("only", strings.Join([]string{limit, ours, general, heat}, ","), "whom to compare")
	flag.BoolVar(&b.trace, "trace", false, "print each call to the lab, with its start and duration")
	flag.Parse()
	b.contenders = strings.Split(*only, ",")
	chosen := flag.Args()
	if len(chosen) == 0 {
		chosen = []string{"cluster", "service", "boot", "pods", "autoscale", "upgrade", "scale", "large", "overlap"}
	}
	if i := slices.IndexFunc(chosen, func(name string) bool { return parts[name] == nil }); i >= 0 {
		log.Fatalf("bench: there is no part %q; choose from cluster, service, boot, pods, autoscale, upgrade, scale, large and overlap", chosen[i])
	}
	if err := b.run(context.Background(), chosen); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b bench) run(ctx context.Context, chosen []string) (err error) {
	if b.dir, err = os.MkdirTemp("", "bay-bench-"); err != nil {
		return err
	}
	b.meter = newMeter(b.trace)
	defer b.meter.Close()
	fmt.Println(hardware())
	for _, name := range chosen {
		if err := parts[name](b, ctx); err != nil {
			return fmt.Errorf("%s: %w\nThe states are kept in %s", name, err, b.dir)
		}
	}
	return os.RemoveAll(b.dir)
}
