//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
)

// TestAccInterruptedUpgrade takes three masters up in place, through a failure and a kill. Not one request may fail.
func TestAccInterruptedUpgrade(t *testing.T) {
	from, to := releaseOf(t, "v1.36.0"), releaseOf(t, "v1.37.0")
	f := newFleet(t)
	f.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	f.label(map[string]string{"kube_tag": from})
	f.set(vars{"image": imagesByVersion(t)[from], "master_count": 3, "node_count": 2, "rollout": vars{"upgrade_strategy": "in-place"}})
	f.live(func() {
		f.now.keepSecret(t)
		f.serving("leader", f.changeLeader)
		f.label(map[string]string{"kube_tag": to})
		f.serving("failure", func() { f.failUpgrade(from) })
		f.serving("kill", func() { f.killUpgrade(to) })
	})
}

// changeLeader freezes the node controller that leads. Another must remove the worker that it has made.
func (f *fleet) changeLeader() {
	t := f.t
	leader := func() string {
		return lo.FromPtr(must(f.now.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "bay-nodes", metav1.GetOptions{}))(t).Spec.HolderIdentity)
	}
	f.demand("burst", 1, "10Mi")
	f.awaitSize("burst", 1)
	first := leader()
	master, _ := lo.Find(f.now.masters, func(n node) bool { return n.name == first })
	f.now.onNode(t, master, "pkill --signal STOP --full '^/bay-nodes '")
	f.demand("burst", 0, "10Mi")
	f.awaitSize("burst", 0)
	equal(t, "whether the leader is another", leader() != first, true)
	f.now.onNode(t, master, "pkill --signal CONT --full '^/bay-nodes ' || (($? == 1))") // its probe may have ended it
	f.awaitFollowed()
	f.refresh()
}

// failUpgrade leaves a patch on the first master with which no new API server starts.
func (f *fleet) failUpgrade(from string) {
	t, master := f.t, f.now.masters[0]
	const patch = "/etc/bay/patches/kube-apiserver9+json.json"
	f.now.onNode(t, master, `echo "$1" >`+patch, `[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--no-such-flag"}]`)
	contains(t, "the error", f.fail("apply", "-auto-approve"), "unknown flag: --no-such-flag", "so the old one is put back", "The upgrade stops at "+master.name)
	eventually(t, "the old API server", func() error {
		pod, err := f.now.api.Pods(metav1.NamespaceSystem).Get(t.Context(), "kube-apiserver-"+master.name, metav1.GetOptions{})
		if err == nil && !podutils.IsPodReady(pod) {
			err = fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return err
	})
	f.now.checkVersion(t, from)
	f.now.onNode(t, master, "rm "+patch)
}

func (f *fleet) killUpgrade(to string) {
	t, was := f.t, f.now
	f.killApplyOnce("the second master's upgrade", func() error {
		if f.serverOf(was.masters[1]).Metadata["bay_upgrading"] != to {
			return errors.New("it has not begun")
		}
		_, err := was.api.Pods(metav1.NamespaceSystem).Get(t.Context(), "bay-upgrade-"+was.masters[1].name, metav1.GetOptions{})
		return err
	})
	f.apply("a killed upgrade resumed", "upgrade master "+was.masters[1].name+" in place")
	f.now.checkReady(t, 3, 2)
	f.now.checkVersion(t, to)
	f.now.checkMembers(t)
	f.now.checkSecretKept(t)
	f.now.checkLikeKubeadm(t)
	equal(t, "the servers", lo.Map(f.now.nodes(), serverID), lo.Map(was.nodes(), serverID))
}
