package spec

import (
	"cmp"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const (
	containerdVersion = "containerd_version"
	containerdMirror  = "containerd_binary_mirror"

	fromApt            = "apt"
	containerdReleases = "https://github.com/containerd/containerd/releases/download"
	kubernetesReleases = "https://dl.k8s.io/release"
)

// Neither has a default that a cluster would keep, or a new one would replace its nodes.
var containerdLabels = label.Table{
	{
		Name: containerdVersion, Type: label.String, Check: label.Matches(fromApt+`|\d+\.\d+\.\d+`, "a release such as 2.3.7, or "+fromApt), Effect: label.NewNodes,
		Help: "Release of containerd that an image without it downloads, or `apt` for the distribution's. The default [follows `kube_tag`](versions.md#containerd).",
	},
	{
		Name: containerdMirror, Type: label.String, Check: label.URL, Effect: label.NewNodes,
		Help: "Where an image without containerd gets `v<version>/containerd-static-<version>-linux-<arch>.tar.gz` and its `.sha256sum`; by default `" + containerdReleases + "`.",
	},
}

// ContainerdDownload returns the URL of the containerd for a group's nodes, up to the architecture, or nothing if apt is to install it.
func (s Settings) ContainerdDownload(group string) string {
	labels := s.LabelsOf(group)
	version := labels[containerdVersion]
	// Nodes that need mirrors may have no way to containerd's own downloads.
	mirrored := labels[KubeBinaryMirror] != kubernetesReleases || labels[AptMirror] != ""
	if version == "" && (!mirrored || labels[containerdMirror] != "") {
		version = versions.Nearest(labels[KubeTag]).ContainerdRelease
	}
	if version == "" || version == fromApt {
		return ""
	}
	return strings.TrimSuffix(cmp.Or(labels[containerdMirror], containerdReleases), "/") + "/v" + version + "/containerd-static-" + version + "-linux-"
}
