package resolve

import (
	"context"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// ipv6 comes after the IPv4 subnets, on whose networks it looks.
func (r *resolver) ipv6(ctx context.Context) {
	s, was := r.want.Settings, r.was.Settings
	if !r.Known(spec.LabelPaths...) {
		return
	}
	if r.Problems = append(r.Problems, r.config.CheckIPv6(s)...); !s.DualStack() {
		return
	}
	if s.LoadBalancer && !was.DualStack() {
		r.check(ctx, preflight.Need{Feature: preflight.DualStackBalancers, At: r.config.LabelPath(spec.IPv6Enabled), Otherwise: "Or set master_lb_enabled = false."})
	}
	if r.want.IPv6PoolID = r.was.IPv6PoolID; s.Labels[spec.IPv6SubnetPool] != "" && s.Labels[spec.IPv6SubnetPool] != was.Labels[spec.IPv6SubnetPool] {
		pool, err := r.cloud.FindIPv6Pool(ctx, s.Labels[spec.IPv6SubnetPool])
		r.want.IPv6PoolID = pool.ID
		r.found(r.config.LabelPath(spec.IPv6SubnetPool), err)
	}
	if own := &r.want.ExistingSubnet; own.ID != "" && own.IPv6.ID == "" {
		own.IPv6 = r.neighbour(ctx, *own, s.Labels[spec.IPv6Subnet], r.config.LabelPath(spec.IPv6Subnet, spec.IPv6Enabled))
	}
	for _, group := range s.Groups {
		if own := r.want.GroupSubnets[group.Subnet]; own.ID != "" && own.IPv6.ID == "" {
			own.IPv6 = r.want.ExistingSubnet.IPv6
			if own.NetworkID != r.want.ExistingSubnet.NetworkID {
				at := spec.Path{"node_groups", group.Name, "subnet"}
				own.IPv6 = r.neighbour(ctx, own, "", at)
				r.checkNeighbour(ctx, own.InIPv6(), r.want.ExistingSubnet.InIPv6(), at)
			}
			r.want.GroupSubnets[group.Subnet] = own
		}
	}
}

// neighbour returns the IPv6 subnet on the network of another: the one that is named, or the only one.
func (r *resolver) neighbour(ctx context.Context, of model.ExistingSubnet, reference string, at spec.Path) model.IPv6Subnet {
	all, err := r.cloud.AllSubnetsOf(ctx, of.NetworkID)
	all = lo.Filter(all, func(s cloud.Subnet, _ int) bool { return s.CIDR.Addr().Is6() })
	found := lo.FirstOrEmpty(all)
	if err == nil && reference != "" {
		found, err = cloud.Pick("IPv6 subnet of that network", reference, all)
	} else if err == nil && len(all) != 1 {
		r.Errorf(at, "Cannot choose an IPv6 subnet", "The network of %s has %s. Give it exactly one, or for the cluster's own subnet name one in the label %s.", of.CIDR, phrase.Count(len(all), "IPv6 subnet"), spec.IPv6Subnet)
		return model.IPv6Subnet{}
	}
	if r.found(at, err) {
		r.Problems = append(r.Problems, r.config.CheckIPv6Subnet(r.want.Settings, found.CIDR)...)
	}
	return model.IPv6SubnetOf(found)
}
