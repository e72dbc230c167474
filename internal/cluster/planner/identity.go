package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// IdentityChange is an edit that only a new cluster can follow.
type IdentityChange struct {
	Path  spec.Path
	Words string
}

// IdentityChanges lists the edits that would make the cluster another one. It
// passes over what depends on a value that is not known yet.
func IdentityChanges(state *model.State, region string, config spec.Cluster, unknown spec.Unknowns, want model.Spec) []IdentityChange {
	var changes []IdentityChange
	check := func(what, was, now string, paths ...spec.Path) {
		if was != now && unknown.Known(paths...) {
			changes = append(changes, IdentityChange{paths[0], fmt.Sprintf("%s from %s to %s", what, cmp.Or(was, "unset"), cmp.Or(now, "unset"))})
		}
	}
	in := func(name string) spec.Path { return spec.Path{"template", name} }
	was, now, onOff := state.Applied.Settings, want.Settings, strconv.FormatBool

	check("name", was.Name, now.Name, spec.Path{"name"})
	check("region", state.Region, region, spec.Path{"region"})
	check("coe", was.Engine, now.Engine, in("coe"))
	check("the network driver", was.Driver, now.Driver, in("network_driver"), in("network_driver_spec"))
	if was.Custom != nil && now.Custom != nil {
		check("the driver's routed", onOff(was.Custom.Routed), onOff(now.Custom.Routed), in("network_driver_spec"))
	}
	check("apiserver_port", strconv.Itoa(was.APIPort), strconv.Itoa(now.APIPort), in("apiserver_port"))
	check("server_type", was.ServerType(), now.ServerType(), in("server_type"))
	check("api_floating_ip", was.APIFloatingIP, now.APIFloatingIP, spec.Path{"api_floating_ip"})
	check("master_lb_enabled", onOff(was.LoadBalancer), onOff(now.LoadBalancer), spec.BalancerPaths...)
	check("the existing subnet", state.Applied.ExistingSubnet.ID, want.ExistingSubnet.ID, spec.ExistingNetworkPaths...)
	if external := state.Applied.ExternalNetworkID; external != "" && (!was.ExistingNetwork() || was.PublicAPI || was.NodeFloatingIPs) {
		check("the external network", external, want.ExternalNetworkID, spec.ExternalPaths...)
	}
	check("whether the API has a floating IP (the label "+spec.PublicAPILabel+")", onOff(was.PublicAPI), onOff(now.PublicAPI), spec.FloatingIPPaths...)
	for _, l := range spec.Labels {
		// Without load balancers of its own, the provider is only that of the cloud controller's next ones.
		if l.Effect == label.NewCluster && (l.Name != spec.OctaviaProvider || len(was.Balancers()) > 0) {
			check(l.Name, was.Labels[l.Name], now.Labels[l.Name], slices.Concat([]spec.Path{config.LabelPath(l.Name)}, spec.LabelPaths, spec.IdlingPaths[l.Name])...)
		}
	}
	return changes
}
