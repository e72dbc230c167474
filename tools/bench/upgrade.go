package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
)

// upgrade changes kube_tag under each strategy. A third cluster also gets that version's image, which spares its nodes the downloads.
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
	var seconds []float64
	for _, way := range [][2]string{{"in-place", from}, {"rolling", from}, {"rolling", to}} {
		took, err := b.upgradeBy(ctx, way[0], from, to, images[from], images[way[1]])
		if err != nil {
			return err
		}
		seconds = append(seconds, took)
	}
	table("STRATEGY\tSECONDS\tIN PLACE, IN TIMES THAT", "in-place\t"+cell(seconds[0]),
		fmt.Sprintf("rolling\t%s\t%.2f", cell(seconds[1]), seconds[0]/seconds[1]),
		fmt.Sprintf("rolling, onto an image that has the version\t%s\t%.2f", cell(seconds[2]), seconds[0]/seconds[2]))
	atMost("in place, in times the rolling update of the same edit", seconds[0]/seconds[1], 0.5)
	return nil
}

func (b bench) upgradeBy(ctx context.Context, strategy, from, to, oldImage, newImage string) (float64, error) {
	labels, err := labMap("BAY_TEST_LABELS", "BAY_TEST_STOCK_LABELS")
	if err != nil {
		return 0, err
	}
	labels["kube_tag"] = from
	r, err := b.newRoot(ctx, "cluster", variables{
		"masters": 3, "workers": 2, "image": oldImage, "flavor": "m1.medium", "labels": labels, "wait": true,
		"registry": os.Getenv("BAY_TEST_INSECURE_REGISTRY"), "rollout": variables{"upgrade_strategy": strategy},
	})
	if err != nil {
		return 0, err
	}
	if _, err := r.apply(ctx)(); err != nil {
		return 0, err
	}
	labels["kube_tag"], r.variables["image"] = to, newImage
	f, err := b.meter.measure(r.apply(ctx))
	if err == nil {
		_, err = r.destroy(ctx)()
	}
	return f.seconds, err
}
