package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunk_details"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// whoScript serves, on the ports that it is given, its pod's name and each client's address.
const whoScript = `mkdir -p /www/cgi-bin; cd /www; hostname >name
printf '#!/bin/sh\necho; echo "$REMOTE_ADDR"\n' >cgi-bin/who; chmod +x cgi-bin/who
for port; do httpd -p "${LISTEN-0.0.0.0:}$port"; done
trap exit TERM; sleep 9999 & wait`

func TestAccNeutron(t *testing.T) { testNeutron(t, 110, nil) }

func TestAccNeutronInterfaces(t *testing.T) {
	testNeutron(t, 20, map[string]string{"neutron_binding": "interface"})
}

func testNeutron(t *testing.T, podLimit int64, labels map[string]string) {
	s := newNeutronScenario(t)
	s.label(map[string]string{"neutron_kube_proxy_enabled": "false", "neutron_warm_ports": "2"})
	s.label(labels)
	var before *cluster
	created := s.create(func(c *cluster) {
		before = c
		c.checkReady(t, 1, 2)
		equal(t, "the pod limit", c.nodeObject(t, c.workers[0]).Status.Allocatable.Pods().Value(), podLimit)
		lacks(t, "the DaemonSets", must(c.client.AppsV1().DaemonSets("").List(t.Context(), metav1.ListOptions{}))(t).String(), "kube-proxy")
		web := c.start(t, c.whoPod(c.workers[0], c.newNamespace(t, nil), webPort), corev1.PodRunning)
		t.Run("pods", func(t *testing.T) { c.checkPodsArePorts(t, web) })
		t.Run("plain server", func(t *testing.T) { c.checkFromPlainServer(t, web) })
		t.Run("services", func(t *testing.T) { c.checkNativeServices(t, web) })
		t.Run("existing subnet", c.checkExistingSubnet)
		t.Run("policies", c.checkNativePolicies)
		t.Run("StatefulSet", c.checkKeptAddress)
		t.Run("annotated pod", c.checkAnnotatedAddress)
		t.Run("watcher killed", c.checkBurst)
		t.Run("Ingress", c.checkServedIngress)
		s.footprint.trace(t)
	})
	s.set(vars{"node_count": 1, "more_labels": map[string]string{"neutron_warm_ports": "1"}})
	s.run(created, s.update(nothing, func(c *cluster) {
		c.awaitNoPorts(t, "role=pool/"+before.workers[1].name)
		contains(t, "what DNS says", c.inPod(t, c.workers[0], lookupScript), "10.254.0.1")
	}))
	equal(t, "the certificates that the destroy has left", len(certificatesOf(t, before.attributes["id"])), 0)
}

const lookupScript = "for try in $(seq 30); do nslookup -type=a kubernetes.default.svc.cluster.local 2>&1 | grep -A1 ^Name && exit; sleep 1; done; exit 1"

func (c *cluster) newNamespace(t *testing.T, annotations map[string]string) string {
	t.Helper()
	made := must(c.api.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: uniqueName(), Annotations: annotations}}, metav1.CreateOptions{}))(t)
	eventually(t, "its service account", func() error {
		_, err := c.api.ServiceAccounts(made.Name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return made.Name
}

func (c *cluster) whoPod(on node, in string, ports ...int32) *corev1.Pod {
	command := []string{"sh", "-euc", whoScript, "who"}
	for _, port := range ports {
		command = append(command, fmt.Sprint(port))
	}
	pod := c.pod(on, command...)
	pod.Namespace = in
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 2, ProbeHandler: corev1.ProbeHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: "/name", Port: intstr.FromInt32(ports[0])},
	}}
	return pod
}

func whoURL(pod *corev1.Pod) string {
	return fmt.Sprintf("http://%s:%d/cgi-bin/who", pod.Status.PodIP, webPort)
}

// agentPorts lists those of the agent's whose ownership tag has the text. A sub-port gets the ID of the server whose trunk carries it.
func (c *cluster) agentPorts(t *testing.T, text string) (found []ports.Port) {
	t.Helper()
	var all []struct {
		ports.Port
		trunk_details.TrunkDetailsExt
	}
	noError(t, ports.ExtractPortsInto(must(ports.List(c.cloud.neutron, ports.ListOpts{ProjectID: c.cloud.id}).AllPages(t.Context()))(t), &all))
	serverOf := map[string]string{}
	for _, parent := range all {
		for _, carried := range parent.SubPorts {
			serverOf[carried.PortID] = parent.DeviceID
		}
	}
	for _, one := range all {
		port := one.Port
		if port.DeviceID = cmp.Or(serverOf[port.ID], port.DeviceID); strings.Contains(port.Description, "agent="+c.name+" ") && strings.Contains(fmt.Sprint(port), text) {
			found = append(found, port)
		}
	}
	return found
}

func (c *cluster) portOf(t *testing.T, pod *corev1.Pod) ports.Port {
	t.Helper()
	found := c.agentPorts(t, " "+pod.Status.PodIP+"}")
	if len(found) != 1 {
		t.Fatalf("the ports with the address %q are %v", pod.Status.PodIP, found)
	}
	return found[0]
}

func (c *cluster) awaitNoPorts(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the ports with "+text+" to go", func() error {
		if left := c.agentPorts(t, text); len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return nil
	})
}

func (c *cluster) checkPodsArePorts(t *testing.T, web *corev1.Pod) {
	equal(t, "the server of the pod's port", c.portOf(t, web).DeviceID, c.workers[0].serverID)
	client := c.pod(c.workers[1], "sh", "-euc", "ip route; cat /sys/class/net/eth0/mtu; ("+fetchScript+")", "probe", whoURL(web))
	said := c.output(t, client)
	client = must(c.api.Pods(namespace).Get(t.Context(), client.Name, metav1.GetOptions{}))(t)
	contains(t, "a client's routes, MTU and address as another namespace sees it", said,
		"prohibit 169.254.169.254", fmt.Sprintf("\n%d\n%s\n", c.networkMTU(t), client.Status.PodIP))
	equal(t, "whether two namespaces share a subnet", netip.MustParsePrefix(web.Status.PodIP+"/24").Contains(netip.MustParseAddr(client.Status.PodIP)), false)

	_, err := c.api.Pods(web.Namespace).Patch(t.Context(), web.Name, types.MergePatchType, []byte(`{"metadata":{"annotations":{"terraform-provider-bay/port":"{}"}}}`), metav1.PatchOptions{})
	contains(t, "the answer to an edit of the port", fmt.Sprint(err), "only bay-agent writes")
}

func (c *cluster) checkFromPlainServer(t *testing.T, web *corev1.Pod) {
	ctx, p := context.WithoutCancel(t.Context()), c.cloud
	lookup := must(cloud.Connect(ctx, signin.Options{}, cloud.NewThrottle(time.Second, func(context.Context, string, ...map[string]any) {})))(t)
	port := must(ports.Create(ctx, p.neutron, ports.CreateOpts{NetworkID: c.attributes["network_id"]}).Extract())(t)
	defer func() { noError(t, ports.Delete(ctx, p.neutron, port.ID).Err) }()
	server := must(servers.Create(ctx, p.nova, servers.CreateOpts{
		Name: uniqueName(), Networks: []servers.Network{{Port: port.ID}}, ConfigDrive: new(true),
		ImageRef:  must(lookup.FindImage(ctx, need(t, "BAY_TEST_IMAGE")))(t).ID,
		FlavorRef: must(cloud.Pick("flavor", need(t, "BAY_TEST_FLAVOR"), must(lookup.Flavors(ctx))(t)))(t).ID,
		UserData:  []byte("#!/bin/sh\necho \"seen as $(curl --silent --retry 20 --retry-all-errors --max-time 5 " + whoURL(web) + ").\" >/dev/console\n"),
	}, nil).Extract())(t)
	defer p.deleteServer(t, server.ID)
	var console string
	eventually(t, "the server to ask the pod", func() (err error) {
		if console, err = servers.ShowConsoleOutput(ctx, p.nova, server.ID, servers.ShowConsoleOutputOpts{}).Extract(); err == nil && !strings.Contains(console, "seen as") {
			err = errors.New("its console says nothing")
		}
		return err
	})
	contains(t, "its console", console, "seen as "+port.FixedIPs[0].IPAddress+".")
}

func (c *cluster) checkNativeServices(t *testing.T, web *corev1.Pod) {
	service := c.checkExposed(t, web)
	lb := c.balancersOf(t, service)[0]
	equal(t, "the load balancer's VIP", lb.VipAddress, service.Spec.ClusterIP)
	probes := must(monitors.ExtractMonitors(must(monitors.List(c.cloud.octavia, monitors.ListOpts{PoolID: lb.Pools[0].ID}).AllPages(t.Context()))(t)))(t)
	if onOVN() {
		equal(t, "its monitors", len(probes), 0)
	} else {
		contains(t, "its monitors", fmt.Sprint(probes), "HTTP", "/name")
	}
	c.checkFetch(t, c.workers[1], service.Name+"."+service.Namespace+".svc.cluster.local", web)
	contains(t, "the API's answer to plain HTTP", c.inPod(t, c.workers[1], "timeout 20 wget -O- http://kubernetes.default.svc.cluster.local:443 2>&1 || true"), "400")

	headless := must(c.api.Services(web.Namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: uniqueName()}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: web.Labels},
	}, metav1.CreateOptions{}))(t)
	c.checkFetch(t, c.workers[1], headless.Name+"."+headless.Namespace+".svc.cluster.local", web)
	equal(t, "load balancers of a headless Service", len(c.balancersOf(t, headless)), 0)
}

func (c *cluster) checkExistingSubnet(t *testing.T) {
	in := c.newNamespace(t, map[string]string{"terraform-provider-bay/subnet": c.attributes["subnet_id"]})
	web := c.start(t, c.whoPod(c.workers[0], in, webPort), corev1.PodRunning)
	equal(t, "the network of the pod's port", c.portOf(t, web).NetworkID, c.attributes["network_id"])
	c.checkFetch(t, c.workers[1], web.Status.PodIP, web)
}
