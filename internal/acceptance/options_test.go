package acceptance

import (
	"net/netip"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// awkwardText has something for each of YAML, the shell, Jinja and Go's templates to trip on.
const awkwardText = "it's \"quoted\" $(echo no) `echo no` ${HOME} \\n %s\n\n  - key: {{ value }} # no comment\n---\n\tgrüße, 世界 🙂\u2028 \n"

// TestAccOptions sets nearly every option at once; testdata/options.tf has the values.
func TestAccOptions(t *testing.T) {
	s := newScenario(t, "options.tf")
	dnsServer, volumeType := need(t, "BAY_TEST_DNS_SERVER"), need(t, "BAY_TEST_VOLUME_TYPE")
	newCA := func(name string) string { return must(pki.NewCA(name, time.Now()))(t).Public }
	first, second := newCA("first"), newCA("second")
	own := createExisting(t, s.cloud, need(t, "BAY_TEST_EXTERNAL_NETWORK"))
	s.set(map[string]any{
		"node_count": 1, "lent_name": own.name, "lent_floating_ip": own.floatingIP,
		"dns_server": dnsServer, "volume_type": volumeType, "ca_bundle": first + second, "text": awkwardText,
	})

	var last *cluster
	create := s.create(func(c *cluster) {
		last = c
		c.checkReady(t, 1, 1)
		c.checkTraffic(t, c.masters[0], c.workers[0], vxlanOverhead)
		t.Run("existing objects", func(t *testing.T) { c.checkExisting(t, own) })
		t.Run("boot volumes", func(t *testing.T) { c.checkBootVolumes(t, volumeType, len(c.nodes())) })
		t.Run("control plane", c.checkControlPlaneOptions)
		t.Run("kubelet and kube-proxy", c.checkNodeOptions)
		t.Run("user's text", c.checkUserText)
		t.Run("name server", func(t *testing.T) {
			// With this policy a pod gets what CoreDNS forwards to.
			pod := c.pod(c.workers[0], "awk", `$1 == "nameserver" { print $2; exit }`, "/etc/resolv.conf")
			pod.Spec.DNSPolicy = corev1.DNSDefault
			equal(t, "the first name server", c.output(t, pod), dnsServer+"\n")
		})
		t.Run("CA bundle", func(t *testing.T) {
			const script = `for ca; do openssl verify -no-CAfile <<<"$ca" &>/dev/null && echo trusted || echo unknown; done`
			equal(t, "the node's verdicts", c.onNode(t, c.workers[0], script, first, second, newCA("stranger")), "trusted\ntrusted\nunknown\n")
		})
	})

	s.variables["node_count"] = 2
	scaleOut := s.update(func() {}, func(c *cluster) {
		c.checkReady(t, 1, 2)
		equal(t, "the servers that were there", []string{c.masters[0].serverID, c.workers[0].serverID}, []string{last.masters[0].serverID, last.workers[0].serverID})
		c.checkPodToPod(t, c.workers[0], c.workers[1])
		last = c
	})
	repair := s.update(func() { s.cloud.deleteServer(t, last.workers[1].serverID) }, func(c *cluster) {
		c.checkReady(t, 1, 2)
		equal(t, "the new server's status", s.cloud.server(t, c.workers[1].serverID).Status, "ACTIVE")
		equal(t, "its address", c.workers[1].address, last.workers[1].address)
		c.checkPodToPod(t, c.workers[0], c.workers[1])
	})
	s.run(create, scaleOut, repair)
}

func (c *cluster) checkExisting(t *testing.T, own existing) {
	equal(t, "network, subnet and router",
		[]string{c.attributes["network_id"], c.attributes["subnet_id"], c.attributes["router_id"]},
		[]string{own.networkID, own.subnetID, own.routerID})
	equal(t, "the network's MTU", c.networkMTU(t), existingMTU)
	equal(t, "api_address", c.attributes["api_address"], "https://"+own.floatingIP+":8443")
	for _, kind := range []string{"networks", "subnets", "routers", "floatingips", "loadbalancers"} {
		equal(t, "the cluster's own "+kind, c.footprint.ids(kind), nil)
	}
	eventually(t, "the port that the existing security group opens", func() error { return dial(t.Context(), own.floatingIP, kubeProxyHealthPort) })
	eventually(t, "SSH", func() error { return dial(t.Context(), own.floatingIP, 22) })
	contains(t, "authorized_keys", c.onNode(t, c.masters[0], "cat /home/*/.ssh/authorized_keys"), own.publicKey)
}

func (c *cluster) checkBootVolumes(t *testing.T, volumeType string, want int) {
	ids := c.footprint.ids("volumes")
	equal(t, "volumes", len(ids), want)
	for _, id := range ids {
		volume := must(volumes.Get(t.Context(), c.cloud.cinder, id).Extract())(t)
		equal(t, "size, type and bootability", []any{volume.Size, volume.VolumeType, volume.Bootable}, []any{20, volumeType, "true"})
	}
}

func (c *cluster) checkControlPlaneOptions(t *testing.T) {
	running := ""
	for _, pod := range must(c.api.Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"}))(t).Items {
		running += pod.Spec.Containers[0].Image + "\n"
	}
	contains(t, "the running images", running, "/etcd:3.5.0-acceptance\n", "/coredns:v1.12.0-acceptance\n")

	const commandLine = `for process in /proc/[0-9]*; do grep -qx "$1" "$process/comm" 2>/dev/null && tr '\0' ' ' <"$process/cmdline"; done; true`
	contains(t, "the controller manager's flags", c.onNode(t, c.masters[0], commandLine, "kube-controller"), "--terminated-pod-gc-threshold=777")
	contains(t, "the scheduler's flags", c.onNode(t, c.masters[0], commandLine, "kube-scheduler"), "--leader-elect-lease-duration=37s")

	// Only the extra admission plugin lets an object into a namespace that does not exist.
	service := must(c.api.Services(uniqueName()).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "options"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: webPort}}},
	}, metav1.CreateOptions{}))(t)
	if port := service.Spec.Ports[0].NodePort; port < 31000 || port > 31099 {
		t.Errorf("NodePort %d is outside --service-node-port-range", port)
	}
	if !netip.MustParsePrefix("10.222.0.0/20").Contains(netip.MustParseAddr(service.Spec.ClusterIP)) {
		t.Errorf("ClusterIP %s is outside service_cluster_ip_range", service.Spec.ClusterIP)
	}
}

func (c *cluster) checkNodeOptions(t *testing.T) {
	for _, n := range c.nodes() {
		config := must(c.api.RESTClient().Get().Resource("nodes").Name(n.name).SubResource("proxy", "configz").DoRaw(t.Context()))(t)
		contains(t, "the kubelet's settings on "+n.name, string(config), `"maxPods":77`, `"memory.available":"123Mi"`, `"cgroupDriver":"cgroupfs"`)
	}
	contains(t, "containerd's settings", c.onNode(t, c.workers[0], "containerd config dump"), "SystemdCgroup = false")
	contains(t, "kube-proxy's metrics", c.onNode(t, c.workers[0], "curl --silent --show-error http://127.0.0.1:10777/metrics"), "kubeproxy_sync_proxy_rules")
}

func (c *cluster) checkUserText(t *testing.T) {
	const script = `cd /opt/acceptance; stat -c %a "$1"; cat "$1" pre post`
	for _, n := range c.nodes() {
		equal(t, "what the file and the commands left on "+n.name, c.onNode(t, n, script, "it's a file"),
			"640\n"+awkwardText+awkwardText+"before the join\n"+awkwardText+"after the join, as root\n")
	}
}
