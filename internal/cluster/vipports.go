package cluster

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// When Octavia refuses a populated create call, it leaves behind the VIP port
// that it had made for it. That port has no mark, blocks the subnet's deletion,
// and holds the address. It is the one unmarked thing that the provider deletes.

// strayTicks lets someone else's create call, whose port looks the same while it runs, come to its end.
const strayTicks = 10

// releaseStrayVIPs deletes those of the ports that are the VIP of no load balancer.
func (r *run) releaseStrayVIPs(ctx context.Context, ports []cloud.Port) error {
	ports = slices.DeleteFunc(slices.Clone(ports), func(p cloud.Port) bool { return p.VIPOf() == "" })
	if len(ports) == 0 || !r.Cloud.HasLoadBalancers() {
		return nil
	}
	if err := r.sleep(ctx, strayTicks); err != nil {
		return err
	}
	for _, port := range ports {
		status, err := r.Cloud.BalancerStatus(ctx, cloud.LoadBalancer{Object: cloud.Object{ID: port.VIPOf(), Name: port.VIPOf()}})
		if err == nil && status == "" {
			err = r.Cloud.Delete(ctx, cloud.Ports, port.Object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseVIPsSince looks only at new ports, since on a lent network an older stray is not ours.
func (r *run) releaseVIPsSince(ctx context.Context, before []cloud.Port) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), strayTicks*r.Tick+lastLookTimeout)
	defer cancel()
	ports, err := r.Cloud.ListPorts(ctx, r.networkID())
	if err != nil {
		return err
	}
	return r.releaseStrayVIPs(ctx, slices.DeleteFunc(ports, func(p cloud.Port) bool {
		return slices.ContainsFunc(before, func(old cloud.Port) bool { return old.ID == p.ID })
	}))
}
