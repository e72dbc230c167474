package spec

import (
	"maps"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// nodeFloatingIPs is kept among a cluster's label defaults, as the default of the argument of that name.
// A cluster that has none was made when that was true.
const nodeFloatingIPs = "floating_ip_enabled"

// NewDefaults returns the defaults of a new cluster on a release of Kubernetes.
func NewDefaults(release string) label.Values {
	defaults := DefaultsAt(Labels.Defaults(), release)
	defaults[nodeFloatingIPs] = "false"
	return defaults
}

// DefaultsAt returns the label defaults with those that go with a release of Kubernetes laid over them.
func DefaultsAt(defaults label.Values, release string) label.Values {
	minor := versions.Nearest(release)
	at := label.Values{}
	maps.Copy(at, defaults)
	at[EtcdTag], at[netdriver.CalicoTag] = minor.Etcd, minor.Calico
	for _, name := range addon.OpenStackTags {
		at[name] = minor.OpenStack
	}
	maps.DeleteFunc(at, func(_, value string) bool { return value == "" })
	return at
}

// Release returns the cluster's kube_tag, given its label defaults.
func (c Cluster) Release(defaults label.Values) string {
	l, _ := Labels.Find(KubeTag)
	return c.labelValue(l, defaults)
}
