package cluster

import (
	"context"
	"errors"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// addMaster returns once the new master is a healthy member, and behind the load balancers.
func (r *run) addMaster(ctx context.Context, master spec.Node) error {
	if err := r.expelLost(ctx, nil, master); err != nil {
		return err
	}
	if err := r.bringUp(ctx, []spec.Node{master}); converge.Passing(err) {
		return err // the next pass goes on with it
	} else if err != nil {
		return errors.Join(err, r.expelFailed(ctx, master))
	}
	r.leaveNote(ctx, r.record, r.Arguments, []spec.Node{master})
	if _, err := r.awaitQuorum(ctx, nil, spec.Node{}); err != nil {
		return err
	}
	return r.rebalance(ctx, spec.Node{})
}

// forgetMaster is for one that has neither a server nor a port. Its Node is the last sign of its member.
func (r *run) forgetMaster(ctx context.Context, master spec.Node, ailing map[string]bool) error {
	if err := r.expelLost(ctx, ailing, master); err != nil {
		return err
	}
	return r.forget(ctx, []spec.Node{master})
}

// retireMaster takes a master out of service and out of etcd, and only then deletes its server.
func (r *run) retireMaster(ctx context.Context, master spec.Node, ailing map[string]bool) error {
	if err := r.expelLost(ctx, ailing, master); err != nil {
		return err
	}
	if err := r.drain(ctx, []spec.Node{master}); err != nil {
		return err
	}
	if err := r.rebalance(ctx, master); err != nil {
		return err
	}
	// Again, as a drain can take long, and now the answer comes from the others.
	q, err := r.awaitQuorum(ctx, ailing, master)
	if err != nil {
		ctx, cancel := converge.Afterwards(ctx)
		defer cancel()
		return errors.Join(err, r.rebalance(ctx, spec.Node{}))
	}
	if i := slices.IndexFunc(q.members, r.isOn(master)); i >= 0 {
		r.handOver(ctx, q, master, q.members[i])
		if err := r.expel(ctx, q, q.members[i]); err != nil {
			return err
		}
	}
	r.shutDown(ctx, r.server(master))
	return r.discard(ctx, []spec.Node{master})
}

func (r *run) removeMaster(ctx context.Context, master spec.Node, ailing map[string]bool) error {
	if err := r.retireMaster(ctx, master, ailing); err != nil {
		return err
	}
	return r.deletePortsAndIPs(ctx, []spec.Node{master})
}
