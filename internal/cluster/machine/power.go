package machine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	power reconcile.Kind = "power"

	// restartTimeout bounds the wait for started nodes, which may be in vain: the API can be out of reach.
	restartTimeout  = 5 * time.Minute
	shutdownTimeout = 30 * time.Second
)

// PlanStart starts the stopped servers among the nodes. Their disks are intact, so being stopped never gets one replaced.
func PlanStart(p *task.Plan, nodes model.Nodes) {
	stopped := nodes.Where(p.Stopped).Except(p.Failed)
	if len(stopped) == 0 {
		return
	}
	var before map[string]engine.NodeState
	p.Add(power.Wait("before").Hidden(), infra.AfterTags, func(ctx context.Context, e *task.Env) error {
		before = nodeStates(ctx, e)
		return nil
	})
	for _, node := range stopped {
		server := p.Server(node)
		p.Add(power.Update(node.Name).As("start the stopped server of {name}"), task.After{power.Every(reconcile.Wait)}, func(ctx context.Context, e *task.Env) error {
			if server.Task != "" {
				return nil // an earlier pass has asked already
			}
			return e.Cloud.StartServer(ctx, server)
		})
	}
	p.Add(power.Wait("after").Hidden(), task.After{power.Any()}, func(ctx context.Context, e *task.Env) error {
		if err := awaitPower(ctx, e, stopped); err != nil {
			return err
		}
		return awaitReturn(ctx, e, stopped, before)
	})
}

func awaitPower(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	return e.Poll(ctx, func() (string, error) {
		all, err := e.Cloud.ListServers(ctx, e.State.Owner)
		off := slices.DeleteFunc(all, func(s cloud.Server) bool {
			return s.Status != cloud.ServerStopped || !nodes.Any(func(n spec.Node) bool { return e.Server(n).ID == s.ID })
		})
		return phrase.Pending(len(off), "server", "to start"), err
	})
}

// awaitReturn waits until the nodes are Ready again. Only the API can tell, as
// a node reports on its console at its first boot alone.
func awaitReturn(ctx context.Context, e *task.Env, nodes model.Nodes, before map[string]engine.NodeState) error {
	apiWasStopped := len(nodes.Masters()) > 0 && e.MayReach()
	if !e.WaitForReady || (before == nil && !apiWasStopped) {
		return nil
	}
	var waited time.Duration
	return e.Poll(ctx, func() (string, error) {
		now := nodeStates(ctx, e)
		// A node that was stopped a moment ago still shows as Ready, with its old boot ID.
		away := nodes.Except(func(n spec.Node) bool { return now[n.Name].Ready && now[n.Name].BootID != before[n.Name].BootID })
		if waited += reconcile.PollInterval; len(away) > 0 && waited > restartTimeout {
			e.Warn("A started node is not Ready yet", "The server of "+away[0].Name+" runs, but the API has not shown the node as Ready. See health_status after the next refresh.")
			return "", nil
		}
		return phrase.Pending(len(away), "started node", "to be Ready again"), nil
	})
}

// nodeStates returns nil if the API does not answer.
func nodeStates(ctx context.Context, e *task.Env) map[string]engine.NodeState {
	if state := e.Look(ctx, e.ReachesAPI); state != nil {
		return state.Nodes
	}
	return nil
}

// ShutDown makes a master close its connections. Deleted as it runs, it would just fall
// silent, and kubelets take so long to notice that their nodes can turn NotReady.
// The server is about to be deleted, so a failure is no reason to stop.
func ShutDown(ctx context.Context, e *task.Env, master spec.Node) {
	server := e.Server(master)
	if server.Status != cloud.ServerActive || e.Cloud.StopServer(ctx, server) != nil {
		return
	}
	_ = e.RetryFor(ctx, shutdownTimeout, server.Name+" to shut down", func() error {
		if now, err := e.Cloud.GetServer(ctx, server.ID); err != nil || now.Status == cloud.ServerActive {
			return cmp.Or(err, errors.New("it still runs"))
		}
		return nil
	})
}
