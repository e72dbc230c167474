package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These tests need a distribution's own kernel, and so servers that are virtual machines.

const sctpPort, sctpNodePort = 3868, 30868

func newVMScenario(t *testing.T) *scenario {
	s := newScenario(t, "vm.tf")
	s.probeImage = need(t, "BAY_TEST_STOCK_PROBE_IMAGE")
	if registry := os.Getenv("BAY_TEST_INSECURE_REGISTRY"); registry != "" {
		s.variables["insecure_registry"] = registry
	}
	return s
}

// The master has the usual image: under emulation, an idle control plane needs more than two cores, and a worker one.
func TestAccVMKubernetes(t *testing.T) {
	s := newVMScenario(t)
	s.set(vars{"node_groups": vars{"vm": vars{
		"node_count": 1, "image": need(t, "BAY_TEST_VM_IMAGE"), "flavor": s.variables["master_flavor"], "docker_volume_size": 4,
	}}})
	s.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	s.addLabelsFrom("BAY_TEST_VM_LABELS")
	s.label(map[string]string{"kubeproxy_options": "--proxy-mode=ipvs"})
	s.set(vars{"security_groups": []string{s.cloud.sctpGroup(t)}, "sctp_port": sctpNodePort})
	d, began := newDesk(s), time.Now()
	d.live(func() {
		t.Logf("the create took %.0f s", time.Since(began).Seconds())
		c := d.cluster()
		c.checkReady(t, 1, 1)
		master, worker := c.masters[0], c.workers[0]
		t.Run("machine", func(t *testing.T) {
			const script = `uname -r; stat -fc %T /sys/fs/cgroup; dpkg-query -W cloud-init; grep subplatform /run/cloud-init/instance-data.json
readlink /etc/resolv.conf; grep ^resolvConf /var/lib/kubelet/config.yaml; grep ^/dev/vdb /proc/1/mounts`
			facts := c.onNode(t, worker, script)
			t.Log(facts)
			contains(t, "the worker", facts, "cgroup2fs", "config-disk (/dev/sr0)", "stub-resolv.conf", "resolvConf: /run/systemd/resolve/resolv.conf", "/dev/vdb /var/lib/containerd")
		})
		c.checkTraffic(t, worker, master, vxlanOverhead)
		t.Run("IPVS", func(t *testing.T) {
			contains(t, "the kernel's virtual servers", c.onNode(t, worker, "cat /proc/net/ip_vs"), fmt.Sprintf(":%04X rr", webPort))
		})
		t.Run("SCTP", func(t *testing.T) { c.checkSCTP(t, d.state()[serviceAddress+"[0]"]["vip_address"]) })
		t.Run("hot-plugged port", c.checkHotPlug)
		t.Run("kube-router", c.checkPolicy)
		// The reboot takes kube-router's last rules away.
		d.label(map[string]string{"network_policy_controller": "kube-network-policies"})
		d.succeed("apply", "-auto-approve")
		t.Run("reboot", func(t *testing.T) {
			c.checkGracefulShutdown(t, worker, func() {
				noError(t, servers.Reboot(t.Context(), c.cloud.nova, worker.serverID, servers.RebootOpts{Type: servers.SoftReboot}).Err)
			})
			c.checkPodToPod(t, master, worker)
			contains(t, "the worker's mounts", c.onNode(t, worker, "cat /proc/1/mounts"), "/dev/vdb /var/lib/containerd")
			contains(t, "what DNS says", c.inPod(t, worker, lookupScript), "10.254.0.1")
		})
		t.Run("kube-network-policies", c.checkPolicy)
		d.succeed("plan", "-detailed-exitcode")
	})
}

// TestAccVMNeutron has dual-stack pods on the trunk of a virtual machine.
func TestAccVMNeutron(t *testing.T) {
	s := newNeutronScenario(t)
	// The agent's image has a registry of its own, and only one can be named as insecure.
	agents := s.variables["insecure_registry"].(string)
	s.set(vars{
		"service": false, "worker_image": need(t, "BAY_TEST_VM_IMAGE"), "insecure_registry": need(t, "BAY_TEST_INSECURE_REGISTRY"),
		"files": []vars{{"path": "/etc/containerd/certs.d/" + agents + "/hosts.toml", "content": fmt.Sprintf("server = %q\n", "http://"+agents)}},
	})
	s.probeImage = need(t, "BAY_TEST_STOCK_PROBE_IMAGE")
	s.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	s.addLabelsFrom("BAY_TEST_VM_LABELS")
	liveDual(s, func(d *dual) {
		d.checkNativePods()
		contains(t, "the worker's driver and links", d.now.onNode(t, d.now.workers[0], "ls -l /sys/class/net/*/device/driver; ip -o link"), "virtio_net", " bay")
	})
}

// sctpGroup makes a security group that admits SCTP to the test's NodePort.
func (p *project) sctpGroup(t *testing.T) string {
	ctx := context.WithoutCancel(t.Context())
	group := must(groups.Create(ctx, p.neutron, groups.CreateOpts{Name: uniqueName()}).Extract())(t)
	t.Cleanup(func() { noError(t, groups.Delete(ctx, p.neutron, group.ID).Err) })
	must(rules.Create(ctx, p.neutron, rules.CreateOpts{
		SecGroupID: group.ID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.ProtocolSCTP, PortRangeMin: sctpNodePort, PortRangeMax: sctpNodePort,
	}).Extract())(t)
	return group.ID
}

// checkSCTP uses the node's Python, on the pod network.
func (c *cluster) checkSCTP(t *testing.T, vip string) {
	pod := func(args ...string) *corev1.Pod {
		pod := c.hostPod(c.workers[0], `exec python3 -c "$@"`, append([]string{testdata(t, "sctp.py")}, args...)...)
		pod.Spec.HostNetwork, pod.Spec.HostPID = false, false
		return pod
	}
	server := c.start(t, pod(), corev1.PodRunning)
	service := must(c.api.Services(server.Namespace).Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: server.Name},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Selector: server.Labels,
			Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolSCTP, Port: sctpPort, NodePort: sctpNodePort}},
		},
	}, metav1.CreateOptions{}))(t)
	for what, address := range map[string]string{"the pod": server.Status.PodIP, "the ClusterIP": service.Spec.ClusterIP, "the load balancer": vip} {
		t.Run(what, func(t *testing.T) {
			equal(t, "its answer", c.output(t, pod(address, fmt.Sprint(sctpPort))), "sctp\n")
		})
	}
}

func (c *cluster) checkHotPlug(t *testing.T) {
	ctx, p, worker := context.WithoutCancel(t.Context()), c.cloud, c.workers[0]
	port := must(ports.Create(ctx, p.neutron, ports.CreateOpts{NetworkID: c.attributes["network_id"]}).Extract())(t)
	defer func() { noError(t, ports.Delete(ctx, p.neutron, port.ID).Err) }()
	seen := func(want bool) {
		eventually(t, fmt.Sprint("the card's presence to be ", want), func() error {
			if cards := c.onNode(t, worker, "ip -o link"); strings.Contains(cards, port.MACAddress) != want {
				return errors.New(cards)
			}
			return nil
		})
	}
	must(attachinterfaces.Create(ctx, p.nova, worker.serverID, attachinterfaces.CreateOpts{PortID: port.ID}).Extract())(t)
	seen(true)
	noError(t, attachinterfaces.Delete(ctx, p.nova, worker.serverID, port.ID).Err)
	seen(false)
}

func TestAccVMSwarm(t *testing.T) {
	s := newVMScenario(t)
	clear(s.labels) // they are Kubernetes'
	s.addLabelsFrom("BAY_TEST_VM_LABELS")
	s.set(vars{"coe": "swarm", "image": need(t, "BAY_TEST_VM_IMAGE")})
	d := newDesk(s)
	d.live(func() {
		c := d.cluster()
		docker, manager := c.docker(t), c.masters[0]
		must(docker.try(t, http.MethodPost, "/networks/create", vars{"Name": "plain", "Driver": "overlay"}))(t)
		docker.create(t, swarmService{
			name: "web", network: "plain", constraint: "node.role==worker", restart: "any", replicas: 1, published: 30080,
			script: "mkdir /www && echo mesh >/www/name && exec httpd -f -h /www",
		})
		const script = "for try in $(seq 40); do timeout 5 wget -qO- %s 2>/error && exit; sleep 2; done; cat /error"
		equal(t, "the answer of the virtual IP", docker.run(t, manager, "plain", fmt.Sprintf(script, nameURL("web", 80))), "mesh")
		equal(t, "the answer of the routing mesh, where no replica runs", docker.run(t, manager, "host", fmt.Sprintf(script, nameURL(manager.address, 30080))), "mesh")
	})
}
