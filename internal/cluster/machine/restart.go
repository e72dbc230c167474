package machine

import (
	"context"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Restart drains a node, and stops and starts its server. The next apply finishes one that is interrupted.
func Restart(ctx context.Context, e *task.Env, node spec.Node) error {
	nodes, server := model.Nodes{node}, e.Server(node)
	before, _ := e.NodeState(node)
	if err := Drain(ctx, e, nodes); err != nil {
		return err
	}
	if err := StopTraffic(ctx, e, nodes); err != nil {
		return err
	}
	if err := e.Cloud.StopServer(ctx, server); err != nil {
		return err
	}
	err := e.Poll(ctx, func() (string, error) {
		if now, err := e.Cloud.GetServer(ctx, server.ID); err != nil || now.Status != cloud.ServerActive {
			return "", err
		}
		return node.Name + " to shut down", nil
	})
	if err == nil {
		err = e.Cloud.StartServer(ctx, server)
	}
	if err == nil {
		err = e.Ask(ctx, 2*restartTimeout, node.Name+" to be Ready again", func(api engine.API) error {
			states, err := api.Nodes(ctx)
			if now := states[node.Name]; err == nil && (!now.Ready || (now.BootID == before.BootID && !now.Since.After(before.Since))) {
				return fmt.Errorf("%s has not come back Ready", node.Name)
			}
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("%w. The node is left cordoned, and the next apply takes it from there", err)
	}
	if err := Uncordon(ctx, e, node); err != nil {
		return err
	}
	return resumeTraffic(ctx, e, nodes)
}
