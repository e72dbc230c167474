package spec

import (
	"maps"
	"slices"

	"github.com/samber/lo"
)

// Limits far above real use. They are checked first, so that no absurd input gets to cost time or memory.
const (
	maxGroups = 100
	// maxItems bounds each list or map of labels, taints, files, commands or security groups.
	maxItems = 500
	// maxLabelBytes has room for a long audit policy with its comments.
	maxLabelBytes = 32 << 10
	// maxTextBytes bounds the files, the commands or the certificates of one argument, before they are compressed.
	maxTextBytes = 1 << 20
)

func (v *validator) atMost(at Path, n, limit int, unit string) {
	if n > limit {
		v.Errorf(at, "Over the limit", "%s has %d %s, and the limit is %d. Make do with fewer.", at, n, unit, limit)
	}
}

func (v *validator) labelLimits(at Path, labels map[string]string) {
	v.atMost(at, len(labels), maxItems, "items")
	longest := 0
	for name, value := range labels {
		longest = max(longest, len(name)+len(value))
	}
	v.atMost(at, longest, maxLabelBytes, "bytes in one label")
}

func (v *validator) driverLimits(at Path, d Driver) {
	v.labelLimits(at.At("labels"), d.Labels)
	if c := d.Custom; c != nil {
		v.textLimits(at.At("custom"), slices.Concat(c.Ports, c.Images, []string{c.Manifest + c.CNIConfig}))
	}
}

func (v *validator) templateLimits(at Path, t Template) {
	v.labelLimits(at.At("labels"), t.Labels)
	if d := t.NetworkDriverSpec; d != nil {
		v.driverLimits(at.At("network_driver_spec"), *d)
	}
	v.bootLimits(at, t.Files, t.PreJoinCommands, t.PostJoinCommands)
	v.textLimits(at.At("extra_ca_bundle"), []string{t.ExtraCABundle})
}

func (v *validator) bootLimits(at Path, files []File, preJoin, postJoin []string) {
	v.textLimits(at.At("files"), lo.Map(files, func(f File, _ int) string { return f.Path + f.Content }))
	v.textLimits(at.At("pre_join_commands"), preJoin)
	v.textLimits(at.At("post_join_commands"), postJoin)
}

func (v *validator) textLimits(at Path, texts []string) {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	v.atMost(at, len(texts), maxItems, "items")
	v.atMost(at, size, maxTextBytes, "bytes")
}

func (v *validator) clusterLimits(c Cluster) {
	v.templateLimits(Path{"template"}, c.Template)
	v.groupLimits(nil, NodeGroup{Labels: c.Labels, NodeLabels: c.NodeLabels, NodeTaints: c.NodeTaints, SecurityGroups: c.SecurityGroups})
	v.textLimits(Path{"secret_files"}, slices.Collect(maps.Values(c.SecretFiles)))
	v.atMost(Path{"nodes_to_remove"}, len(c.NodesToRemove), MaxNodes, "items")
	v.atMost(Path{"rebuild"}, len(c.Rebuild), MaxNodes, "items")
	if v.atMost(Path{"node_groups"}, len(c.NodeGroups), maxGroups, "groups"); v.HasError() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		v.groupLimits(Path{"node_groups", name}, c.NodeGroups[name])
	}
}

func (v *validator) groupLimits(at Path, g NodeGroup) {
	v.labelLimits(at.At("labels"), g.Labels)
	v.labelLimits(at.At("node_labels"), g.NodeLabels)
	v.atMost(at.At("node_taints"), len(g.NodeTaints), maxItems, "items")
	v.atMost(at.At("availability_zones"), len(g.AvailabilityZones), maxItems, "items")
	v.atMost(at.At(alternativeFlavors), len(g.AlternativeFlavors), maxItems, "items")
	v.atMost(at.At("security_groups"), len(g.SecurityGroups), maxItems, "items")
	v.atMost(at.At("volumes"), len(g.Volumes), maxDataVolumes, "items")
	v.bootLimits(at, g.Files, g.PreJoinCommands, g.PostJoinCommands)
}
