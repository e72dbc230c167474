package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

func (c Cluster) groups(zones []string) []Group {
	t := c.Template
	common := Group{
		Image: t.Image, Flavor: cmp.Or(c.Flavor, t.Flavor, defaultFlavor), Zones: zones,
		DockerVolumeSize: withDefault(0, c.DockerVolumeSize, t.DockerVolumeSize),
		ServerMetadata:   c.ServerMetadata, ServerTags: nameSet(c.ServerTags),
	}
	masters, workers := common, common
	masters.Name, masters.Count, masters.Flavor = MasterGroup, withDefault(DefaultCount, c.MasterCount), cmp.Or(c.MasterFlavor, t.MasterFlavor, defaultFlavor)
	workers.Name, workers.Count, workers.LabelsAndTaints = DefaultGroup, withDefault(DefaultCount, c.NodeCount), labelsAndTaints(c.NodeLabels, c.NodeTaints)
	groups := []Group{masters, workers}
	for _, name := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		groups = append(groups, c.NodeGroups[name].settle(name, common, c.Rollout))
	}
	return groups
}

// settle lays the group over what all groups have.
func (given NodeGroup) settle(name string, g Group, rollout RolloutArguments) Group {
	g.Name, g.Count, g.Image, g.Flavor = name, withDefault(DefaultCount, given.NodeCount), cmp.Or(given.Image, g.Image), cmp.Or(given.Flavor, g.Flavor)
	g.Labels, g.LabelsAndTaints = ownLabels(given.Labels), labelsAndTaints(given.NodeLabels, given.NodeTaints)
	g.DockerVolumeSize, g.Volumes = withDefault(g.DockerVolumeSize, given.DockerVolumeSize), settleVolumes(given.Volumes)
	g.Subnet, g.SecurityGroups, g.Networks = given.Subnet, nameSet(given.SecurityGroups), settleAttachments(given.Networks)
	g.Files, g.PreJoinCommands, g.PostJoinCommands = settleFiles(given.Files), plainTexts(given.PreJoinCommands), plainTexts(given.PostJoinCommands)
	g.ServerTags = nameSet(slices.Concat(g.ServerTags, given.ServerTags))
	if len(given.ServerMetadata) > 0 {
		g.ServerMetadata = lo.Assign(g.ServerMetadata, given.ServerMetadata)
	}
	if len(given.AvailabilityZones) > 0 {
		g.Zones = given.AvailabilityZones
	}
	if given.Rollout != (RolloutArguments{}) {
		g.Rollout = new(given.Rollout.over(rollout).settle())
	}
	return g
}

// ForGroup returns the settings as they hold for a group's nodes: with its own labels, files, commands and security groups.
func (s Settings) ForGroup(name string) Settings {
	g := s.Group(name)
	inherited := lo.Reject(s.Files, func(f File, _ int) bool { return hasFile(g.Files, f.Path) })
	s.Labels, s.Files = s.LabelsOf(name), slices.Concat(inherited, g.Files)
	s.PreJoinCommands, s.PostJoinCommands = slices.Concat(s.PreJoinCommands, g.PreJoinCommands), slices.Concat(s.PostJoinCommands, g.PostJoinCommands)
	s.SecurityGroups = slices.Concat(s.SecurityGroups, g.SecurityGroups)
	return s
}

func hasFile(files []File, path string) bool {
	return slices.ContainsFunc(files, func(f File) bool { return f.Path == path })
}

// nameSet leaves out the empty ones, which are not known yet.
func nameSet(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

func (v *validator) nodeGroup(c Cluster, name string) {
	at, g := Path{"node_groups", name}, c.NodeGroups[name]
	v.required(at, name)
	v.check(at, name, checkGroupName)
	if name == MasterGroup || name == DefaultGroup {
		v.Errorf(at, "Reserved node group name", "The groups %q and %q are those of master_count and node_count. Choose another name.", MasterGroup, DefaultGroup)
	}
	v.number(at.At("node_count"), g.NodeCount, 0, MaxNodes)
	v.number(at.At(minNodeCount), g.MinNodeCount, 0, MaxNodes)
	v.number(at.At(maxNodeCount), g.MaxNodeCount, 1, MaxNodes)
	v.number(at.At(DockerVolumeSize), g.DockerVolumeSize, 0, maxVolumeGiB)
	v.groupLabels(at.At("labels"), g.Labels)
	v.labelsAndTaints(at, g.NodeLabels, g.NodeTaints)
	v.serverNotes(at, lo.Assign(c.ServerMetadata, g.ServerMetadata), slices.Concat(c.ServerTags, g.ServerTags))
	v.dataVolumes(at.At("volumes"), g.Volumes)
	v.files(at.At("files"), g.Files)
	v.attachments(at.At("networks"), g.Networks)
	for _, f := range g.Files {
		if _, secret := c.SecretFiles[f.Path]; secret {
			v.Errorf(at.At("files"), "Repeated file", "%s is among the cluster's secret_files too. Keep one.", f.Path)
		}
	}
	if g.Rollout != (RolloutArguments{}) {
		v.rollout(at.At("rollout"), g.Rollout.over(c.Rollout))
	}
}

func (v *validator) groupSubnets(s Settings) {
	for _, g := range s.Groups {
		switch at := (Path{"node_groups", g.Name, "subnet"}); {
		case g.Subnet == "":
		case !s.ExistingNetwork() && v.Known(ExistingNetworkPaths...):
			v.Errorf(at, "Subnet out of reach", "The cluster makes its own network and router, which do not lead to %s. Put the cluster on a subnet of the same router, with fixed_subnet.", g.Subnet)
		case s.DriverNeeds().Routed:
			v.Errorf(at, "Not with the network driver "+s.Driver, "It sends pods' packets as they are, and no router would pass them to another subnet. Choose a driver that tunnels, such as flannel with vxlan.")
		}
	}
}

// ownLabels returns a group's labels in their canonical form.
func ownLabels(given map[string]string) label.Values {
	var own label.Values
	for _, l := range Labels {
		if value, _ := l.Parse(given[l.Name]); l.PerGroup && value != "" {
			if own == nil {
				own = label.Values{}
			}
			own[l.Name] = value
		}
	}
	return own
}

func (v *validator) groupLabels(at Path, labels map[string]string) {
	var allowed []string
	for _, l := range Labels {
		if l.PerGroup {
			allowed = append(allowed, l.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if slices.Contains(allowed, name) {
			v.labels(at, map[string]string{name: labels[name]})
		} else {
			v.Errorf(at.At(name), "Unsupported node group label", "%s cannot differ between groups. Choose from: %s. Kubernetes' labels go in node_labels.",
				at.At(name), strings.Join(allowed, ", "))
		}
	}
}
