package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const rolling = "rolling"

// upgrade changes kube_tag under each strategy, and by the bare script. The image stays, so each node downloads the new version.
func (b bench) upgrade(ctx context.Context) error {
	images, err := labMap("BAY_TEST_VERSIONS")
	if err != nil {
		return err
	}
	releases := slices.Sorted(maps.Keys(images))
	if len(releases) < 2 {
		return fmt.Errorf("the lab has only %v; start it with another version, as in K8S=1.37", releases)
	}
	from, to := releases[len(releases)-2], releases[len(releases)-1]
	heading("An upgrade of 3 + 2 nodes from %s to %s", from, to)
	seconds := map[string][]float64{}
	for range b.runs {
		for _, by := range []string{spec.InPlace, rolling, limit} {
			if !b.ran(lo.Ternary(by == limit, limit, ours)) {
				continue
			}
			took, err := b.upgradeBy(ctx, by, from, to, images[from])
			if err != nil {
				return err
			}
			log.Printf("%s: %.1f s", by, took)
			seconds[by] = append(seconds[by], took)
		}
	}
	printAgainstBare(seconds[rolling], seconds[limit], dayTwoGoal)
	table("", "in place\t"+spread(seconds[spec.InPlace]))
	atMost("in place, in times the rolling update", middle(seconds[spec.InPlace])/middle(seconds[rolling]), 0.5)
	return nil
}

// upgradeBy takes a strategy, or the limit for the bare script's rolling update.
func (b bench) upgradeBy(ctx context.Context, by, from, to, image string) (float64, error) {
	labels, err := labMap("BAY_TEST_LABELS", "BAY_TEST_STOCK_LABELS")
	if err != nil {
		return 0, err
	}
	labels[spec.KubeTag] = from
	r, bare, err := b.twins(ctx, labels, image, 3, 2)
	if err != nil {
		return 0, err
	}
	r.variables["registry"], r.variables["rollout"] = os.Getenv("BAY_TEST_INSECURE_REGISTRY"), variables{"upgrade_strategy": by}
	create, change, destroy := r.apply(ctx), r.apply(ctx), r.destroy(ctx)
	if by == limit {
		create, change, destroy = bare.script(func() { bare.create(); bare.reach(bare.masters...) }), bare.script(func() { bare.upgrade(to) }), bare.script(bare.destroy)
	}
	if _, err := create(); err != nil {
		return 0, err
	}
	labels[spec.KubeTag] = to
	f, err := b.meter.measure(change)
	if err == nil {
		_, err = destroy()
	}
	return f.seconds, err
}
