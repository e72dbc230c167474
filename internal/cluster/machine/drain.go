package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const drainsAtOnce = 10

// Drain moves the pods off nodes. If one will not go, all the nodes take pods again.
func Drain(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	// A server that Nova has in ERROR may be running all the same.
	nodes = nodes.Where(func(n spec.Node) bool { return e.HasServer(n) && !e.RolloutOf(n.Group).SkipDrain })
	if len(nodes) == 0 || !e.ReachesAPI {
		return nil
	}
	var states map[string]engine.NodeState
	if err := e.Ask(ctx, task.APITimeout, "the API", func(api engine.API) (err error) { states, err = api.Nodes(ctx); return err }); err != nil {
		return err
	}
	nodes = nodes.Where(func(n spec.Node) bool {
		state, registered := states[n.Name]
		return state.Ready || (registered && e.Server(n).Status == cloud.ServerActive)
	})

	// All at first, so that no pod is moved onto a node that is about to go.
	err := e.AskEach(ctx, nodes, "a node to be cordoned", engine.API.Cordon)
	if err == nil {
		drains, ctx := errgroup.WithContext(ctx)
		drains.SetLimit(drainsAtOnce)
		for _, node := range nodes {
			drains.Go(func() error { return evict(ctx, e, node, states[node.Name].Ready) })
		}
		err = drains.Wait()
	}
	if err != nil {
		ctx, cancel := reconcile.Afterwards(ctx)
		defer cancel()
		return errors.Join(err, Uncordon(ctx, e, nodes...))
	}
	return nil
}

// podsMustStay is about an only master whose workers are all tainted, or that has none. CoreDNS would hold up its drain for good.
func podsMustStay(e *task.Env, nodes model.Nodes) bool {
	return len(nodes.Masters()) > 0 && !e.Present().Without(nodes...).Any(func(n spec.Node) bool {
		return n.Master() || !slices.ContainsFunc(e.Spec.Settings.Group(n.Group).NodeTaints, func(t spec.Taint) bool { return t.Effect != "PreferNoSchedule" })
	})
}

func evict(ctx context.Context, e *task.Env, node spec.Node, ready bool) error {
	api, err := e.API()
	if err != nil {
		return err
	}
	timeout := e.RolloutOf(node.Group).DrainTimeout
	draining, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	e.Log(ctx, "Draining "+node.Name)
	var unmanaged []string
	for {
		// A try that fails may have evicted some.
		var found []string
		found, err = api.Drain(draining, node.Name, ready, e.Scale(reconcile.PollInterval))
		if unmanaged = model.SortedSet(append(unmanaged, found...)); err == nil {
			if len(unmanaged) > 0 {
				e.Warn("Pods without a controller were evicted from "+node.Name, "Nothing will make them again:"+phrase.Bullets(unmanaged))
			}
			return nil
		}
		if e.Sleep(draining, reconcile.PollInterval) != nil {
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
		node.Name, label.FormatDuration(timeout), phrase.Bullets(holdouts))
}
