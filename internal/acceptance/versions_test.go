//go:build unix

package acceptance

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/versions"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// The last release of the provider, and the Kubernetes that it builds by default.
const releasedCommit, releasedKubernetes = "e6df02f", "v1.34.3"

// imagesByVersion returns BAY_TEST_VERSIONS.
func imagesByVersion(t *testing.T) (images map[string]string) {
	noError(t, json.Unmarshal([]byte(need(t, "BAY_TEST_VERSIONS")), &images))
	return images
}

// TestAccVersions takes a cluster of each supported version through all that depends on its kubeadm.
func TestAccVersions(t *testing.T) {
	images := imagesByVersion(t)
	for _, version := range slices.Sorted(maps.Keys(images)) {
		t.Run(version, func(t *testing.T) {
			if minor, _ := versions.Of(version); minor.Ended(time.Now()) {
				t.Skip("it is past its end of life")
			}
			l := newLife(t, images[version], version)
			l.set(vars{"downstream": false})
			l.live(func() {
				l.checkKubernetes(version)
				l.restore()
				l.checkKubernetes(version)

				l.label(map[string]string{"kubeapi_options": "--event-ttl=2h"})
				l.apply("three masters, with a new option", vars{"master_count": 3}, "replace master "+l.now.masters[0].name)
				l.checkReplaced(l.was.masters...)
				l.checkKubernetes(version)
			})
		})
	}
}

// TestAccUpgradeFromRelease gives a cluster of the last release to this one, and takes it to the newest Kubernetes.
// Not one request may fail.
func TestAccUpgradeFromRelease(t *testing.T) {
	images := imagesByVersion(t)
	path := slices.DeleteFunc(slices.Sorted(maps.Keys(images)), func(version string) bool { return version <= releasedKubernetes })
	if images[releasedKubernetes] == "" {
		t.Skip("BAY_TEST_VERSIONS lacks " + releasedKubernetes)
	}
	l := newLife(t, images[releasedKubernetes], "")
	l.useProvider(checkOut(t, releasedCommit))
	l.live(func() {
		defer keepAsking(t, l.web)()
		l.useProvider(l.Checkout)
		fixes := []string{"is past its end of life", "close icmp on the workers to anywhere"}
		if !onOVN() { // whose clients come to the NodePorts with their own addresses
			fixes = append(fixes, "close tcp 30000-32767 on the workers to anywhere")
		}
		l.apply("the safety fixes", nil, fixes...)
		l.checkReplaced()
		for _, version := range path {
			l.label(map[string]string{"kube_tag": version})
			l.apply("upgrade to "+version, vars{"image": images[version]}, " to "+version)
			l.checkReplaced(l.was.nodes()...)
			l.checkKubernetes(version)
		}
	})
}

// checkOut returns a folder with the sources of a commit.
func checkOut(t *testing.T, commit string) string {
	sources := t.TempDir()
	must(workspace.Output(exec.CommandContext(t.Context(), "git", "clone", "--quiet", "--no-checkout", must(workspace.Checkout(t.Context()))(t), sources)))(t)
	must(workspace.Output(exec.CommandContext(t.Context(), "git", "-C", sources, "checkout", "--quiet", commit)))(t)
	return sources
}

func (l *life) useProvider(sources string) {
	noError(l.t, l.Build(l.t.Context(), sources))
	noError(l.t, os.Remove(filepath.Join(l.Dir, ".terraform.lock.hcl")))
	l.succeed("init")
}

func (l *life) checkKubernetes(version string) {
	l.now.checkVersion(l.t, version)
	l.now.checkKubectl(l.t)
	l.now.checkLikeKubeadm(l.t)
}
