package spec

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
)

// The arguments that each part of the settings is made from.
var (
	LabelPaths = []Path{
		{"labels"},
		{"merge_labels"},
		{"template", "labels"},
		{"template", "coe"},
		{"template", "volume_driver"},
		{"template", "registry_enabled"},
		{"template", "network_driver"},
		{"template", "network_driver_spec"},
	}
	ExistingNetworkPaths = slices.Concat(overridable("fixed_network"), overridable("fixed_subnet"))
	BalancerPaths        = overridable("master_lb_enabled")
	FloatingIPPaths      = slices.Concat(overridable("floating_ip_enabled"), []Path{{"api_floating_ip"}}, LabelPaths)
	ExternalPaths        = slices.Concat([]Path{{"template", "external_network_id"}}, ExistingNetworkPaths, FloatingIPPaths)

	// IdlingPaths has the arguments that can leave a label with nothing to act on.
	IdlingPaths = map[string][]Path{
		SubnetRange: ExistingNetworkPaths, ServerGroupPolicy: {{"template", "server_type"}}, WorkerGroupPolicy: {{"template", "server_type"}},
		OctaviaProvider: BalancerPaths, BalancerFlavor: BalancerPaths, BalancerZone: BalancerPaths,
		IPv6SubnetRange: ExistingNetworkPaths, IPv6SubnetPool: ExistingNetworkPaths, IPv6Mode: ExistingNetworkPaths, IPv6Subnet: ExistingNetworkPaths,
		addon.AdminLifetimeLabel: {{"key_storage"}},
		DockerVolumeType:         append(overridable(DockerVolumeSize), Path{"node_groups"}),
	}
)

func overridable(name string) []Path { return []Path{{name}, {"template", name}} }

// ArgumentPath returns where an argument of both cluster and template counts.
func (Cluster) ArgumentPath(name string, overridden bool) Path {
	if overridden {
		return Path{name}
	}
	return Path{"template", name}
}

// LabelPath returns where the user gave the first of the labels that they gave,
// or else where they could.
func (c Cluster) LabelPath(names ...string) Path {
	for _, name := range names {
		if _, at := c.lookUp(name); at != nil {
			return at
		}
	}
	return Path{"labels"}
}

// ImagePath returns where a group's image was given, and all that decides it.
func (c Cluster) ImagePath(group string) (at Path, sources []Path) {
	return c.groupPath(group, "image", c.NodeGroups[group].Image, Path{"template", "image"}, []Path{{"template", "image"}})
}

// FlavorPath returns where a group's flavor was given, and all that decides it.
func (c Cluster) FlavorPath(group string) (at Path, sources []Path) {
	if group == MasterGroup {
		return c.ArgumentPath("master_flavor", c.MasterFlavor != ""), overridable("master_flavor")
	}
	return c.groupPath(group, "flavor", c.NodeGroups[group].Flavor, c.ArgumentPath("flavor", c.Flavor != ""), overridable("flavor"))
}

func (c Cluster) groupPath(group, name, own string, inherited Path, sources []Path) (Path, []Path) {
	at := Path{"node_groups", group, name}
	if own != "" {
		return at, nil
	}
	if _, ok := c.NodeGroups[group]; ok {
		sources = append(sources, at)
	}
	return inherited, sources
}
