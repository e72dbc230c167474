package workers

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// replace renews a batch, once the others are Ready.
func replace(ctx context.Context, e *task.Env, batch, others model.Nodes) error {
	if e.ReachesAPI {
		// The masters may have changed since the plan.
		others = slices.Concat(others, e.Present().Masters().Except(e.Failed))
		err := e.Ask(ctx, task.HealthTimeout, "the other nodes to be Ready", func(api engine.API) error { return machine.CheckReady(ctx, api, others) })
		if err != nil {
			return fmt.Errorf("the rolling update stops before %s: %w. Fix that, or name the node in rebuild", batch[0].Name, err)
		}
	}
	return renew(ctx, e, batch)
}

// retire deletes the servers of workers, once those have neither pods nor traffic.
func retire(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := machine.Drain(ctx, e, nodes); err != nil {
		return err
	}
	if err := machine.StopTraffic(ctx, e, nodes.Where(e.HasServer)); err != nil {
		return err
	}
	return machine.Discard(ctx, e, nodes...)
}

func renew(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := retire(ctx, e, nodes); err != nil {
		return err
	}
	return machine.BringUp(ctx, e, nodes)
}

func remove(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := retire(ctx, e, nodes); err != nil {
		return err
	}
	return infra.DeletePortsAndIPs(ctx, e, nodes...)
}
