package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestAccThreeMasters(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	zones := need(t, "BAY_TEST_ZONES")
	s.set(map[string]any{"master_count": 3, "node_count": 2})
	s.label(map[string]string{"flannel_backend": "vxlan", "availability_zone": zones, "etcd_lb_enabled": "true"})

	var first *cluster
	s.run(
		s.create(func(c *cluster) {
			first = c
			c.checkReady(t, 3, 2)
			finishWatch := c.beginQuietWatch(t)
			c.checkTraffic(t, c.workers[0], c.workers[1], vxlanOverhead)
			t.Run("zones", func(t *testing.T) { c.checkZones(t, strings.Split(zones, ",")) })
			t.Run("closed ports", c.checkClosedPorts)
			t.Run("etcd's load balancer", c.checkEtcd)
			t.Run("no bootstrap token", c.checkNoToken)
			t.Run("CA keys", c.checkCAKeys)
			t.Run("sealing key", func(t *testing.T) { c.checkSealKeyGone(t, c.masters[0], c.workers[0]) })
			t.Run("quiet watch", finishWatch)
		}),
		s.update(func() {
			s.cloud.stopServer(t, first.masters[0].serverID)
			t.Run("API without the first master", first.checkWritable)
		}, func(c *cluster) {
			equal(t, "the first master's server", c.masters[0].serverID, first.masters[0].serverID)
			equal(t, "its status", s.cloud.server(t, c.masters[0].serverID).Status, "ACTIVE")
			t.Run("pod on the restarted master", func(t *testing.T) { c.checkPodToPod(t, c.workers[0], c.masters[0]) })
			t.Run("sealing key after a restart", func(t *testing.T) { c.checkSealKeyGone(t, c.masters[0]) })
			t.Run("etcd after a restart", c.checkEtcd)
		}),
	)
}

func (c *cluster) checkZones(t *testing.T, zones []string) {
	for _, group := range [][]node{c.masters, c.workers} {
		for i, n := range group {
			want := zones[i%len(zones)]
			equal(t, "Nova's zone of "+n.name, c.cloud.server(t, n.serverID).AvailabilityZone, want)
			equal(t, "the zone label of "+n.name, c.nodeObject(t, n).Labels[corev1.LabelTopologyZone], want)
		}
	}
}

// checkEtcd asks from a worker, which has no credential for etcd but the one handed to it.
func (c *cluster) checkEtcd(t *testing.T) {
	const script = `cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT
echo "$2" >ca; echo "$3" >cert; echo "$4" >key
ask() { curl --silent --show-error --fail --max-time 10 --cacert ca --data '{}' "$@"; }
ask --retry 20 --retry-delay 2 --retry-all-errors --cert cert --key key "$1/v3/cluster/member/list"
ask "$1/v3/cluster/member/list" || echo refused without a certificate`
	field := func(name string) string { return c.attributes["etcd_client."+name] }
	answer := c.onNode(t, c.workers[0], script, field("host"), field("ca_certificate"), field("client_certificate"), field("client_key"))
	contains(t, "etcd's answer", answer, "refused without a certificate")
	lacks(t, "etcd's answer", answer, "isLearner")
	for _, master := range c.masters {
		contains(t, "etcd's members", answer, `"`+master.name+`"`)
		lacks(t, "etcd_client.host", field("host"), "/"+master.address+":")
	}
}

// checkWritable wants a run of writes, each on a new connection, longer than a
// load balancer could serve if it still took a stopped master in turn.
func (c *cluster) checkWritable(t *testing.T) {
	eventually(t, "the API to take writes", func() error {
		for range 3 * len(c.masters) {
			c.connections.CloseIdleConnections()
			err := c.api.RESTClient().Post().Namespace(namespace).Resource("configmaps").Timeout(5 * time.Second).
				Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: uniqueName()}}).Do(t.Context()).Error()
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// beginQuietWatch lets other checks fill the silence.
func (c *cluster) beginQuietWatch(t *testing.T) (finish func(*testing.T)) {
	t.Helper()
	const silence = 65 * time.Second // Octavia's default timeout is 50 s
	name, configMaps := uniqueName(), c.api.ConfigMaps(namespace)
	stream := must(configMaps.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name}))(t)
	silenceOver := time.After(silence)
	return func(t *testing.T) {
		defer stream.Stop()
		<-silenceOver
		must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))(t)
		select {
		case event := <-stream.ResultChan():
			equal(t, fmt.Sprintf("the event after %s of silence", silence), event.Type, watch.Added)
		case <-time.After(patience):
			t.Error("the watch stayed open, but brought no event")
		}
	}
}
