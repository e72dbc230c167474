package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const drainsAtOnce = 10

// drain moves the pods off nodes. If one will not go, all the nodes take pods again.
func (r *run) drain(ctx context.Context, nodes []spec.Node) error {
	// A server that Nova has in ERROR may be running all the same.
	nodes = where(nodes, func(n spec.Node) bool { return r.server(n).ID != "" })
	if len(nodes) == 0 || !r.reachesAPI || r.want.Settings.Rollout.SkipDrain {
		return nil
	}
	var states map[string]engine.NodeState
	if err := r.ask(ctx, apiTicks, "the API", func(api engine.API) (err error) { states, err = api.Nodes(ctx); return err }); err != nil {
		return err
	}
	nodes = where(nodes, func(n spec.Node) bool {
		state, registered := states[n.Name]
		return state.Ready || (registered && r.server(n).Status == cloud.ServerActive)
	})

	// All at first, so that no pod is moved onto a node that is about to go.
	err := r.askEach(ctx, nodes, "a node to be cordoned", func(api engine.API, n spec.Node) error { return api.Cordon(ctx, n.Name) })
	if err == nil {
		drains, ctx := errgroup.WithContext(ctx)
		drains.SetLimit(drainsAtOnce)
		for _, node := range nodes {
			drains.Go(func() error { return r.evict(ctx, node, states[node.Name].Ready) })
		}
		err = drains.Wait()
	}
	if err != nil {
		ctx, cancel := converge.Afterwards(ctx)
		defer cancel()
		return errors.Join(err, r.uncordon(ctx, nodes))
	}
	return nil
}

func (r *run) uncordon(ctx context.Context, nodes []spec.Node) error {
	return r.askEach(ctx, nodes, "a node to be uncordoned", func(api engine.API, n spec.Node) error { return api.Uncordon(ctx, n.Name) })
}

func (r *run) evict(ctx context.Context, node spec.Node, ready bool) error {
	api, err := r.api()
	if err != nil {
		return err
	}
	timeout := r.want.Settings.Rollout.DrainTimeout
	draining, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r.Log(ctx, "Draining "+node.Name)
	var unmanaged []string
	for {
		// A try that fails may have evicted some.
		var found []string
		found, err = api.Drain(draining, node.Name, ready, converge.PollTicks*r.Tick)
		if unmanaged = sortedSet(append(unmanaged, found...)); err == nil {
			if len(unmanaged) > 0 {
				r.Warn("Pods without a controller were evicted from "+node.Name, "Nothing will make them again:"+bullets(unmanaged))
			}
			return nil
		}
		if r.Sleep(draining, converge.PollTicks) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("draining %s: %w", node.Name, context.Cause(ctx))
	}
	holdouts, _ := api.Holdouts(ctx, node.Name) // without them, the drain's own error must do
	if len(holdouts) == 0 {
		holdouts = strings.Split(err.Error(), "\n")
	}
	return fmt.Errorf("node %s was not drained in %s, so its server stays and it takes pods again:%s\n\nGive the workload room elsewhere, loosen its budget, or raise rollout.drain_timeout",
		node.Name, label.FormatDuration(timeout), bullets(holdouts))
}
