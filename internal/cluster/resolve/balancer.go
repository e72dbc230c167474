package resolve

import (
	"context"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// octavia checks the provider, flavor and zone of the cluster's load balancers.
func (r *resolver) octavia(ctx context.Context, defaultIsOVN bool) {
	was, now := r.was.Settings, r.want.Settings
	r.want.OnlyOVN = r.was.OnlyOVN
	if !now.UsesOctavia() || !r.cloud.HasLoadBalancers() || !r.has(ctx, preflight.LoadBalancers) {
		return
	}
	pick := func(name, kind, before string, list func(context.Context) ([]cloud.Named, error)) string {
		if now.Labels[name] == "" {
			return ""
		} else if now.Labels[name] == was.Labels[name] && before != "" {
			return before
		}
		all, err := list(ctx)
		if cloud.Refused(err) && name == spec.OctaviaProvider {
			return now.Labels[name] // only the add-ons' credential may have the role
		}
		var one cloud.Named
		if err == nil {
			one, err = cloud.Pick(kind, now.Labels[name], all)
		}
		r.found(r.config.LabelPath(name), err)
		return one.ID
	}
	provider := pick(spec.OctaviaProvider, "Octavia provider", was.Labels[spec.OctaviaProvider], r.cloud.BalancerProviders)
	if provider == "" && !was.UsesOctavia() && r.Known(spec.LabelPaths...) {
		var err error
		r.want.OnlyOVN, err = r.cloud.OnlyOVN(ctx)
		r.found(nil, err)
	}
	if r.want.OnlyOVN || now.Labels[spec.BalancerFlavor]+now.Labels[spec.BalancerZone] == "" {
		return // needsOf has the lack
	}
	// Labels that have worked show that the load balancers are not OVN's, whatever the default is.
	worked := was.Labels[spec.BalancerFlavor]+was.Labels[spec.BalancerZone] != ""
	if provider == cloud.OVN || (provider == "" && defaultIsOVN && !worked) {
		r.Errorf(r.config.LabelPath(spec.BalancerFlavor, spec.BalancerZone), "The load balancer cannot do this",
			"Octavia's ovn provider runs on every host, and has neither flavors nor zones. Remove %s and %s.", spec.BalancerFlavor, spec.BalancerZone)
		return
	}
	r.want.BalancerFlavorID = pick(spec.BalancerFlavor, "Octavia flavor", r.was.BalancerFlavorID, r.cloud.BalancerFlavors)
	pick(spec.BalancerZone, "Octavia zone", was.Labels[spec.BalancerZone], r.cloud.BalancerZones)
}
