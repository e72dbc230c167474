package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/versions"

	"k8s.io/apimachinery/pkg/util/version"
)

// maxKubeletLag is how many minor versions a kubelet may be behind its API server.
const maxKubeletLag = 3

// Validation has refused a kube_tag that these cannot read, and any other text counts as v0.0.

func parseVersion(tag string) *version.Version {
	if v, err := version.ParseSemantic(tag); err == nil {
		return v
	}
	return version.MajorMinor(0, 0)
}

func minor(tag string) int { return int(parseVersion(tag).Minor()) }

// Older reports whether one Kubernetes version comes before another.
func Older(a, b string) bool { return parseVersion(a).LessThan(parseVersion(b)) }

// Stops returns a release of each minor version between two, as far as the table knows them.
func Stops(from, to string) (releases []string) {
	for _, between := range versions.Minors {
		if minor(from) < minor(between.Release) && minor(between.Release) < minor(to) {
			releases = append(releases, between.Release)
		}
	}
	return releases
}

// steppedTags have defaults that must go through each minor version.
var steppedTags = []string{EtcdTag, netdriver.CalicoTag}

// At returns the settings for an earlier release on the way to theirs, with the defaults that go with it.
func (s Settings) At(release string) Settings {
	last, earlier := DefaultsAt(nil, s.Labels[KubeTag]), DefaultsAt(nil, release)
	s.Labels, s.Passing = lo.Assign(s.Labels, label.Values{KubeTag: release}), true
	for _, name := range steppedTags {
		if s.Labels[name] == last[name] && !slices.Contains(s.GivenTags, name) {
			s.Labels[name] = earlier[name]
		}
	}
	s.Groups = lo.Map(s.Groups, func(g Group, _ int) Group {
		if Older(release, g.Labels[KubeTag]) {
			g.Labels = lo.OmitByKeys(g.Labels, []string{KubeTag})
		}
		return g
	})
	return s
}

// CheckUpgrade fails unless a control plane can go from one version to the other in one step.
func CheckUpgrade(from, to string) error {
	switch {
	case Older(to, from):
		return fmt.Errorf("a control plane cannot be downgraded; set %s to %s or later", KubeTag, from)
	case minor(to) > minor(from)+1:
		return fmt.Errorf("a minor version cannot be skipped; set %s to a v1.%d release and apply that first", KubeTag, minor(from)+1)
	default:
		return nil
	}
}

// CheckKubelet fails unless a worker of one version can work under a control plane of the other.
func CheckKubelet(worker, controlPlane string) error {
	switch {
	case Older(controlPlane, worker):
		return fmt.Errorf("workers at %s would be ahead of masters at %s; upgrade the masters first", worker, controlPlane)
	case minor(worker) < minor(controlPlane)-maxKubeletLag:
		return fmt.Errorf("workers at %s would be over %d minor versions behind masters at %s; upgrade those workers first", worker, maxKubeletLag, controlPlane)
	default:
		return nil
	}
}

func (v *validator) groupVersions(c Cluster) {
	// Only the cluster knows which default it was made with, so the plan checks that case.
	controlPlane, given := c.lookUp(KubeTag)
	for _, name := range slices.Sorted(maps.Keys(c.NodeGroups)) {
		if own := ownLabels(c.NodeGroups[name].Labels)[KubeTag]; own != "" && given != nil {
			if err := CheckKubelet(own, strings.TrimSpace(controlPlane)); err != nil {
				v.Errorf(Path{"node_groups", name, "labels"}, "Unsupported version skew", "Group %s: %s.", name, err)
			}
		}
	}
}
