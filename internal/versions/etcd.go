package versions

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// etcdUpgradesFrom has, by minor version of etcd, the least that its upgrade guide wants of every member first.
var etcdUpgradesFrom = map[string]string{"3.6": "3.5.26", "3.7": "3.6.11"}

// Etcd returns the tag of the etcd that a release of Kubernetes runs with that etcd_tag, if it is known.
func Etcd(release, etcdTag string) string {
	minor, _ := Of(release)
	return cmp.Or(etcdTag, minor.KubeadmEtcd)
}

// CheckEtcd fails unless members of one tag can be replaced by members of the other. A tag that is no version passes.
func CheckEtcd(fromTag, toTag string) error {
	from, fromErr := version.ParseGeneric(fromTag)
	to, toErr := version.ParseGeneric(toTag)
	if fromErr != nil || toErr != nil || MinorOf(fromTag) == MinorOf(toTag) {
		return nil //nolint:nilerr // nothing is known against it
	}
	next := fmt.Sprintf("%d.%d", from.Major(), from.Minor()+1)
	switch least := etcdUpgradesFrom[next]; {
	case to.LessThan(from):
		return fmt.Errorf("etcd cannot go back from %s to %s; set etcd_tag to %s", fromTag, toTag, fromTag)
	case MinorOf(toTag) != next:
		return fmt.Errorf("etcd cannot skip a minor version on its way from %s to %s; set etcd_tag to a %s release and apply that first", fromTag, toTag, next)
	case least != "" && from.LessThan(version.MustParseGeneric(least)):
		return fmt.Errorf("etcd upgrades to %s only from %s or later, and the masters run %s; first apply the present kube_tag with etcd_tag = %q, then remove that label as you upgrade",
			next, least, fromTag, steppingStone(least))
	}
	return nil
}

// steppingStone returns a published tag that is at least that version.
func steppingStone(least string) string {
	for _, minor := range Minors {
		if MinorOf(minor.Etcd) == MinorOf(least) {
			return minor.Etcd
		}
	}
	return least + "-0"
}
