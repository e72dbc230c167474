package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/subnetpools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
)

// dual is a cluster of testdata/dual_stack.tf.
type dual struct {
	desk
	now     *cluster
	service balanced
}

func liveDual(s *scenario, chapters func(d *dual)) {
	s.file = "dual_stack.tf"
	d := &dual{desk: newDesk(s)}
	d.succeed("init")
	d.footprint.begin(d.t)
	defer d.footprint.checkGone(d.t)
	defer d.succeed("destroy", "-auto-approve")
	d.apply()
	d.now.checkReady(d.t, 1, 1)
	chapters(d)
}

func (d *dual) apply() {
	d.t.Helper()
	d.succeed("apply", "-auto-approve")
	contains(d.t, "the next plan", d.succeed("plan"), "No changes.")
	state := d.state()
	d.footprint.trace(d.t)
	d.now, d.service = newCluster(d.scenario, state[clusterAddress]), state[serviceAddress+`["web"]`]
}

// TestAccDualStack takes its range from a pool, with DHCPv6. From outside, IPv6 is closed until a list names it.
func TestAccDualStack(t *testing.T) {
	s := newScenario(t, "dual_stack.tf")
	s.label(map[string]string{"fixed_subnet_ipv6_pool": need(t, "BAY_TEST_IPV6_POOL"), "nodeport_allowed_cidrs": "0.0.0.0/0", "ssh_allowed_cidrs": "0.0.0.0/0"})
	s.set(vars{"source_ranges": []string{"0.0.0.0/0"}})
	liveDual(s, func(d *dual) {
		web := d.checkPods()
		d.announce()
		worker := nodeIPv6(d.now.nodeObject(t, d.now.workers[0]))
		checkAnswers(t, d.service.http(80, "/name"), []string{web.Name})
		checkClosed(t, d.ipv6API(), net.JoinHostPort(d.service["ipv6_address"], "80"), net.JoinHostPort(worker, "30080"), net.JoinHostPort(worker, "22"), net.JoinHostPort(worker, "10250"))

		d.label(map[string]string{"master_lb_allowed_cidrs": "0.0.0.0/0,::/0", "nodeport_allowed_cidrs": "::/0"})
		d.set(vars{"source_ranges": []string{"::/0"}})
		d.apply()
		d.checkFromOutside(web)
		checkAnswers(t, balanced{"floating_ip": worker}.http(30080, "/name"), []string{web.Name})
		checkClosed(t, d.service.at(80))
		d.isolate(web) // the lab's kube-router, 2.1.0, fails on a policy that admits pods over IPv6
	})
}

// createExistingDual adds an IPv6 subnet from the pool, in that mode.
func createExistingDual(t *testing.T, p *project, mode string) existing {
	ctx, own := context.WithoutCancel(t.Context()), createExisting(t, p, need(t, "BAY_TEST_EXTERNAL_NETWORK"))
	pools := must(subnetpools.ExtractSubnetPools(must(subnetpools.List(p.neutron, subnetpools.ListOpts{Name: need(t, "BAY_TEST_IPV6_POOL")}).AllPages(ctx))(t)))(t)
	subnet := must(subnets.Create(ctx, p.neutron, subnets.CreateOpts{
		NetworkID: own.networkID, SubnetPoolID: pools[0].ID, IPVersion: gophercloud.IPv6, IPv6AddressMode: mode, IPv6RAMode: mode,
	}).Extract())(t)
	must(routers.AddInterface(ctx, p.neutron, own.routerID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Extract())(t)
	t.Cleanup(func() {
		noError(t, routers.RemoveInterface(ctx, p.neutron, own.routerID, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err)
	})
	return own
}

// TestAccDualStackOnAnExistingNetwork has SLAAC, no tunnel, OVN's load balancers, and a further network.
func TestAccDualStackOnAnExistingNetwork(t *testing.T) {
	s := newScenario(t, "dual_stack.tf")
	ctx, neutron, own := context.WithoutCancel(t.Context()), s.cloud.neutron, createExistingDual(t, s.cloud, "slaac")
	storage := must(networks.Create(ctx, neutron, networks.CreateOpts{Name: s.name + "-storage"}).Extract())(t)
	t.Cleanup(func() { noError(t, networks.Delete(ctx, neutron, storage.ID).Err) })
	must(subnets.Create(ctx, neutron, subnets.CreateOpts{NetworkID: storage.ID, CIDR: "10.78.0.0/24", IPVersion: gophercloud.IPv4}).Extract())(t)
	s.label(map[string]string{"flannel_backend": "host-gw", "octavia_provider": "ovn", "master_lb_allowed_cidrs": "0.0.0.0/0,::/0", "nodeport_allowed_cidrs": "0.0.0.0/0,::/0"})
	s.set(vars{"fixed_subnet": own.subnetID, "storage_network": storage.Name, "octavia_provider": "ovn"})
	liveDual(s, func(d *dual) {
		web := d.checkPods()
		d.announce()
		d.checkFromOutside(web)
		checkFurther := func() (portID string) {
			worker := d.now.workers[0]
			further := must(ports.ExtractPorts(must(ports.List(neutron, ports.ListOpts{NetworkID: storage.ID, DeviceID: worker.serverID}).AllPages(ctx))(t)))(t)
			equal(t, "the worker's ports on the further network", len(further), 1)
			contains(t, "its addresses, and its way out", d.now.onNode(t, worker, "ip -4 -brief address; ip route get "+need(t, "BAY_TEST_OWN_ADDRESS")),
				further[0].FixedIPs[0].IPAddress+"/24", "src "+worker.address)
			return further[0].ID
		}
		noError(t, ports.Delete(ctx, neutron, checkFurther()).Err)
		contains(t, "the plan", d.succeed("plan"), "further network")
		d.apply()
		checkFurther()
	})
}

func TestAccDualStackNeutron(t *testing.T) {
	s := newNeutronScenario(t)
	s.set(vars{"service": false})
	liveDual(s, func(d *dual) { d.checkNativePods() })
}

// TestAccDualStackNeutronOnAnExistingNetwork has stateless DHCPv6, and a smaller MTU than new networks get.
func TestAccDualStackNeutronOnAnExistingNetwork(t *testing.T) {
	s := newNeutronScenario(t)
	own := createExistingDual(t, s.cloud, "dhcpv6-stateless")
	s.set(vars{"service": false, "fixed_subnet": own.subnetID})
	liveDual(s, func(d *dual) {
		equal(t, "the router", d.now.attributes["router_id"], own.routerID)
		equal(t, "a pod's MTU", d.now.inPod(t, d.now.workers[0], "cat /sys/class/net/eth0/mtu"), fmt.Sprintln(existingMTU))
		d.checkNativePods()
	})
}

// exposeDNS returns a Service for the cluster's DNS in both families, with the node port 30053.
func (d *dual) exposeDNS() *corev1.Service {
	return must(d.now.api.Services(metav1.NamespaceSystem).Create(d.t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "dual-dns"}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, IPFamilyPolicy: new(corev1.IPFamilyPolicyRequireDualStack), Selector: map[string]string{"k8s-app": "kube-dns"},
		Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolUDP, Port: 53, NodePort: 30053}},
	}}, metav1.CreateOptions{}))(d.t)
}

// checkNativePods asks DNS in both families, and so sends UDP through a load balancer.
func (d *dual) checkNativePods() {
	t, c, web := d.t, d.now, d.checkPods()
	for _, address := range d.exposeDNS().Spec.ClusterIPs {
		const script = `for try in $(seq 30); do nslookup -type=a kubernetes.default.svc.cluster.local "$1" 2>&1 | grep -A1 ^Name && exit; sleep 1; done; exit 1`
		contains(t, "what DNS says at "+address, c.inPod(t, c.workers[0], script, address), "10.254.0.1")
	}
	for _, url := range d.isolate(web) {
		friend := c.pod(c.masters[0], "sh", "-euc", fetchScript, "probe", url)
		friend.Labels["friend"] = "yes"
		equal(t, "a friend's answer from "+url, strings.TrimSpace(c.output(t, friend)), web.Name)
	}
}

func nodeIPv6(n *corev1.Node) string {
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP && strings.Contains(a.Address, ":") {
			return a.Address
		}
	}
	return "none"
}

// checkPods returns a pod on the worker that the master's reach in both families, also through a Service with the node port 30080.
func (d *dual) checkPods() *corev1.Pod {
	t, c := d.t, d.now
	pod := c.whoPod(c.workers[0], namespace, webPort)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "LISTEN"}}
	web := c.start(t, pod, corev1.PodRunning)
	service := must(c.api.Services(namespace).Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: web.Name}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, IPFamilyPolicy: new(corev1.IPFamilyPolicyRequireDualStack), Selector: web.Labels,
		Ports: []corev1.ServicePort{{Port: webPort, NodePort: 30080, TargetPort: intstr.FromInt32(webPort)}},
	}}, metav1.CreateOptions{}))(t)
	if len(web.Status.PodIPs) != 2 || len(service.Spec.ClusterIPs) != 2 {
		t.Fatalf("the pod has %v, and its Service %v", web.Status.PodIPs, service.Spec.ClusterIPs)
	}
	for _, address := range append(service.Spec.ClusterIPs, web.Status.PodIPs[0].IP, web.Status.PodIPs[1].IP) {
		equal(t, "the answer of "+address, strings.TrimSpace(c.inPod(t, c.masters[0], fetchScript, "http://"+net.JoinHostPort(address, fmt.Sprint(webPort))+"/name")), web.Name)
	}
	// A packet as large as the pod's MTU must arrive whole.
	c.inPod(t, c.masters[0], `ping -c 3 -s $(($(cat /sys/class/net/eth0/mtu) - 48)) "$1"`, web.Status.PodIPs[1].IP)
	return web
}

// isolate closes a pod to all but its friends, and returns its IPv6 URLs.
func (d *dual) isolate(web *corev1.Pod) (urls []string) {
	t, c := d.t, d.now
	must(c.client.NetworkingV1().NetworkPolicies(namespace).Create(t.Context(), &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: web.Name},
		Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: web.Labels}, Ingress: []networkingv1.NetworkPolicyIngressRule{
			{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"friend": "yes"}}}}},
		}},
	}, metav1.CreateOptions{}))(t)
	service := must(c.api.Services(namespace).Get(t.Context(), web.Name, metav1.GetOptions{}))(t)
	for _, address := range []string{web.Status.PodIPs[1].IP, service.Spec.ClusterIPs[1]} {
		url := "http://" + net.JoinHostPort(address, fmt.Sprint(webPort)) + "/name"
		c.inPod(t, c.masters[0], `for try in $(seq 30); do timeout 3 wget -qO- "$1" || exit 0; sleep 2; done; exit 1`, url)
		urls = append(urls, url)
	}
	return urls
}

func (d *dual) ipv6API() string {
	return strings.TrimPrefix(d.now.attributes["api_ipv6_address"], "https://")
}

// announce routes the nodes' subnet to their router, where no BGP does.
func (d *dual) announce() {
	t := d.t
	if os.Getenv("BAY_TEST_ADD_IPV6_ROUTES") == "" {
		return
	}
	subnet := must(netip.MustParseAddrPort(d.ipv6API()).Addr().Prefix(64))(t)
	for _, ip := range must(routers.Get(t.Context(), d.cloud.neutron, d.now.attributes["router_id"]).Extract())(t).GatewayInfo.ExternalFixedIPs {
		if strings.Contains(ip.IPAddress, ":") {
			noError(t, exec.CommandContext(t.Context(), "ip", "route", "replace", subnet.String(), "via", ip.IPAddress).Run())
		}
	}
}

func (d *dual) checkFromOutside(web *corev1.Pod) {
	t, c := d.t, *d.now
	checkAnswers(t, balanced{"floating_ip": d.service["ipv6_address"]}.http(80, "/name"), []string{web.Name})
	d.exposeDNS()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(d.service["ipv6_address"], "53"))
	}}
	eventually(t, "an answer by UDP", func() error {
		_, err := resolver.LookupNetIP(t.Context(), "ip4", "kubernetes.default.svc.cluster.local.")
		return err
	})
	config := must(clientcmd.RESTConfigFromKubeConfig([]byte(c.attributes["kubeconfig.raw_config"])))(t)
	config.Host = c.attributes["api_ipv6_address"]
	c.connect(config)
	c.checkReady(t, 1, 1)
}

// checkClosed expects silence. Any answer, even a refusal, would mean that a packet has got in.
func checkClosed(t *testing.T, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		connection, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(t.Context(), "tcp", address)
		if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
			t.Errorf("a connection to %s ended with %v, want no answer", address, err)
		}
		if err == nil {
			noError(t, connection.Close())
		}
	}
}
