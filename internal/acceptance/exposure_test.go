package acceptance

import (
	"context"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

// kubeProxyHealthPort has a listener on every node, and is harmless to open.
const kubeProxyHealthPort = 10256

func (p *project) openHealthPort(t *testing.T, groupID string) {
	t.Helper()
	must(rules.Create(t.Context(), p.neutron, rules.CreateOpts{
		SecGroupID: groupID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.ProtocolTCP, PortRangeMin: kubeProxyHealthPort, PortRangeMax: kubeProxyHealthPort,
	}).Extract())(t)
}

func dial(ctx context.Context, host string, port int) error {
	dialer := net.Dialer{Timeout: 4 * time.Second}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	return connection.Close()
}

// checkClosedPorts has two controls: each port has a listener, and a port that the
// test opens does answer at the same floating IP.
func (c *cluster) checkClosedPorts(t *testing.T) {
	c.cloud.openHealthPort(t, c.attributes["master_security_group_id"])
	c.cloud.openHealthPort(t, c.attributes["worker_security_group_id"])
	var dialling sync.WaitGroup
	defer dialling.Wait()
	for _, n := range c.nodes() {
		if n.floatingIP == "" {
			t.Fatalf("%s has no floating IP", n.name)
		}
		eventually(t, "the open port of "+n.name, func() error { return dial(t.Context(), n.floatingIP, kubeProxyHealthPort) })
		ports, args := []int{22, 10250}, []string{n.address}
		if n.group == "master" {
			ports = append(ports, 2379, 2380)
		}
		for _, port := range ports {
			args = append(args, strconv.Itoa(port))
			dialling.Go(func() {
				if dial(t.Context(), n.floatingIP, port) == nil {
					t.Errorf("port %d of %s is open to the outside", port, n.name)
				}
			})
		}
		c.onNode(t, n, `for port in "${@:2}"; do : <>"/dev/tcp/$1/$port"; done`, args...)
	}
}

func (c *cluster) checkNoToken(t *testing.T) {
	// A new cluster has no secret at all, so one is made to show that the list sees them.
	control := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: uniqueName()}}
	secrets := c.api.Secrets(metav1.NamespaceSystem)
	must(secrets.Create(t.Context(), control, metav1.CreateOptions{}))(t)
	var names []string
	for _, secret := range must(secrets.List(t.Context(), metav1.ListOptions{}))(t).Items {
		names = append(names, secret.Name)
	}
	equal(t, "the secrets of kube-system", names, []string{control.Name})
}

func (c *cluster) checkCAKeys(t *testing.T) {
	const script = `find /etc /run /root /tmp /var/lib/cloud /var/lib/kubelet -xdev \( -name '*ca.key' -o -name sa.key -o -name sealed \) | sort`
	equal(t, "keys on a master", c.onNode(t, c.masters[1], script),
		"/etc/kubernetes/pki/ca.key\n/etc/kubernetes/pki/etcd/ca.key\n/etc/kubernetes/pki/front-proxy-ca.key\n/etc/kubernetes/pki/sa.key\n")
	equal(t, "keys on a worker", c.onNode(t, c.workers[0], script), "")
}

// checkSealKeyGone takes the key from cloud-init's copy for root, and looks for
// it in every file of cloud-init's that others may read.
func (c *cluster) checkSealKeyGone(t *testing.T, nodes ...node) {
	t.Helper()
	const script = `cloud-init status --wait >/dev/null || true
key=$(cloud-init query "ds.meta_data.meta.$1"); test -n "$key"
holders() { find /run/cloud-init /var/lib/cloud/instances /var/log/cloud-init* -type f "$@" -exec grep -lF -e "$key" {} + || true; }
holders -name instance-data-sensitive.json
grep -q "$1" /run/cloud-init/instance-data.json
holders -perm -o=r`
	for _, n := range c.nodes() {
		metadata := c.cloud.server(t, n.serverID).Metadata
		if _, kept := metadata[boot.KeyName]; kept || len(metadata) == 0 {
			t.Errorf("the metadata of %s should have the ownership tag and no key; it has %d items, the key among them: %t", n.name, len(metadata), kept)
		}
	}
	for _, n := range nodes {
		equal(t, "files with the key on "+n.name, c.onNode(t, n, script, boot.KeyName), "/run/cloud-init/instance-data-sensitive.json\n")
	}
}
