package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"terraform.local/local/terraform-provider-bay/tools/agentimage/image"
)

const scaleUps = 3

// autoscale has an apply and the node controller add a node in turn, to a cluster with one master.
func (b bench) autoscale(ctx context.Context) error {
	labels, err := labMap("BAY_TEST_LABELS")
	if err != nil {
		return err
	}
	registry, stop, err := image.Serve(ctx, os.Getenv("BAY_TEST_OWN_ADDRESS"))
	if err != nil {
		return err
	}
	defer stop()
	labels["bay_agent_image"], labels["auto_scaling_enabled"] = registry+"/bay-agent", "true"
	labels["pod_security_standard"] = "privileged" // the probes mount their nodes' files
	groups := variables{}
	for i := range scaleUps {
		groups[fmt.Sprint("burst", i)] = variables{"max_node_count": 1}
	}
	r, err := b.newRoot(ctx, "cluster", variables{
		"masters": 1, "workers": 1, "image": "node", "flavor": "m1.medium", "labels": labels, "wait": true, "registry": registry, "groups": groups,
	})
	if err != nil {
		return err
	}
	if _, err := r.apply(ctx)(); err != nil {
		return err
	}
	api, err := r.connect(ctx)
	bare, scaled := make([]float64, scaleUps), make([]float64, scaleUps)
	for i := 0; i < scaleUps && err == nil; i++ {
		if bare[i], err = b.timeJoin(ctx, r, api, i+1); err == nil {
			time.Sleep(2 * coldPause) // the controller starts afresh after an apply
			scaled[i], err = prober{api}.timeStart(ctx, metav1.NamespaceDefault, map[string]string{"magnum.openstack.org/nodegroup": fmt.Sprint("burst", i)})
		}
	}
	if _, failure := r.destroy(ctx)(); err != nil || failure != nil {
		return errors.Join(err, failure)
	}
	heading("One more node: median (least-most)")
	table("a server's boot and join, s\t"+spread(bare), "a pending pod until it runs, s\t"+spread(scaled))
	atMost("until the pod runs, in times the boot and join", middle(scaled)/middle(bare), 1.2)
	return nil
}

// timeJoin is from an apply's request for that worker's server until its Node is Ready.
func (b bench) timeJoin(ctx context.Context, r root, api coreclient.CoreV1Interface, index int) (float64, error) {
	r.variables["workers"] = index + 1
	begun, applied := time.Now(), make(chan error, 1)
	go func() { _, err := r.apply(ctx)(); applied <- err }()
	err := wait.PollUntilContextTimeout(ctx, time.Second/4, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		node, err := api.Nodes().Get(ctx, fmt.Sprint("bench-worker-", index), metav1.GetOptions{})
		return err == nil && isReady(*node), nil
	})
	ready := time.Now()
	if err := errors.Join(err, <-applied); err != nil {
		return 0, err
	}
	calls := b.meter.since(begun)
	asked := calls[slices.IndexFunc(calls, func(c call) bool { return c.method == http.MethodPost && strings.HasSuffix(c.path, "/servers") })].at
	return ready.Sub(asked).Seconds(), nil
}
