package resolve

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// cloudFeatures reports all that the cloud lacks. It asks only about needs that are new to the cluster.
func (r *resolver) cloudFeatures(ctx context.Context) {
	needs := r.needsOf(r.want.Settings)
	if r.was.Settings.Name != "" {
		needs = preflight.Beyond(needs, r.needsOf(r.was.Settings))
	}
	r.check(ctx, needs...)
}

func (r *resolver) check(ctx context.Context, needs ...preflight.Need) {
	problems, err := preflight.Check(ctx, r.site, needs...)
	r.Problems = append(r.Problems, problems...)
	r.found(nil, err)
}

// has spares a look-up that would fail for a lack which is reported already.
func (r *resolver) has(ctx context.Context, feature *preflight.Feature) bool {
	if !r.HasError() {
		return true
	}
	finding, err := feature.Find(ctx, r.site)
	return r.found(nil, err) && finding.Available
}

func (r *resolver) needsOf(s spec.Settings) []preflight.Need {
	name, driver := spec.Path{"name"}, spec.Path{"template", "network_driver"}
	needs := []preflight.Need{
		{Feature: preflight.MemberRole, At: name},
		{Feature: preflight.ServerTags, At: name},
		{Feature: preflight.SecurityGroups, At: name},
		{Feature: preflight.Descriptions, At: name},
		{Feature: preflight.Revisions, At: name, Soft: true, Otherwise: "Until then, run one apply at a time."},
	}
	need := func(wanted bool, feature *preflight.Feature, at spec.Path, otherwise string, sources ...spec.Path) {
		if wanted && r.Known(sources...) {
			needs = append(needs, preflight.Need{Feature: feature, At: at, Otherwise: otherwise})
		}
	}
	floating := s.NodeFloatingIPs || s.PublicAPI
	need(!s.ExistingNetwork() || floating, preflight.Routers, name, "Or name a network in fixed_network, and set floating_ip_enabled = false.", spec.ExternalPaths...)
	need(s.DriverNeeds().Routed, preflight.AddressPairs, driver, "Or choose a driver that tunnels, such as flannel with vxlan.", spec.LabelPaths...)
	need(s.NativePods(), preflight.SubnetPools, driver, "Or choose another network driver.", spec.LabelPaths...)
	need(s.KeyStorage == spec.KeysInBarbican, preflight.KeyManager, spec.Path{"key_storage"}, "Remove key_storage, or bring the keys in keys_wo.")
	need(s.MakesCredential(), preflight.Credentials, spec.Path{"application_credential"}, giveCredential, spec.Path{"application_credential"})

	need(len(s.Balancers()) > 0, preflight.LoadBalancers, r.config.ArgumentPath("master_lb_enabled", r.config.MasterLBEnabled != nil),
		"Set master_lb_enabled = false and master_count = 1, and leave the label "+spec.EtcdBalancer+" off.", spec.BalancerPaths...)
	need(s.UsesOctavia() && s.MakesCredential() && r.cloud.HasLoadBalancers(), preflight.LoadBalancers, spec.Path{"template"},
		"Switch off the add-on or driver that gives Services their load balancers.", append(slices.Clone(spec.LabelPaths), spec.Path{"application_credential"})...)
	limited := s.Labels.Bool(spec.EtcdBalancer) || (s.LoadBalancer && !slices.Contains(s.Labels.CIDRs(spec.APISources), spec.Anywhere))
	need(limited, preflight.ListenerRanges, r.config.LabelPath(spec.APISources, spec.EtcdBalancer),
		"Or remove "+spec.APISources+" and "+spec.EtcdBalancer+".", spec.BalancerPaths...)
	need(s.Labels[spec.BalancerFlavor] != "", preflight.Proxying, r.config.LabelPath(spec.BalancerFlavor), "Or remove "+spec.BalancerFlavor+".")
	need(s.Labels[spec.BalancerZone] != "", preflight.BalancerZones, r.config.LabelPath(spec.BalancerZone), "Or remove "+spec.BalancerZone+".")

	for _, group := range s.Groups {
		for _, v := range s.Volumes(group.Name) {
			need(true, preflight.Volumes, r.config.VolumePath(group.Name, v.SizeName), "Remove "+v.SizeName+".")
			need(v.Type != "", preflight.VolumeTypes, r.config.VolumePath(group.Name, v.TypeLabel), "Or remove "+v.TypeLabel+".")
		}
	}
	return needs
}

// needsOfSubnet returns what nodes need of any subnet that they are on. With floating IPs, a route is checked apart.
func (r *resolver) needsOfSubnet(at spec.Path, floating bool) []preflight.Need {
	needs := []preflight.Need{{Feature: preflight.SubnetSecurity, At: at}}
	if len(r.want.Settings.DNSServers) == 0 && r.Known(spec.Path{"template", "dns_nameserver"}) {
		// An image can bring a resolver of its own.
		needs = append(needs, preflight.Need{Feature: preflight.SubnetDNS, At: at, Soft: true, Otherwise: "Or set the template's dns_nameserver."})
	}
	if r.downloads() && !floating {
		needs = append(needs, preflight.Need{Feature: preflight.SubnetRoute, At: at, Soft: true, Otherwise: useMirrors})
	}
	return needs
}

// subnetFeatures checks a subnet that is new to the cluster.
func (r *resolver) subnetFeatures(ctx context.Context, at spec.Path) {
	s := r.want.Settings
	needs := r.needsOfSubnet(at, s.NodeFloatingIPs || s.PublicAPI)
	if s.DriverNeeds().Routed && r.Known(spec.LabelPaths...) {
		needs = append(needs, preflight.Need{Feature: preflight.SubnetControl, At: at, Otherwise: "Or choose a driver that tunnels, such as flannel with vxlan."})
	}
	if !s.LoadBalancer && r.Known(spec.BalancerPaths...) {
		needs = append(needs, preflight.Need{
			Feature: preflight.SubnetControl, At: at, Soft: true,
			Otherwise: "Or set master_lb_enabled = true: without it, a master's port that is lost cannot get the API's address again.",
		})
	}
	r.check(ctx, needs...)
}

const (
	giveCredential = "Or give the cluster a credential in application_credential."
	useMirrors     = "Or give the nodes a proxy, or mirrors that they reach."
)

// downloads reports whether nodes get their container images straight from the internet.
func (r *resolver) downloads() bool {
	s := r.want.Settings
	return s.Labels[spec.ImagePrefix] == "" && !s.Proxy.Enabled() &&
		r.Known(slices.Concat(spec.LabelPaths, []spec.Path{{"template", "http_proxy"}, {"template", "https_proxy"}})...)
}
