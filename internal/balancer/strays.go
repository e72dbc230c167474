package balancer

import (
	"context"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// When Octavia refuses a populated create call, it leaves behind the VIP port
// that it had made for it. That port has no ownership tag, blocks the subnet's deletion,
// and holds the address.

// strayGrace lets someone else's create call, whose port looks the same while it runs, come to its end.
const strayGrace = 10 * time.Second

// ReleaseStrayVIPs deletes those of the ports that are the VIP of no load balancer.
func (o Operator) ReleaseStrayVIPs(ctx context.Context, ports []cloud.Port) error {
	ports = slices.DeleteFunc(slices.Clone(ports), func(p cloud.Port) bool { return p.VIPOf() == "" })
	if len(ports) == 0 || !o.Cloud.HasLoadBalancers() {
		return nil
	}
	if err := o.Sleep(ctx, strayGrace); err != nil {
		return err
	}
	for _, port := range ports {
		lb, err := o.Cloud.GetLoadBalancer(ctx, port.VIPOf())
		if err == nil && lb.ID == "" {
			err = o.Cloud.Delete(ctx, cloud.Ports, port.Object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// releaseVIPsSince looks only at new ports, since on an existing network an older stray is not ours.
func (o Operator) releaseVIPsSince(ctx context.Context, networkID string, before []cloud.Port) error {
	ctx, cancel := reconcile.Afterwards(ctx)
	defer cancel()
	ports, err := o.Cloud.ListPorts(ctx, networkID)
	if err != nil {
		return err
	}
	return o.ReleaseStrayVIPs(ctx, slices.DeleteFunc(ports, func(p cloud.Port) bool {
		return slices.ContainsFunc(before, func(old cloud.Port) bool { return old.ID == p.ID })
	}))
}
