package acceptance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// What each of flannel's backends adds to a packet, in bytes.
const (
	vxlanOverhead  = 50
	udpOverhead    = 28
	hostGWOverhead = 0
)

const (
	webPort   = 8080
	webScript = `mkdir /www; cd /www; hostname >name
head -c 16777216 /dev/urandom >large; sha256sum <large >large.sum
exec httpd -f -p 8080`

	// It tries again, because a pod is Running before it listens, and a Service exists before its rules do.
	fetchScript = `for try in $(seq 120); do timeout 5 wget -qO- "$1" 2>/tmp/error && exit; sleep 1; done; cat /tmp/error; exit 1`

	// Busybox's ping cannot forbid fragments, so they are counted. One byte more must make some.
	fullSizeScript = `fragments() { awk '/^Ip: [0-9]/ { print $n } /^Ip: F/ { for (n = 1; $n != "FragCreates"; n++); }' /proc/net/snmp; }
echo "mtu $(cat /sys/class/net/eth0/mtu)"
ping -c 1 -W 10 -s $(($2 - 28)) "$1" >/dev/null; echo "full size: $(fragments) fragments"
ping -c 1 -W 10 -s $(($2 - 27)) "$1" >/dev/null; echo "one more: $(fragments) fragments"
[ "$(timeout 120 wget -qO- "http://$1:8080/large" | sha256sum)" = "$(wget -qO- "http://$1:8080/large.sum")" ] && echo intact`
)

// serve starts a web server that answers /name with its pod's name.
func (c *cluster) serve(t *testing.T, on node) *corev1.Pod {
	t.Helper()
	return c.start(t, c.pod(on, "sh", "-euc", webScript), corev1.PodRunning)
}

func (c *cluster) checkFetch(t *testing.T, from node, host string, web *corev1.Pod) {
	t.Helper()
	equal(t, "the answer of "+host+" to a pod on "+from.name, c.inPod(t, from, fetchScript, nameURL(host, webPort)), web.Name+"\n")
}

func nameURL(host string, port int32) string {
	return "http://" + net.JoinHostPort(host, fmt.Sprint(port)) + "/name"
}

func (c *cluster) checkPodToPod(t *testing.T, from, to node) {
	t.Helper()
	web := c.serve(t, to)
	c.checkFetch(t, from, web.Status.PodIP, web)
}

// checkTraffic tries every way from one node to a pod on another.
func (c *cluster) checkTraffic(t *testing.T, from, to node, overhead int) {
	t.Helper()
	web := c.serve(t, to)
	service := must(c.api.Services(namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: web.Name},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Selector: web.Labels,
			Ports: []corev1.ServicePort{{Port: webPort, TargetPort: intstr.FromInt32(webPort)}},
		},
	}, metav1.CreateOptions{}))(t)

	t.Run("pod to pod", func(t *testing.T) { c.checkFetch(t, from, web.Status.PodIP, web) })
	t.Run("ClusterIP", func(t *testing.T) { c.checkFetch(t, from, service.Spec.ClusterIP, web) })
	t.Run("DNS", func(t *testing.T) { c.checkFetch(t, from, service.Name+"."+namespace+".svc.cluster.local", web) })
	t.Run("full-size packet", func(t *testing.T) {
		size := strconv.Itoa(c.networkMTU(t) - overhead)
		equal(t, "the probe's report", c.inPod(t, from, fullSizeScript, web.Status.PodIP, size),
			"mtu "+size+"\nfull size: 0 fragments\none more: 2 fragments\nintact\n")
	})
	t.Run("NodePort", func(t *testing.T) {
		port := service.Spec.Ports[0].NodePort
		for _, worker := range c.workers {
			if worker.floatingIP == "" {
				equal(t, "the answer of "+worker.name, c.inPod(t, from, fetchScript, nameURL(worker.address, port)), web.Name+"\n")
			} else {
				equal(t, "the answer of "+worker.name, fetch(t, nameURL(worker.floatingIP, port)), web.Name+"\n")
			}
		}
	})
}

func (c *cluster) networkMTU(t *testing.T) int {
	t.Helper()
	var network mtu.NetworkMTUExt
	noError(t, networks.Get(t.Context(), c.cloud.neutron, c.attributes["network_id"]).ExtractIntoStructPtr(&network, "network"))
	return network.MTU
}

// fetch asks from this machine, and never through a proxy.
func fetch(t *testing.T, url string) string {
	t.Helper()
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	var body []byte
	eventually(t, url, func() error {
		response, err := client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))(t))
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(response.Body)
		return err
	})
	return string(body)
}
