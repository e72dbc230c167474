package keeper

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/workers"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const sweepInterval, welcomeTimeout = 10 * time.Minute, 2 * time.Minute

// Tend observes the cluster, and begins whatever its workers need. It reports whether any will need more soon.
func (k *Keeper) Tend(ctx context.Context) (unsettled bool, err error) {
	// What was at work during the observation may have moved on since.
	idle := k.Cluster().Present().Where(k.Idle).NameSet()
	known := k.Cluster().Present().NameSet()
	if err := k.observe(ctx); err != nil {
		return true, err
	}
	c := k.Cluster()
	// A group that the settings lack is from an apply that has failed.
	all := c.Present().Workers().Except(func(n spec.Node) bool { return n.Surge || c.Spec.Settings.Group(n.Group).Most() == 0 })
	nodes := all.Where(func(n spec.Node) bool { return k.Idle(n) && (idle[n.Name] || !known[n.Name]) })
	lost := c.Elastic().Where(c.Lost).Where(nodes.Has)
	for _, node := range lost {
		k.clear(ctx, c, node)
	}
	nodes = nodes.Without(lost...)
	for _, node := range nodes.Where(c.Sealed).Except(c.Failed) {
		// Not under the node's name, or a server that stays in BUILD could not be removed.
		k.inBackground(ctx, node, "the sealing key of server "+c.Server(node).ID, func(ctx context.Context) error { return k.unseal(ctx, node) })
	}
	err = errors.Join(infra.DeleteNodesDuplicates(ctx, k.env()), k.heal(ctx, c, nodes), k.readmit(ctx, c, nodes), k.welcome(ctx, c, nodes.Where(c.Serving)))
	return len(all.Except(c.Serving)) > 0, err
}

// unseal leaves the rest of a long wait to a later round, as the server may be gone by then.
func (k *Keeper) unseal(ctx context.Context, node spec.Node) error {
	ctx, cancel := context.WithTimeout(ctx, k.Scale(5*time.Minute))
	defer cancel()
	if err := machine.AwaitServers(ctx, k.env(), model.Nodes{node}); ctx.Err() == nil {
		return err
	}
	return nil
}

// inBackground only logs a failure, as the next Tend finds what is left.
func (k *Keeper) inBackground(ctx context.Context, node spec.Node, name string, work func(context.Context) error) {
	release, err := k.hold(name)
	if err != nil {
		return
	}
	k.work.Go(func() {
		defer release()
		ctx, cancel := k.bounded(ctx, node)
		defer cancel()
		if err := work(ctx); err != nil {
			k.Log(ctx, "The work on "+name+" has failed", map[string]any{"error": err.Error()})
		}
	})
}

// clear deletes an autoscaled node that never worked, or never will again. If it is still needed, Karpenter asks for another.
func (k *Keeper) clear(ctx context.Context, c *model.Cluster, node spec.Node) {
	if server := c.Server(node); c.HasServer(node) && !server.Deleting() {
		// Nova's list can lack the fault of a server that found no host.
		if whole, err := k.Cloud.GetServer(ctx, server.ID); err == nil {
			server = whole
		}
		k.withdraw(node, strings.TrimSuffix(c.Failure(node)+". Nova says: "+server.Fault.Message, ". Nova says: "))
	}
	k.inBackground(ctx, node, node.Name, func(ctx context.Context) error {
		return k.wakeUnless(workers.Remove(ctx, k.env(), model.Nodes{node}))
	})
}

// wakeUnless leaves what has failed to the usual pause.
func (k *Keeper) wakeUnless(err error) error {
	if err == nil {
		k.wake()
	}
	return err
}

// readmit uncordons the nodes that have recovered after their repair was cut short. The next round welcomes them.
func (k *Keeper) readmit(ctx context.Context, c *model.Cluster, nodes model.Nodes) error {
	nodes = nodes.Where(func(n spec.Node) bool {
		state, _ := c.NodeState(n)
		return state.Cordoned && state.Ready && !state.Deleting && !c.Failed(n) && !c.HalfUpgraded(n) && !c.HalfRotated(n)
	})
	release, err := k.hold(nodes.Names()...)
	if err != nil || len(nodes) == 0 {
		return err
	}
	defer release()
	for _, node := range nodes {
		delete(k.welcomed, c.Server(node).ID)
	}
	return machine.Uncordon(ctx, k.env(), nodes...)
}

// welcome does for new nodes what an apply does once they have booted. Now and then it takes every node for new, which mends the services.
func (k *Keeper) welcome(ctx context.Context, c *model.Cluster, serving model.Nodes) error {
	sweeps := k.Now().Sub(k.swept) > k.Scale(sweepInterval)
	if sweeps {
		clear(k.welcomed)
	}
	fresh := serving.Except(func(n spec.Node) bool { return k.welcomed[c.Server(n).ID] }).Except(c.Sealed)
	release, err := k.hold(fresh.Names()...)
	if err != nil || (len(fresh) == 0 && !sweeps) {
		return err
	}
	defer release()
	// A load balancer that is stuck must not hold up the rounds.
	ctx, cancel := context.WithTimeout(ctx, welcomeTimeout)
	defer cancel()
	// The others' labels may be those of an edit that has not reached the controller.
	elastic := c.Elastic().NameSet()
	young := fresh.Where(func(n spec.Node) bool {
		return (elastic[n.Name] || lo.HasKey(k.replaced, n.Name)) && k.Now().Sub(c.Born(n)) < machine.JoinAllowance
	})
	if err := errors.Join(machine.Label(ctx, k.env(), young), machine.Serve(ctx, k.env(), fresh)); err != nil {
		return err
	}
	for _, node := range fresh {
		k.welcomed[c.Server(node).ID] = true
	}
	if sweeps {
		k.swept = k.Now()
	}
	return nil
}

// starting reports whether a node's first boot may still be under way.
func (k *Keeper) starting(c *model.Cluster, node spec.Node) bool {
	state, _ := c.NodeState(node)
	server := c.Server(node)
	return !c.Failed(node) && server.Status != cloud.ServerStopped && state.BootedServer != server.ID && k.Now().Sub(c.Born(node)) < machine.JoinAllowance
}
