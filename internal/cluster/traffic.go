package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Terraform updates a service only after its cluster, and in a roll not at all. So the
// cluster stops and resumes what the services on its subnet send to a worker.

// memberTicks bounds the change of one member.
const memberTicks = 300

var errBalancerBusy = errors.New("a service's load balancer has not finished a change")

// stopTraffic only warns if it fails: a service that is stuck must not keep the cluster from being mended.
func (r *run) stopTraffic(ctx context.Context, nodes []spec.Node) error {
	if r.record.promised.leavesServices || len(nodes) == 0 {
		return nil
	}
	// An apply that was interrupted may have left these off, and they are needed now.
	serving := where(without(r.present(), nodes), func(n spec.Node) bool {
		state, _ := r.state(n)
		return state.Ready && !state.Cordoned && state.BootedServer == r.server(n).ID && r.broken(n) == ""
	})
	err := r.switchTraffic(ctx, serving, nodes)
	if err != nil && ctx.Err() == nil {
		r.record.promised.leavesServices = true
		r.Warn("Services may have sent requests to workers that were being deleted", "Their traffic could not be stopped first: "+err.Error())
	}
	return context.Cause(ctx)
}

// resumeTraffic fails only if this apply has stopped some. For the rest, a service's own apply will do.
func (r *run) resumeTraffic(ctx context.Context, nodes []spec.Node) error {
	if err := r.switchTraffic(ctx, nodes, nil); r.record.promised.switchedOff {
		return err
	}
	return context.Cause(ctx)
}

func (r *run) switchTraffic(ctx context.Context, on, off []spec.Node) error {
	up, down := r.memberAddresses(on), r.memberAddresses(off)
	if len(up)+len(down) == 0 || !r.record.Created() || !r.Cloud.HasLoadBalancers() {
		return nil
	}
	// No later pass would know that this was left undone.
	return r.Retry(ctx, func(ctx context.Context) error {
		all, err := r.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
		if cloud.Refused(err) && len(r.want.Settings.Balancers()) == 0 {
			return nil // whoever may not list them has made none
		}
		for _, lb := range all {
			lb = lb.WithMarkFromTags()
			if err != nil || lb.Mark.Kind != cloud.ServiceKind || lb.SubnetID != r.subnetID() || lb.Status == cloud.BalancerFailed || lb.Status == cloud.BalancerDeleting {
				continue
			}
			if lb.Tree, err = r.Cloud.ReadTree(ctx, lb); err == nil {
				err = r.switchMembers(ctx, lb, up, down)
			}
		}
		return err
	})
}

func (r *run) switchMembers(ctx context.Context, lb cloud.LoadBalancer, up, down []netip.Addr) error {
	stops := balancer.SwitchMembers(lb.Tree, down, false)
	if len(stops) > 0 {
		r.record.promised.switchedOff = true
	}
	for _, write := range slices.Concat(balancer.SwitchMembers(lb.Tree, up, true), stops) {
		ctx, cancel := context.WithTimeoutCause(ctx, memberTicks*r.Tick, errBalancerBusy)
		err := r.balancers().Write(ctx, lb, []balancer.Write{write})
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

func (v view) memberAddresses(nodes []spec.Node) (addresses []netip.Addr) {
	for _, node := range where(nodes, func(n spec.Node) bool { return !n.Master() && !n.Temporary }) {
		addresses = append(addresses, v.seen.Ports.Get(nodeRole(node)).Address(), v.seen.FloatingIPs.Get(nodeRole(node)).Address)
	}
	return addresses
}
