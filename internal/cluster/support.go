package cluster

import (
	"fmt"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// support warns of each version of Kubernetes that upstream has left behind, or that this release has never run.
func (r *resolver) support(now time.Time) {
	s := r.want.Settings
	warn := func(at spec.Path, release string) {
		switch minor, known := versions.Of(release); {
		case !known:
			r.Warnf(at, "Kubernetes "+versions.MinorOf(release)+" is newer than this provider",
				"This release of the provider has run Kubernetes up to %s, and kubeadm may have changed since. Upgrade the provider, or try %s on a cluster that you can lose.",
				versions.Newest().Name, release)
		case minor.Ended(now):
			r.Warnf(at, "Kubernetes "+minor.Name+" is past its end of life",
				"It has had no security fixes since %s. Set the label %s to a later version, such as %s; a cluster that exists goes there one minor version at a time.",
				minor.EndOfLife, spec.KubeTag, versions.Default.Release)
		}
	}
	release := s.Labels[spec.KubeTag]
	if release == "" || !r.Known(spec.LabelPaths...) {
		return
	}
	warn(r.config.LabelPath(spec.KubeTag), release)
	for _, group := range s.Groups {
		if own := s.LabelsOf(group.Name)[spec.KubeTag]; versions.MinorOf(own) != versions.MinorOf(release) {
			warn(spec.Path{"node_groups", group.Name, "labels"}, own)
		}
	}
}

// oldRuntimes names the nodes whose containerd is older than its makers list for the Kubernetes that they are to run, or nothing.
func (v view) oldRuntimes() string {
	var nodes []string
	for _, node := range v.present() {
		state, _ := v.state(node)
		minor, known := versions.Of(v.want.Settings.LabelsOf(node.Group)[spec.KubeTag])
		if containerd, is := strings.CutPrefix(state.Runtime, "containerd://"); is && known && minor.ContainerdTooOld(containerd) {
			nodes = append(nodes, fmt.Sprintf("%s has %s, and Kubernetes %s wants %s", node.Name, containerd, minor.Name, minor.Containerd))
		}
	}
	if len(nodes) == 0 {
		return ""
	}
	return fmt.Sprintf("The containerd of %s is older than its makers support for that Kubernetes. Use an image with a later one, or with none and the label containerd_version or containerd_binary_mirror.%s",
		count(len(nodes), "node"), bullets(nodes[:min(len(nodes), nodesNamed)]))
}
