package controlplane

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// add returns once the new master is a healthy member, and behind the load balancers.
func add(ctx context.Context, e *task.Env, master spec.Node) error {
	if err := expelLost(ctx, e, nil, master); err != nil {
		return err
	}
	if err := machine.BringUp(ctx, e, model.Nodes{master}); reconcile.Transient(err) {
		return err // the next pass goes on with it
	} else if err != nil {
		return errors.Join(err, expelFailed(ctx, e, master))
	}
	machine.WriteImportMetadata(ctx, e, master)
	if _, err := awaitQuorum(ctx, e, nil); err != nil {
		return err
	}
	return infra.Rebalance(ctx, e)
}

// forget is for a master that has neither a server nor a port. Its Node is the last sign of its member.
func forget(ctx context.Context, e *task.Env, master spec.Node, excused map[string]bool) error {
	if err := expelLost(ctx, e, excused, master); err != nil {
		return err
	}
	return machine.Forget(ctx, e, master)
}

// retire takes a master out of service and out of etcd, and only then deletes its server.
func retire(ctx context.Context, e *task.Env, master spec.Node, excused map[string]bool) error {
	if err := expelLost(ctx, e, excused, master); err != nil {
		return err
	}
	if err := machine.Drain(ctx, e, model.Nodes{master}); err != nil {
		return err
	}
	if err := infra.Rebalance(ctx, e, master); err != nil {
		return err
	}
	// Again, as a drain can take long, and now the answer comes from the others.
	q, err := awaitQuorum(ctx, e, excused, master)
	if err != nil {
		return rebalanceAfter(ctx, e, err)
	}
	if member, found := q.memberOn(master); found {
		q.handOver(ctx, master, member)
		if err := q.expel(ctx, member); err != nil {
			return err
		}
	}
	machine.ShutDown(ctx, e, master)
	return machine.Discard(ctx, e, master)
}

func remove(ctx context.Context, e *task.Env, master spec.Node, excused map[string]bool) error {
	if err := retire(ctx, e, master, excused); err != nil {
		return err
	}
	return infra.DeletePortsAndIPs(ctx, e, master)
}

// Restart restarts a master while the others are healthy, and returns when it is so too.
func Restart(ctx context.Context, e *task.Env, master spec.Node) error {
	return interrupt(ctx, e, master, nil, func() error { return machine.Restart(ctx, e, master) })
}

func upgrade(ctx context.Context, e *task.Env, master spec.Node, whole model.Nodes, excused map[string]bool) error {
	nodes := model.Nodes{master}
	// A cordon may also be that of a removal, which has taken the master out of etcd.
	if !e.HalfUpgraded(master) {
		if _, err := awaitQuorum(ctx, e, excused); err != nil {
			return err
		}
	}
	if err := machine.Download(ctx, e, nodes, whole); err != nil {
		return err
	}
	if err := machine.DrainForUpgrade(ctx, e, nodes); err != nil {
		return err
	}
	return interrupt(ctx, e, master, excused, func() error { return machine.UpgradeInPlace(ctx, e, nodes) })
}

func rotate(ctx context.Context, e *task.Env, master spec.Node, excused map[string]bool) error {
	if !e.HalfRotated(master) {
		if _, err := awaitQuorum(ctx, e, excused); err != nil {
			return err
		}
	}
	rotation, err := machine.BeginRotation(ctx, e, model.Nodes{master})
	if err != nil {
		return err
	}
	return interrupt(ctx, e, master, excused, func() error { return rotation.Finish(ctx, e) })
}

// interrupt does work that takes a master out of service for a while.
func interrupt(ctx context.Context, e *task.Env, master spec.Node, excused map[string]bool, work func() error) error {
	alone := len(e.Present().Masters().Where(e.HasServer)) == 1
	if !alone {
		if err := standAside(ctx, e, master); err != nil {
			return err
		}
	}
	err := work()
	if err == nil {
		_, err = awaitQuorum(ctx, e, excused)
	}
	switch {
	case alone:
		return err
	case err == nil:
		return infra.Rebalance(ctx, e)
	default:
		return rebalanceAfter(ctx, e, err)
	}
}

// rebalanceAfter gives the load balancers back a master that was taken out for a change that has failed.
func rebalanceAfter(ctx context.Context, e *task.Env, failure error) error {
	ctx, cancel := reconcile.Afterwards(ctx)
	defer cancel()
	return errors.Join(failure, infra.Rebalance(ctx, e))
}

// standAside leaves etcd's lead and the API's clients to the other masters.
func standAside(ctx context.Context, e *task.Env, master spec.Node) error {
	q, err := awaitQuorum(ctx, e, nil, master)
	if err != nil {
		return err
	}
	if 2*len(q.healthy) <= len(q.members) {
		return fmt.Errorf("%s would lose its quorum without %s; repair the other masters first", e.Spec.Traits().StoreName, master.Name)
	}
	if member, found := q.memberOn(master); found {
		q.handOver(ctx, master, member)
	}
	return infra.Rebalance(ctx, e, master)
}
