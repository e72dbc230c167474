package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/tools/agentimage/image"
)

const (
	warmStarts, coldStarts, transfers, bursts = 15, 3, 3, 3
	burstPods                                 = 50
	// restPause lets the last pod's ending, and the pool's refill, leave the cores to the next.
	restPause = 3 * time.Second
	coldPause = 15 * time.Second
	// burstPause lets the last burst's pods end. After surplusPause more, the ports that they left are gone too.
	burstPause, surplusPause = 35 * time.Second, 55 * time.Second
)

// podFigures are seconds, but for the last.
type podFigures struct{ warm, coldNode, coldNamespace, burst, expectedBurst, gigabits []float64 }

func (b bench) pods(ctx context.Context) error {
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	labels["cluster_profile"] = "minimal" // the probes mount their nodes' files
	registry, stop, err := image.Serve(ctx, os.Getenv("BAY_TEST_OWN_ADDRESS"))
	if err != nil {
		return err
	}
	defer stop()
	heading("Pods on a cluster of 1 + 2 nodes: median (least-most)")
	flannel, err := b.podsUnder(ctx, variables{"driver": "flannel", "labels": maps.Clone(labels)})
	if err != nil {
		return err
	}
	maps.DeleteFunc(labels, func(name, _ string) bool { return strings.HasPrefix(name, "flannel_") })
	labels["bay_agent_image"] = registry + "/bay-agent"
	neutron, err := b.podsUnder(ctx, variables{"driver": "neutron", "labels": labels, "registry": registry})
	if err != nil {
		return err
	}
	row := func(what string, a, b []float64) string { return what + "\t" + spread(a) + "\t" + spread(b) }
	table("\tFLANNEL VXLAN\tNEUTRON",
		row("start beside a pod of its namespace, s", flannel.warm, neutron.warm),
		row("start as its namespace's first on a node, s", flannel.coldNode, neutron.coldNode),
		row("start as its namespace's first, s", flannel.coldNamespace, neutron.coldNamespace),
		row(fmt.Sprint("start of the last in a burst of ", burstPods, ", s"), flannel.burst, neutron.burst),
		row("the same where the namespace has a standing pool, s", flannel.burst, neutron.expectedBurst),
		row("one TCP stream between nodes, Gbit/s", flannel.gigabits, neutron.gigabits))
	atMost("a warm start, in times flannel's", middle(neutron.warm)/middle(flannel.warm), 1.2)
	atMost("a namespace's first on a node, in times flannel's", middle(neutron.coldNode)/middle(flannel.coldNode), 3)
	atMost("a burst, in times flannel's", middle(neutron.burst)/middle(flannel.burst), 2)
	atMost("a burst from a standing pool, in times flannel's", middle(neutron.expectedBurst)/middle(flannel.burst), 2)
	return nil
}

func (b bench) podsUnder(ctx context.Context, vars variables) (f podFigures, err error) {
	maps.Copy(vars, variables{"masters": 1, "workers": 2, "image": "node", "flavor": "m1.medium", "wait": true})
	r, err := b.newRoot(ctx, "cluster", vars)
	if err != nil {
		return f, err
	}
	if _, err := r.apply(ctx)(); err != nil {
		return f, err
	}
	api, err := r.connect(ctx)
	if err != nil {
		return f, err
	}
	f, err = prober{api}.measure(ctx)
	if err == nil && vars["driver"] == "neutron" {
		f.expectedBurst, err = prober{api}.expectedBursts(ctx)
	}
	_, failure := r.destroy(ctx)()
	return f, errors.Join(err, failure)
}
