package machine

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Terraform updates a service only after its cluster, and in a rolling update not at all. So the
// cluster stops and resumes what the services on its subnets send to a worker.

// memberTimeout bounds the change of one member.
const memberTimeout = 5 * time.Minute

var errBalancerBusy = errors.New("a service's load balancer has not finished a change")

// StopTraffic only warns if it fails: a service that is stuck must not keep the cluster from being repaired.
func StopTraffic(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if e.InFlight.LeavesServices || len(nodes) == 0 {
		return nil
	}
	// An apply that was interrupted may have left these off, and they are needed now.
	serving := e.Present().Without(nodes...).Where(func(n spec.Node) bool {
		state, _ := e.NodeState(n)
		return state.Ready && !state.Cordoned && state.BootedServer == e.Server(n).ID && !e.Failed(n)
	})
	if err := switchTraffic(ctx, e, serving, nodes); err != nil && ctx.Err() == nil {
		e.InFlight.LeavesServices = true
		e.Warn("Services may have sent requests to workers that were being deleted", "Their traffic could not be stopped first: "+err.Error())
	}
	return context.Cause(ctx)
}

// resumeTraffic fails only if this apply has stopped some. For the rest, a service's own apply will do.
func resumeTraffic(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := switchTraffic(ctx, e, nodes, nil); e.InFlight.StoppedTraffic {
		return err
	}
	return context.Cause(ctx)
}

func switchTraffic(ctx context.Context, e *task.Env, on, off model.Nodes) error {
	up, down := memberAddresses(e, on), memberAddresses(e, off)
	if len(up)+len(down) == 0 || !e.State.Created() || !e.Cloud.HasLoadBalancers() {
		return nil
	}
	// No later pass would know that this was left undone.
	return e.Retry(ctx, func(ctx context.Context) error {
		all, err := e.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
		if cloud.Refused(err) && len(e.Spec.Settings.Balancers()) == 0 {
			return nil // whoever may not list them has made none
		}
		for _, lb := range all {
			lb = lb.WithOwnerFromTags()
			if err != nil || lb.OwnerTag.Kind != cloud.ServiceKind || !e.UsesSubnet(lb.SubnetID) || lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting {
				continue
			}
			if lb.Tree, err = e.Cloud.ReadTree(ctx, lb); err == nil {
				err = switchMembers(ctx, e, lb, up, down)
			}
		}
		return err
	})
}

func switchMembers(ctx context.Context, e *task.Env, lb cloud.LoadBalancer, up, down []netip.Addr) error {
	resumes, stops := balancer.SwitchMembers(lb, up, down)
	if len(stops) > 0 {
		e.InFlight.StoppedTraffic = true
	}
	for _, write := range slices.Concat(resumes, stops) {
		ctx, cancel := context.WithTimeoutCause(ctx, e.Scale(memberTimeout), errBalancerBusy)
		err := e.Retry(ctx, func(ctx context.Context) error { return e.Octavia().WriteAll(ctx, lb, write) })
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

func memberAddresses(e *task.Env, nodes model.Nodes) (addresses []netip.Addr) {
	for _, node := range nodes.Workers().Except(func(n spec.Node) bool { return n.Surge }) {
		addresses = append(addresses, e.Port(node).Address(), e.Observed.FloatingIPs.Get(model.NodeRole(node)).Address)
	}
	return addresses
}
