package scaler

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"terraform.local/local/terraform-provider-bay/internal/cluster/keeper"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// The cloud is observed when a Node changes, at each glance while a worker is not at work, and otherwise seldom.
const glance, quietRound = 10 * time.Second, time.Minute

// controller is what the leader has.
type controller struct {
	*keeper.Keeper
	api *kubernetes.API
	// live reads past the cache.
	live client.Client
	// scaler is nil if no group is autoscaled.
	scaler *provider
}

func control(ctx context.Context, config *rest.Config, options task.Options, state model.State, gate func(context.Context) error) error {
	api, err := kubernetes.InCluster(config)
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	groups := autoscaled(state.Applied.Settings)
	if len(groups) > 0 {
		if err := defineKinds(ctx, live); err != nil {
			return err
		}
	}
	base, err := withOptions(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	m, err := manager.New(config, manager.Options{
		Metrics: metrics.Options{BindAddress: "0"}, Cache: cache.Options{DefaultTransform: asKarpenterSees},
		BaseContext: func() context.Context { return base },
	})
	if err != nil {
		return err
	}
	events := m.GetEventRecorderFor(programName) //nolint:staticcheck // Karpenter takes no other
	options.Resident = &task.Resident{API: api, Issue: api.Issue}
	c := &controller{api: api, live: live}
	c.Keeper, err = keeper.New(ctx, keeper.Config{Options: options, State: state, Tell: c.teller(ctx, events), Spend: c.spend})
	if err != nil {
		return err
	}
	// Before Karpenter starts, which would take the end of a claim for that of its node.
	if err := api.Release(ctx, groups, c.Cluster().Elastic().Names()); err != nil {
		return err
	}
	if len(groups) > 0 {
		if c.scaler, err = newProvider(ctx, c.Keeper, live); err != nil {
			return err
		}
		if err := errors.Join(c.scaler.applyPools(ctx), addKarpenter(base, m, c.scaler, events)); err != nil {
			return err
		}
	}
	if err := m.Add(manager.RunnableFunc(func(context.Context) error { c.watch(ctx, gate); return nil })); err != nil {
		return err
	}
	return m.Start(ctx)
}

func autoscaled(s spec.Settings) []string {
	return lo.Map(s.Autoscaled(), func(g spec.Group, _ int) string { return g.Name })
}

func (c *controller) watch(ctx context.Context, gate func(context.Context) error) {
	for ctx.Err() == nil {
		// Also to learn of an apply while there is nothing to write.
		unsettled, err := false, gate(ctx)
		if err == nil {
			unsettled, err = c.Tend(ctx)
			unhealthyNodes.Set(float64(len(c.Unhealthy(c.Cluster()))))
		}
		if c.scaler != nil && ctx.Err() == nil {
			err = errors.Join(err, c.scaler.noteLocalVolumes(ctx), c.scaler.matchClaims(ctx))
		}
		if err != nil {
			roundsFailed.Inc()
			log.Log.Error(err, "Tending the workers has failed")
		}
		c.rest(ctx, lo.Ternary(unsettled || err != nil, glance, quietRound))
	}
}

func (c *controller) rest(ctx context.Context, longest time.Duration) {
	for end := time.Now().Add(longest); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return
		case <-c.Woken:
			_ = c.Sleep(ctx, time.Second) // for the rest of a burst
			return
		case <-time.After(glance):
		}
		nodes, err := c.api.Nodes(ctx)
		if err == nil && !maps.EqualFunc(nodes, c.Cluster().Observed.API.Nodes, func(a, b engine.NodeState) bool { return a.Ready == b.Ready }) {
			return
		}
	}
}
