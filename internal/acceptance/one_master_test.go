package acceptance

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// TestAccOneMaster is the one that CI runs. It has the default version.
func TestAccOneMaster(t *testing.T) {
	s, snapshots := newScenario(t, "example.tf"), t.TempDir()
	delete(s.labels, "kube_tag")
	s.set(vars{"snapshots": snapshots})
	s.run(s.create(func(c *cluster) {
		c.checkReady(t, 1, 2)
		groups := map[string]bool{}
		for _, worker := range c.workers {
			groups[c.nodeObject(t, worker).Labels["magnum.openstack.org/nodegroup"]] = true
		}
		equal(t, "the workers' groups", groups, map[string]bool{"default-worker": true, "big": true})
		equal(t, "floating IPs", len(s.footprint.ids("floatingips")), 1)
		c.checkPodToPod(t, c.workers[0], c.workers[1])
		equal(t, "the kubelet", c.nodeObject(t, c.workers[0]).Status.NodeInfo.KubeletVersion, versions.Default.Release)
		t.Run("kubectl reaches pods", c.checkKubectl)
		t.Run("the cluster has kubeadm's objects", c.checkLikeKubeadm)
		t.Run("the snapshot has etcd's data", func(t *testing.T) {
			files := must(os.ReadDir(snapshots))(t)
			equal(t, "snapshots", len(files), 1)
			saved := must(os.ReadFile(filepath.Join(snapshots, files[0].Name())))(t)
			equal(t, "whether it has the master's Node", bytes.Contains(saved, []byte("/registry/minions/"+c.masters[0].name)), true)
		})
		t.Run("Secrets are encrypted in etcd", c.checkEncrypted)
		t.Run("pods are kept from the metadata address", c.checkMetadataRule)
		t.Run("a worker cannot act as another node", c.checkNodeIdentity)
		t.Run("Nova shows no secret", c.checkNovaShowsNoSecret)
	}))
}
