package machine

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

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
	// The node controller sees to them apart, as it may be stopping others at the same time.
	serving := e.Present().Without(nodes...).Where(func(n spec.Node) bool { return e.Resident == nil && e.Serving(n) })
	if err := switchTraffic(ctx, e, traffic{on: serving, off: nodes}); err != nil && ctx.Err() == nil {
		e.InFlight.LeavesServices = true
		e.Warn("Services may have sent requests to workers that were being deleted", "Their traffic could not be stopped first: "+err.Error())
	}
	return context.Cause(ctx)
}

// resumeTraffic fails only if this apply has begun to change a service. For the rest, a service's own apply will do.
func resumeTraffic(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := switchTraffic(ctx, e, traffic{on: nodes}); e.InFlight.SwitchedTraffic {
		return err
	}
	return context.Cause(ctx)
}

// Serve lets services send to the nodes, and those that follow the cluster to nothing but its nodes. It needs a new observation.
func Serve(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	return switchTraffic(ctx, e, traffic{on: nodes, sweep: true})
}

// traffic is a change to what services send to.
type traffic struct {
	on, off model.Nodes
	// sweep also takes out the addresses that are no node's.
	sweep bool
}

func switchTraffic(ctx context.Context, e *task.Env, t traffic) error {
	t.on, t.off = inServices(t.on), inServices(t.off)
	if e.Resident != nil {
		e.Resident.Balancing.Lock()
		defer e.Resident.Balancing.Unlock()
	}
	if (len(t.on)+len(t.off) == 0 && !t.sweep) || !e.State.Created() || !e.Cloud.HasLoadBalancers() {
		return nil
	}
	// No later pass would know that this was left undone.
	return e.Retry(ctx, func(ctx context.Context) error {
		all, err := e.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
		if cloud.Refused(err) && len(e.Spec.Settings.Balancers()) == 0 {
			return nil // whoever may not list them has made none
		}
		failures := []error{err}
		for _, lb := range all {
			lb = lb.WithOwnerFromTags()
			if lb.OwnerTag.Kind != cloud.ServiceKind || !e.UsesSubnet(lb.SubnetID) || lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting {
				continue
			}
			if lb.Tree, err = e.Cloud.ReadTree(ctx, lb); err == nil {
				err = switchMembers(ctx, e, lb, t)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}

func switchMembers(ctx context.Context, e *task.Env, lb cloud.LoadBalancer, t traffic) error {
	resumes, stops := balancer.SwitchMembers(lb, memberAddresses(e, t.on), memberAddresses(e, t.off))
	leaving := asWorkers(e, t.off)
	if t.sweep {
		leaving = append(leaving, balancer.Strays(lb, e.State.Owner.ID, asWorkers(e, e.Present()))...)
	}
	additions, removals := balancer.Follow(lb, e.State.Owner.ID, asWorkers(e, t.on), leaving)
	if len(stops)+len(removals)+len(additions) > 0 {
		e.InFlight.SwitchedTraffic = true
	}
	for _, write := range slices.Concat(resumes, additions, stops, removals) {
		ctx, cancel := context.WithTimeoutCause(ctx, e.Scale(memberTimeout), errBalancerBusy)
		err := e.Retry(ctx, func(ctx context.Context) error { return e.Octavia().WriteAll(ctx, lb, write) })
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

func inServices(nodes model.Nodes) model.Nodes {
	return nodes.Workers().Except(func(n spec.Node) bool { return n.Surge })
}

func asWorkers(e *task.Env, nodes model.Nodes) []balancer.Worker {
	return lo.Map(nodes.Where(e.HasPort), func(n spec.Node, _ int) balancer.Worker {
		return balancer.Worker{Group: n.Group, Address: e.Port(n).Address(), SubnetID: e.Port(n).SubnetID(), IPv6: e.Port(n).IPv6()}
	})
}

func memberAddresses(e *task.Env, nodes model.Nodes) (addresses []netip.Addr) {
	for _, node := range nodes {
		addresses = append(addresses, e.Port(node).Address(), e.Port(node).IPv6().Address, e.Observed.FloatingIPs.Get(model.NodeRole(node)).Address)
	}
	return addresses
}
