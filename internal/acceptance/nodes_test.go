package acceptance

import (
	"errors"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestAccNodes is about what images and clouds do to a node. Its image needs containerd 2.
func TestAccNodes(t *testing.T) {
	d := newDesk(newScenario(t, "nodes.tf"))
	d.live(func() {
		c := newCluster(d.scenario, d.state()[clusterAddress])
		t.Run("each kubelet has its own node's resolver", func(t *testing.T) {
			for _, n := range []node{c.masters[0], c.workers[0]} {
				const script = `sed -n 's/^resolvConf: //p' /var/lib/kubelet/config.yaml; test -e /run/systemd/resolve/resolv.conf && echo $_ || echo /etc/resolv.conf`
				given, own, _ := strings.Cut(strings.TrimSpace(c.onNode(t, n, script)), "\n")
				equal(t, "the resolver of "+n.name, given, own)
			}
		})
		t.Run("files go through links", func(t *testing.T) {
			equal(t, "/bin and the files", c.onNode(t, c.workers[0], "readlink /bin; stat -c '%a %n' /usr/bin/in-bin /in-root"), "usr/bin\n750 /usr/bin/in-bin\n644 /in-root\n")
		})
		t.Run("a runtime from a drop-in runs pods", c.checkDropInRuntime)

		d.checkDrainAwaitsVolume(c)
		c = newCluster(d.scenario, d.state()[clusterAddress])
		d.checkWipedWorkerIsReplaced(c)
	})
}

func (c *cluster) checkDropInRuntime(t *testing.T) {
	must(c.client.NodeV1().RuntimeClasses().Create(t.Context(), &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "extra"}, Handler: "extra"}, metav1.CreateOptions{}))(t)
	pod := c.pod(c.workers[0], "echo", "ran")
	pod.Spec.RuntimeClassName = new("extra")
	equal(t, "the pod's output", c.output(t, pod), "ran\n")
	contains(t, "containerd's settings", c.onNode(t, c.workers[0], "containerd config dump"), "SystemdCgroup = true", "/etc/containerd/certs.d")
	lacks(t, "containerd's settings", c.onNode(t, c.workers[0], "containerd config dump"), "drop-in.example")
}

// checkDrainAwaitsVolume plays the CSI driver, which is slow to detach.
func (d desk) checkDrainAwaitsVolume(c *cluster) {
	t, going, attachments := d.t, c.workers[1], c.client.StorageV1().VolumeAttachments()
	must(attachments.Create(t.Context(), &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "slow"}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "test.example", NodeName: going.name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
	}}, metav1.CreateOptions{}))(t)
	d.set(vars{"node_count": 1, "nodes_to_remove": []string{going.name}})
	contains(t, "the apply", d.fail("apply", "-auto-approve"), going.name+" was not drained", "volume data is still attached")
	equal(t, "its server", d.cloud.server(t, going.serverID).Status, "ACTIVE")

	noError(t, attachments.Delete(t.Context(), "slow", metav1.DeleteOptions{}))
	d.succeed("apply", "-auto-approve")
	newCluster(d.scenario, d.state()[clusterAddress]).checkReady(t, 1, 1)
}

func (d desk) checkWipedWorkerIsReplaced(c *cluster) {
	t, worker := d.t, c.workers[0]
	image, _ := d.cloud.server(t, worker.serverID).Image["id"].(string)
	noError(t, servers.Rebuild(t.Context(), d.cloud.nova, worker.serverID, servers.RebuildOpts{ImageRef: image}).Err)
	c.awaitNotReady(t, worker)
	eventually(t, "the console to say why", func() error {
		if !strings.Contains(d.cloud.console(t, worker.serverID), "Nova has rebuilt or evacuated") {
			return errors.New("it does not")
		}
		return nil
	})
	contains(t, "the apply", d.succeed("apply", "-auto-approve"), "replace worker "+worker.name)
	c = newCluster(d.scenario, d.state()[clusterAddress])
	c.checkReady(t, 1, 1)
	c.start(t, c.pod(c.workers[0], "true"), corev1.PodSucceeded)
}
