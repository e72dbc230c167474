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
	if err := awaitOthers(ctx, e, batch, others); err != nil {
		return err
	}
	return renew(ctx, e, batch)
}

// rotate gives a batch the cluster's CAs, once the others are Ready.
func rotate(ctx context.Context, e *task.Env, batch, others model.Nodes) error {
	if err := awaitOthers(ctx, e, batch, others); err != nil {
		return err
	}
	rotation, err := machine.BeginRotation(ctx, e, batch)
	if err != nil {
		return err
	}
	return rotation.Finish(ctx, e)
}

func awaitOthers(ctx context.Context, e *task.Env, batch, others model.Nodes) error {
	if !e.ReachesAPI {
		return nil
	}
	// The masters may have changed since the plan.
	others = slices.Concat(others, e.Present().Masters().Except(e.Failed))
	if err := e.Ask(ctx, task.HealthTimeout, "the other nodes to be Ready", func(api engine.API) error { return machine.CheckReady(ctx, api, others) }); err != nil {
		return fmt.Errorf("the rolling update stops before %s: %w. Fix that, or name the node in rebuild", batch[0].Name, err)
	}
	return nil
}

// Retire deletes the servers of workers, once those have neither pods nor traffic.
func Retire(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := machine.Drain(ctx, e, nodes); err != nil {
		return err
	}
	if err := machine.StopTraffic(ctx, e, nodes.Where(e.HasPort)); err != nil {
		return err
	}
	return machine.Discard(ctx, e, nodes...)
}

func renew(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := Retire(ctx, e, nodes); err != nil {
		return err
	}
	return machine.BringUp(ctx, e, nodes)
}

// Remove deletes all that the workers have.
func Remove(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := Retire(ctx, e, nodes); err != nil {
		return err
	}
	return infra.DeletePortsAndIPs(ctx, e, nodes...)
}
