//go:build unix

package acceptance

import (
	"fmt"
	"net"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/spec"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// TestAccUpgrades goes up two minor versions in one apply, each way, with one of the node controller's nodes. Not one request may fail.
func TestAccUpgrades(t *testing.T) {
	images := imagesByVersion(t)
	from, through, to := releaseOf(t, "v1.35.0"), releaseOf(t, "v1.36.0"), releaseOf(t, "v1.37.0")
	for _, strategy := range []string{"in-place", "rolling"} {
		t.Run(strategy, func(t *testing.T) {
			f := newFleet(t)
			f.addLabelsFrom("BAY_TEST_STOCK_LABELS")
			f.label(map[string]string{"kube_tag": from, "kubeapi_options": "--runtime-config=networking.k8s.io/v1beta1=true"})
			f.set(vars{"image": images[from], "node_count": 2, "rollout": vars{"upgrade_strategy": strategy}})
			f.live(func() {
				f.now.keepSecret(t)
				f.demand("burst", 1, "10Mi")
				f.awaitSize("burst", 1)
				f.awaitFollowed()
				f.refresh()
				f.serving("upgrade", func() { f.upgrade(strategy, through, to, images[to]) })
				if strategy == "in-place" && !t.Failed() {
					f.serving("renewal", f.renewal)
				}
			})
		})
	}
}

// TestAccPatchInPlace takes a cluster to a later release of its minor version. No pod is evicted, and no request may fail.
func TestAccPatchInPlace(t *testing.T) {
	images := imagesByVersion(t)
	releases, has := lo.Find(lo.PartitionBy(lo.Keys(images), versions.MinorOf), func(same []string) bool { return len(same) > 1 })
	if !has {
		t.Skip("BAY_TEST_VERSIONS has no two releases of one minor version")
	}
	from, to := lo.MinBy(releases, spec.Older), lo.MaxBy(releases, func(a, b string) bool { return spec.Older(b, a) })
	f := newFleet(t)
	f.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	f.label(map[string]string{"kube_tag": from})
	f.set(vars{"image": images[from], "node_count": 2, "rollout": vars{"upgrade_strategy": "in-place"}})
	f.live(func() {
		state := func() []string {
			pods := must(f.now.api.Pods(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"}))(t).Items
			return append(lo.Map(f.now.nodes(), serverID), lo.Map(pods, func(p corev1.Pod, _ int) string { return p.Status.ContainerStatuses[0].ContainerID })...)
		}
		was := state()
		f.serving("upgrade", func() {
			f.label(map[string]string{"kube_tag": to})
			f.apply("a patch release", "upgrade master "+f.now.masters[0].name+" in place")
			f.now.checkReady(f.t, 1, 2)
			f.now.checkVersion(f.t, to)
			equal(f.t, "the servers and the workload's containers", state(), was)
		})
	})
}

// releaseOf returns the cloud's release of that minor version.
func releaseOf(t *testing.T, minor string) string {
	found, has := lo.FindKeyBy(imagesByVersion(t), func(version, _ string) bool { return versions.MinorOf(version) == versions.MinorOf(minor) })
	if !has {
		t.Skip("BAY_TEST_VERSIONS lacks " + minor)
	}
	return found
}

func (f *fleet) upgrade(strategy, through, to, image string) {
	t, was := f.t, f.now
	must(was.client.NetworkingV1beta1().ServiceCIDRs().List(t.Context(), metav1.ListOptions{}))(t)
	f.label(map[string]string{"kube_tag": to})
	if strategy == "rolling" {
		f.set(vars{"image": image})
	}
	f.apply("upgrade", "to "+through, "to "+to, "snapshot", "servicecidrs of networking.k8s.io/v1beta1, removed in 1.37")
	f.now.checkReady(t, 1, 3)
	f.now.checkVersion(t, to)
	f.now.checkSecretKept(t)
	f.now.checkKubectl(t)
	f.now.checkLikeKubeadm(t)
	kept := lo.Intersect(lo.Map(was.nodes(), serverID), lo.Map(f.now.nodes(), serverID))
	equal(t, "the servers that are kept", len(kept), lo.Ternary(strategy == "in-place", 4, 0))

	f.demand("burst", 2, "10Mi")
	f.awaitSize("burst", 2)
	f.awaitFollowed()
	f.refresh()
	f.now.checkVersion(t, to)
}

func serverID(n node, _ int) string { return n.serverID }

// renewal gives the API server a certificate that has ended, as on a master that was off for years.
func (f *fleet) renewal() {
	t, master := f.t, f.now.masters[0]
	read := func(file string) string { return f.now.onNode(t, master, "cat /etc/kubernetes/pki/"+file) }
	was := must(certutil.ParseCertsPEM([]byte(read("apiserver.crt"))))(t)[0]
	ended := must(pki.Pair{Public: read("signer.crt"), Private: read("ca.key")}.Issue(pki.Request{
		Name: was.Subject.CommonName, Hosts: was.DNSNames, Addresses: append([]net.IP{}, was.IPAddresses...), Lifetime: time.Minute,
	}, time.Now().Add(-2*time.Minute)))(t)
	// Once the pod has ended and been read.
	f.now.onNode(t, master, `cd /etc/kubernetes/pki; echo "$1" >ended.crt; echo "$2" >ended.key
systemd-run --on-active=10 --timer-property AccuracySec=1 --working-directory "$PWD" sh -c 'mv ended.crt apiserver.crt; mv ended.key apiserver.key; systemctl restart bay-renew-certificates'`,
		ended.Public, ended.Private)
	eventually(t, "the master to tell of its new certificates", func() error {
		f.now.connections.CloseIdleConnections()
		object, err := f.now.api.Nodes().Get(t.Context(), master.name, metav1.GetOptions{})
		if err == nil && !expiryOf(object).After(was.NotAfter) {
			err = fmt.Errorf("they end at %v", expiryOf(object))
		}
		return err
	})
	f.now.checkKubectl(t)
	f.now.checkFetchWeb(t)
	f.refresh()
}

// expiryOf is when a master says that its certificates end.
func expiryOf(master *corev1.Node) time.Time {
	end, _ := time.Parse(time.RFC3339, master.Annotations["terraform-provider-bay/certificates-expire"]) // until it does, the zero time
	return end
}
