// Package versions is the table of Kubernetes' minor versions: how long each is
// supported, and what goes with it. The manual and the lab read the same file.
package versions

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"
)

// Minor is one row of the table.
type Minor struct {
	// Name is such as 1.36, and Release is one of its patch releases.
	Name    string `json:"minor"`
	Release string `json:"release"`
	// EndOfLife is the last day on which upstream supports it.
	EndOfLife string `json:"end_of_life"`
	// Containerd is the oldest that containerd's makers list for it. An image without one downloads ContainerdRelease, if that is set.
	Containerd        string `json:"containerd"`
	ContainerdRelease string `json:"containerd_release"`
	// KubeadmEtcd is the tag that kubeadm chooses. Etcd takes its place where the next upgrade could not start from that.
	KubeadmEtcd string `json:"kubeadm_etcd"`
	Etcd        string `json:"etcd"`
	// OpenStack is the release of cloud-provider-openstack.
	OpenStack string `json:"openstack"`
	Calico    string `json:"calico"`
	// MorePlugins are the admission plugins that not every minor has.
	MorePlugins []string `json:"more_admission_plugins"`
}

// FollowsKubeTag ends the help of each label whose default is in the table.
const FollowsKubeTag = "The default [follows `kube_tag`](versions.md)."

//go:embed versions.json
var tableJSON []byte

type table struct {
	Default string
	Minors  []Minor
}

var (
	// Minors has the oldest first, and no gaps.
	Minors = readTable().Minors
	// Default is what a new cluster gets.
	Default = Nearest(readTable().Default)
)

func readTable() (t table) {
	if err := json.Unmarshal(tableJSON, &t); err != nil {
		panic(err)
	}
	return t
}

// Oldest is the first minor that the provider can run. Before 1.33, a master's kubelet did not use its own API server.
func Oldest() Minor { return Minors[0] }

// Newest is the last that it is known to.
func Newest() Minor { return Minors[len(Minors)-1] }

// MinorOf returns 1.36 for v1.36.8, and nothing for what is no version.
func MinorOf(tag string) string {
	v, err := version.ParseGeneric(tag)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", v.Major(), v.Minor())
}

// Of returns the row for a release of Kubernetes.
func Of(release string) (Minor, bool) {
	return lo.Find(Minors, func(m Minor) bool { return m.Name == MinorOf(release) })
}

// Nearest is Of, but a release that is newer than the table gets the last row, with kubeadm's etcd.
func Nearest(release string) Minor {
	minor, known := Of(release)
	if !known {
		minor = Newest()
		minor.Etcd = ""
	}
	return minor
}

// Ended reports whether upstream's support is over.
func (m Minor) Ended(now time.Time) bool { return now.UTC().Format(time.DateOnly) > m.EndOfLife }

// ContainerdTooOld reports whether that containerd is older than its makers list for the minor.
func (m Minor) ContainerdTooOld(containerd string) bool {
	v, err := version.ParseGeneric(containerd)
	return err == nil && v.LessThan(version.MustParseGeneric(m.Containerd))
}

// admissionPlugins are those that every minor in the table has.
var admissionPlugins = []string{
	"AlwaysAdmit", "AlwaysDeny", "AlwaysPullImages", "CertificateApproval", "CertificateSigning", "CertificateSubjectRestriction",
	"ClusterTrustBundleAttest", "DefaultIngressClass", "DefaultStorageClass", "DefaultTolerationSeconds", "DenyServiceExternalIPs",
	"EventRateLimit", "ExtendedResourceToleration", "ImagePolicyWebhook", "LimitPodHardAntiAffinityTopology", "LimitRanger",
	"MutatingAdmissionPolicy", "MutatingAdmissionWebhook", "NamespaceAutoProvision", "NamespaceExists", "NamespaceLifecycle",
	"NodeRestriction", "OwnerReferencesPermissionEnforcement", "PersistentVolumeClaimResize", "PodNodeSelector", "PodSecurity",
	"PodTolerationRestriction", "PodTopologyLabels", "Priority", "ResourceQuota", "RuntimeClass", "ServiceAccount",
	"StorageObjectInUseProtection", "TaintNodesByCondition", "ValidatingAdmissionPolicy", "ValidatingAdmissionWebhook",
}

// AdmissionPlugins lists the names that the minor's API server takes. It exits on any other.
func (m Minor) AdmissionPlugins() []string { return slices.Concat(admissionPlugins, m.MorePlugins) }
