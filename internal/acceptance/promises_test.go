//go:build unix

package acceptance

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
)

const apiName = "k8s.example.test"

// promises is a cluster of testdata/promises.tf, whose user tries what must neither destroy nor expose.
type promises struct {
	desk
	now *cluster
	web balanced
}

func TestAccPromises(t *testing.T) {
	p := &promises{desk: newDesk(newScenario(t, "promises.tf"))}
	p.label(map[string]string{"api_server_cert_sans": apiName})
	p.footprint.begin(t)
	defer p.footprint.checkGone(t)
	defer func() {
		p.set(vars{"protected": false, "kubelet_options": ""})
		p.apply()
		p.succeed("destroy", "-auto-approve")
	}()
	p.failedCreateKeepsEtcd()
	p.protectionFailsThePlan()
	p.portsAreClosedUntilOpened()
	p.unknownCountRemovesNothing()
	p.serviceKeepsItsAddress()

	config := must(clientcmd.RESTConfigFromKubeConfig([]byte(p.now.attributes["kubeconfig.raw_config"])))(t)
	config.ServerName = apiName
	p.now.connect(config)
	lacks(t, "who the API takes us for under its other name", p.now.whoAmI(t), "certificate")
}

func (p *promises) read() {
	state := p.state()
	p.footprint.trace(p.t)
	p.now, p.web = newCluster(p.scenario, state[clusterAddress]), state[serviceAddress]
}

func (p *promises) apply(args ...string) string {
	p.t.Helper()
	out := p.succeed(append([]string{"apply", "-auto-approve"}, args...)...)
	p.succeed("plan", "-detailed-exitcode")
	p.read()
	return out
}

func (p *promises) failedCreateKeepsEtcd() {
	t := p.t
	p.set(vars{"kubelet_options": "--max-pods=many"})
	contains(t, "the create", p.fail("apply", "-auto-approve"), p.name+"-late-0 failed")
	p.read()
	master := p.now.masters[0]
	// The apply has not waited for the master, which gives the kubeconfig its rights.
	eventually(t, "the administrator's rights", func() error { return listNodes(t, p.now.client) })
	p.now.keepSecret(t)

	p.set(vars{"kubelet_options": ""})
	finished := p.apply()
	contains(t, "the next apply", finished, "will be finished, and not destroyed")
	p.now.checkReady(t, 1, 3)
	equal(t, "the master's server", p.now.masters[0].serverID, master.serverID)
	p.now.checkSecretKept(t)
	p.now.deployWeb(t)
	// Nodes with floating IPs keep their NodePorts closed, also to OVN's clients.
	if onOVN() {
		contains(t, "that apply", finished, "is closed to outside clients")
	} else {
		p.awaitService()
	}
}

func (p *promises) awaitService() {
	eventually(p.t, "the service", func() error { _, err := tally(p.t, p.web.http(80, "/name")); return err })
}

func (p *promises) protectionFailsThePlan() {
	for _, flag := range []string{"-destroy", "-replace=" + clusterAddress} {
		contains(p.t, "the plan with "+flag, p.fail("plan", flag), "is protected")
	}
}

func (p *promises) portsAreClosedUntilOpened() {
	t, from, to := p.t, p.now.workers[0], p.now.workers[1]
	const hostPort = `exec 2>/dev/null; if timeout 5 nc "$1" 9100 </dev/null; then echo open; else echo closed; fi`
	listener := p.now.pod(to, "httpd", "-f", "-p", "9100")
	listener.Namespace, listener.Spec.HostNetwork = "kube-system", true
	listener = p.now.start(t, listener, corev1.PodRunning)
	equal(t, "whether a NodePort answers the outside", dial(t.Context(), to.floatingIP, 30080) == nil, false)
	equal(t, "another node's host port", p.now.inPod(t, from, hostPort, to.address), "closed\n")

	p.label(map[string]string{"nodeport_allowed_cidrs": "0.0.0.0/0", "host_ports_enabled": "true"})
	contains(t, "the plan", p.apply(), "open tcp 30000-32767 on the workers to 0.0.0.0/0")
	eventually(t, "the NodePort", func() error { return dial(t.Context(), to.floatingIP, 30080) })
	p.awaitService()
	eventually(t, "the host port", func() error {
		if answer := p.now.inPod(t, from, hostPort, to.address); answer != "open\n" {
			return errors.New(answer)
		}
		return nil
	})
	noError(t, p.now.api.Pods(listener.Namespace).Delete(t.Context(), listener.Name, *metav1.NewDeleteOptions(0)))
}

// unknownCountRemovesNothing ends with the scale-in, behind a service that has no health check.
func (p *promises) unknownCountRemovesNothing() {
	t, before := p.t, p.now.nodes()
	p.set(vars{"node_count": 1, "generation": 1})
	contains(t, "the apply", p.fail("apply", "-auto-approve"), "needs a new plan", "remove worker")
	p.succeed("apply", "-refresh-only", "-auto-approve")
	p.read()
	equal(t, "the number of nodes", len(p.now.nodes()), len(before))

	defer keepAsking(t, p.web.http(80, "/name"))()
	contains(t, "the new plan", p.apply(), "remove worker")
	p.now.checkReady(t, 1, 2)
}

func (p *promises) serviceKeepsItsAddress() {
	before := p.web
	p.apply("-replace=" + serviceAddress)
	equal(p.t, "the floating IP, and whether the load balancer is new",
		[]any{p.web["floating_ip"], p.web["loadbalancer_id"] != before["loadbalancer_id"]}, []any{before["floating_ip"], true})
	p.awaitService()
}
