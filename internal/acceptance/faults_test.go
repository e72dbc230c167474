//go:build unix

package acceptance

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
)

// ordeal runs Terraform and the provider as processes, behind a saboteur.
type ordeal struct {
	desk
	proxy *saboteur
}

// TestAccFaults needs a cloud whose APIs speak plain HTTP, or the proxy could not see the calls.
func TestAccFaults(t *testing.T) {
	s := newScenario(t, "faults.tf")
	if !strings.HasPrefix(s.cloud.nova.Endpoint, "http://") {
		t.Skip("the cloud speaks HTTPS")
	}
	o := ordeal{newDesk(s), &saboteur{struck: map[string]int{}}}
	proxy := httptest.NewServer(o.proxy)
	t.Cleanup(proxy.Close)
	o.Set(map[string]string{"http_proxy": proxy.URL, "no_proxy": "", "NO_PROXY": ""})
	s.footprint.begin(t)

	o.terraform("a create that is killed at a server", `"user_data"`, "apply", "-auto-approve")
	o.terraform("the next, killed at the service's load balancer", s.name+"-web", "apply", "-auto-approve")
	o.converge("the third", 1)
	s.set(vars{"node_count": 2})
	o.terraform("a scale-out that is killed at the server", `"user_data"`, "apply", "-auto-approve")
	cluster := o.converge("the next", 2)

	o.playControllers(cluster["id"], cluster["subnet"])
	s.footprint.trace(t)
	o.terraform("destroy", "", "destroy", "-auto-approve")
	s.footprint.checkGone(t)
	t.Logf("faults: %v", o.proxy.struck)
	equal(t, "kinds of fault that have struck", len(o.proxy.struck), 5)
	outcomes := map[string]int{}
	for line := range strings.Lines(o.file("audit.jsonl")) {
		var event struct{ Outcome string }
		noError(t, json.Unmarshal([]byte(line), &event))
		outcomes[event.Outcome]++
	}
	equal(t, "operations in the audit log without an outcome", outcomes["pending"]-outcomes["success"], 3)
}

// terraform must succeed, or else be killed when the cloud has taken a request with fatal in it.
func (o ordeal) terraform(what, fatal string, args ...string) string {
	t := o.t
	t.Helper()
	var out, errs bytes.Buffer
	var group atomic.Int64
	cmd, began := o.command(args...), time.Now()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &out, &errs, &syscall.SysProcAttr{Setpgid: true}
	o.proxy.arm(fatal, func() { _ = syscall.Kill(-int(group.Load()), syscall.SIGKILL) })
	noError(t, cmd.Start())
	group.Store(int64(cmd.Process.Pid))
	err := cmd.Wait()
	if killed := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL; killed != (fatal != "") || (!killed && err != nil) {
		t.Fatalf("%s: %v\n%s%s", what, err, &out, &errs)
	}
	if what != "" {
		t.Logf("%s: %.0f s", what, time.Since(began).Seconds())
	}
	return out.String()
}

// converge applies once, and expects an empty plan and nothing twice.
func (o ordeal) converge(what string, workers int) (cluster map[string]string) {
	t := o.t
	t.Helper()
	o.terraform(what, "", "apply", "-auto-approve")
	o.terraform("", "", "plan", "-detailed-exitcode")
	noError(t, json.Unmarshal([]byte(o.terraform("", "", "output", "-json", "cluster")), &cluster))
	equal(t, "health_status", cluster["health"], "HEALTHY")
	census := map[string]int{}
	for _, object := range o.footprint.trace(t) {
		// The others are the cloud's own business.
		if object.kind != "ports" || strings.Contains(object.text, "role=node/") {
			census[object.kind]++
		}
	}
	equal(t, "the objects", census, map[string]int{
		"networks": 1, "subnets": 1, "routers": 1, "security_groups": 2, "server_groups": 2,
		"loadbalancers": 2, "servers": 1 + workers, "ports": 1 + workers, "floatingips": 2,
	})
	return cluster
}

// playControllers makes what cloud-provider-openstack would for a Service and for a claim.
func (o ordeal) playControllers(clusterID, subnetID string) {
	t, about := o.t, "Kubernetes external service default/"+o.name+" from cluster "+clusterID
	lb := must(loadbalancers.Create(t.Context(), o.cloud.octavia, loadbalancers.CreateOpts{Name: "kube_service", Description: about, VipSubnetID: subnetID}).Extract())(t)
	own := must(floatingips.Get(t.Context(), o.cloud.neutron, o.footprint.anyPresent(t, "floatingips", "")).Extract())(t)
	must(floatingips.Create(t.Context(), o.cloud.neutron, floatingips.CreateOpts{
		Description: "Floating IP for " + about, FloatingNetworkID: own.FloatingNetworkID, PortID: lb.VipPortID,
	}).Extract())(t)
	if o.cloud.cinder != nil {
		o.claimVolume(clusterID)
	}
}
