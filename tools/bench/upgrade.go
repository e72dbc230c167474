package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
)

// upgrade changes kube_tag under each strategy. The image stays, so each node downloads the new version under both.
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
	inPlace, err := b.upgradeBy(ctx, "in-place", from, to, images[from])
	if err != nil {
		return err
	}
	rolling, err := b.upgradeBy(ctx, "rolling", from, to, images[from])
	if err != nil {
		return err
	}
	table("STRATEGY\tSECONDS", "in-place\t"+cell(inPlace), "rolling\t"+cell(rolling))
	atMost("in place, in times the rolling update", inPlace/rolling, 0.5)
	return nil
}

func (b bench) upgradeBy(ctx context.Context, strategy, from, to, image string) (float64, error) {
	labels, err := labMap("BAY_TEST_LABELS", "BAY_TEST_STOCK_LABELS")
	if err != nil {
		return 0, err
	}
	labels["kube_tag"] = from
	r, err := b.newRoot(ctx, "cluster", variables{
		"masters": 3, "workers": 2, "image": image, "flavor": "m1.medium", "labels": labels, "wait": true,
		"registry": os.Getenv("BAY_TEST_INSECURE_REGISTRY"), "rollout": variables{"upgrade_strategy": strategy},
	})
	if err != nil {
		return 0, err
	}
	if _, err := r.apply(ctx)(); err != nil {
		return 0, err
	}
	labels["kube_tag"] = to
	f, err := b.meter.measure(r.apply(ctx))
	if err == nil {
		_, err = r.destroy(ctx)()
	}
	return f.seconds, err
}
