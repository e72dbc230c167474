package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	nodeFlavor = "m1.medium"
	// dayTwoGoal is in times the bare script.
	dayTwoGoal = 1.15
)

// repeated is an operation that can follow itself on one cluster, which is made before and destroyed afterwards.
type repeated struct {
	name            string
	create, destroy operation
	change          func(run int) operation
}

func (b bench) repeat(r repeated) (seconds []float64, err error) {
	if !b.ran(r.name) {
		return nil, nil
	}
	_, err = r.create()
	for run := 0; run < b.runs && err == nil; run++ {
		var f figures
		f, err = b.meter.measure(r.change(run))
		log.Printf("%s: %.1f s", r.name, f.seconds)
		seconds = append(seconds, f.seconds)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.name, err)
	}
	_, err = r.destroy()
	return seconds, err
}

func (b bench) againstBare(own, bare repeated) error {
	ownSeconds, err := b.repeat(own)
	if err != nil {
		return err
	}
	bareSeconds, err := b.repeat(bare)
	if err == nil {
		printAgainstBare(ownSeconds, bareSeconds, dayTwoGoal)
	}
	return err
}

func printAgainstBare(own, bare []float64, goal float64) {
	table("BY\tSECONDS: MEDIAN (LEAST-MOST)", ours+"\t"+spread(own), "bare script\t"+spread(bare))
	atMost("in times the bare script", middle(own)/middle(bare), goal)
}

// twins prepares a cluster of that shape for the provider, and one for the bare script. Neither has add-ons.
func (b bench) twins(ctx context.Context, labels map[string]string, image string, masters, workers int) (root, *kubeadmCluster, error) {
	labels[spec.Profile] = "minimal"
	r, err := b.newRoot(ctx, "cluster", variables{"masters": masters, "workers": workers, "image": image, "flavor": nodeFlavor, "labels": labels, "wait": true})
	bare, bareErr := b.newKubeadmCluster(ctx, labels, image, masters, workers)
	return r, bare, errors.Join(err, bareErr)
}

func (b bench) flavor(ctx context.Context) error {
	const workers, surge = 10, 3
	heading("A new flavor for %d workers, with a surge of %d", workers, surge)
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	r, bare, err := b.twins(ctx, labels, "node", 1, workers)
	if err != nil {
		return err
	}
	flavors := []string{"m1.small", nodeFlavor}
	r.variables["rollout"] = variables{"max_surge": surge}
	return b.againstBare(
		repeated{ours, r.apply(ctx), r.destroy(ctx), func(run int) operation {
			r.variables["worker_flavor"] = flavors[run%2]
			return r.apply(ctx)
		}},
		repeated{limit, bare.script(bare.create), bare.script(bare.destroy), func(run int) operation {
			return bare.script(func() { bare.changeFlavor(flavors[run%2], surge) })
		}},
	)
}

func (b bench) rotation(ctx context.Context) error {
	heading("All three stages of a rotation of the CAs, on 1 + 2 nodes")
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	r, bare, err := b.twins(ctx, labels, "node", 1, 2)
	if err != nil {
		return err
	}
	return b.againstBare(
		repeated{ours, r.apply(ctx), r.destroy(ctx), func(run int) operation {
			return func() (used usage, err error) {
				for _, stage := range []string{spec.StageTrust, spec.StageSign, spec.StageComplete} {
					r.variables["ca_rotation"] = variables{"name": fmt.Sprint(run), "stage": stage}
					if used, err = r.apply(ctx)(); err != nil {
						break
					}
				}
				return used, err
			}
		}},
		repeated{limit, bare.script(func() { bare.create(); bare.reach(bare.nodes()...) }), bare.script(bare.destroy), func(int) operation {
			return bare.script(bare.rotate)
		}},
	)
}
