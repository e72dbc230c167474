//go:build unix

package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// TestAccAutoscaling leaves a cluster to its node controller. Its destroy has that controller's nodes to delete.
func TestAccAutoscaling(t *testing.T) {
	f := newFleet(t)
	short := elastic(2)
	short["flavor"] = f.addFlavor("unplaceable", 1024, map[string]string{"trait:CUSTOM_NO_HOST": "required"})
	short["alternative_flavors"] = []any{f.variables["flavor"], f.addFlavor("vast", 1<<30, nil)}
	short["volumes"] = []vars{{"mount_path": "/mnt/scratch", "size": 1, "type": need(t, "BAY_TEST_VOLUME_TYPE")}}
	f.set(vars{"node_groups": vars{"burst": elastic(3), "short": short, "spare": spares(1)}})
	f.label(map[string]string{"auto_healing_enabled": "true", "auto_healing_delay": "10s", "auto_healing_budget": "2"})
	f.live(func() {
		f.serving("burst", f.burst)
		f.serving("resources", f.extendedResources)
		f.serving("credential", f.credential)
		f.surviving("healing", f.healing)
		f.serving("kills", f.kills)
		f.serving("shortage", f.shortage)
		f.serving("import", f.reimport)
	})
}

func (f *fleet) burst() {
	t := f.t
	equal(t, "the nodes of a group without demand", len(f.inGroup("burst")), 0)
	f.demand("burst", 2, "10Mi")
	f.awaitSize("burst", 2)
	f.awaitFollowed()
	f.refresh()
	f.now.checkReady(t, 1, 4)
	// The log comes through the API server, which verifies the kubelet's certificate.
	f.now.checkPodToPod(t, f.inGroup("burst")[0], f.now.workers[0])
	contains(t, "the metrics", f.now.onNode(t, f.now.masters[0], "curl -fsS 127.0.0.1:10271/metrics | grep -v '^#'"),
		"bay_nodes_unhealthy 0", "karpenter_nodeclaims_created_total")
	lease := must(f.now.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "bay-nodes", metav1.GetOptions{}))(t)
	equal(t, "the leader", *lease.Spec.HolderIdentity, f.now.masters[0].name)

	f.demand("burst", 0, "10Mi")
	f.awaitSize("burst", 0)
	f.awaitFollowed()
	f.refresh()
	f.now.checkReady(t, 1, 2)
}

// extendedResources does a device plugin's work itself.
func (f *fleet) extendedResources() {
	t, groups := f.t, f.variables["node_groups"].(vars)
	groups["burst"].(vars)["labels"] = vars{"auto_scaling_resources": "example.com/dongle=1"}
	f.apply("a group's resources")
	f.demandOf("burst", 1, corev1.ResourceList{"example.com/dongle": resource.MustParse("1")})
	eventually(t, "a node for the pod", func() error {
		_, err := f.now.api.Nodes().PatchStatus(t.Context(), f.name+"-burst-0", []byte(`{"status": {"capacity": {"example.com/dongle": "1"}}}`))
		return err
	})
	f.awaitSize("burst", 1)
	f.demand("burst", 0, "10Mi")
	f.awaitSize("burst", 0)
}

// credential signs in as the controller, which has no authority's key either.
func (f *fleet) credential() {
	t, secrets := f.t, f.now.api.Secrets(metav1.NamespaceSystem)
	lacks(t, "the controller's state", string(must(secrets.Get(t.Context(), "bay-nodes-state", metav1.GetOptions{}))(t).Data["state.json"]), "PRIVATE KEY")
	environment := must(secrets.Get(t.Context(), "bay-nodes", metav1.GetOptions{}))(t).Data
	session := must(signin.Open(t.Context(), signin.Options{}, func(name string) string { return string(environment[name]) }, nil))(t)
	noError(t, servers.Get(t.Context(), must(session.Client(t.Context(), signin.Compute))(t), f.now.masters[0].serverID).Err)
	err := networks.Update(t.Context(), must(session.Client(t.Context(), signin.Network))(t), f.now.attributes["network_id"], networks.UpdateOpts{}).Err
	if !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("its update of the network ended with %v, want a 401", err)
	}
}

func (f *fleet) healing() {
	t, spare := f.t, f.inGroup("spare")[0]
	f.cloud.deleteServer(t, spare.serverID)
	f.awaitEvent("Replacing", spare.name)
	f.awaitWorking(spare)
	f.awaitFollowed()
	f.refresh()
	equal(t, "the address of its replacement", f.inGroup("spare")[0].address, spare.address)

	spare = f.inGroup("spare")[0]
	noError(t, servers.Stop(t.Context(), f.cloud.nova, spare.serverID).ExtractErr())
	f.awaitEvent("Restarting", spare.name)
	f.awaitWorking(spare)
	equal(t, "its server", f.serverOf(spare).ID, spare.serverID)

	f.cloud.stopServer(t, spare.serverID)
	f.awaitEvent("RepairHeld", "auto_healing_budget")
	equal(t, "its server, once the budget is spent", f.serverOf(spare).Status, "SHUTOFF")
	f.apply("a repair beyond the budget", "start the stopped server of "+spare.name)
}

func (f *fleet) awaitWorking(n node) {
	eventually(f.t, n.name+" to work", func() error {
		server := f.serverOf(n)
		object, err := f.now.api.Nodes().Get(f.t.Context(), n.name, metav1.GetOptions{})
		if err != nil || server.Status != "ACTIVE" || !strings.HasSuffix(object.Spec.ProviderID, server.ID) || len(object.Spec.Taints) != 1 ||
			object.Annotations["terraform-provider-bay/booted-server"] != server.ID {
			return errors.Join(fmt.Errorf("its server is %q, and its Node has %v and %v", server.Status, object.Spec, object.Annotations), err)
		}
		return nil
	})
}

// kills sends the controller's calls through a proxy. Once the cloud has done the first write of
// each kind, the controller is killed before it has the reply.
func (f *fleet) kills() {
	t := f.t
	var seen sync.Map
	due, done := make(chan string), make(chan struct{})
	server := &httptest.Server{
		Listener: must(new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(need(t, "BAY_TEST_OWN_ADDRESS"), "0")))(t),
		Config: &http.Server{ReadHeaderTimeout: patience, Handler: &httputil.ReverseProxy{
			// A write counts even if the kill for another cuts it short.
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out = r.Out.WithContext(context.WithoutCancel(r.Out.Context())) },
			Transport: &http.Transport{DisableKeepAlives: true},
			ModifyResponse: func(response *http.Response) error {
				r := response.Request
				kind := r.Method + " " + anyID.ReplaceAllString(r.URL.Path, "ID")
				if _, again := seen.LoadOrStore(kind, true); !again && r.Method != http.MethodGet && !strings.HasSuffix(kind, "/auth/tokens") {
					due <- kind
					<-done
				}
				return nil
			},
		}},
	}
	server.Start()
	defer server.Close()
	var kinds []string
	var killer sync.WaitGroup
	killer.Go(func() {
		for kind := range due {
			kinds = append(kinds, kind)
			f.killController()
			done <- struct{}{}
		}
	})
	f.giveProxy(server.URL)
	for _, size := range []int32{1, 0} {
		seen.Clear()
		f.demand("burst", size, "10Mi")
		f.awaitSize("burst", int(size))
		f.awaitFollowed()
	}
	f.giveProxy("")
	server.Close()
	close(due)
	killer.Wait()
	t.Logf("killed after: %q", kinds)
	contains(t, "the writes", strings.Join(kinds, "\n")+"\n", "POST /v2.0/ports\n", "/servers\n", "/members\n", "/servers/ID\n", "DELETE /v2.0/ports/ID\n")
	f.refresh()
}

// killController then deletes its pod, or the kubelet would wait longer after each kill.
func (f *fleet) killController() {
	f.now.onNode(f.t, f.now.masters[0], "pkill --signal KILL --full '^/bay-nodes ' || (($? == 1))") // it may be gone since another write
	noError(f.t, f.now.api.Pods(metav1.NamespaceSystem).DeleteCollection(f.t.Context(), metav1.DeleteOptions{}, controllerPods))
}

func (f *fleet) giveProxy(url string) {
	t, sets := f.t, f.now.client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "controller", "env": [{"name": "HTTP_PROXY", "value": %q}]}]}}}}`, url)
	generation := must(sets.Patch(t.Context(), "bay-nodes", types.StrategicMergePatchType, patch, metav1.PatchOptions{}))(t).Generation
	eventually(t, "the controller to restart", func() error {
		if now := must(sets.Get(t.Context(), "bay-nodes", metav1.GetOptions{}))(t).Status; now.ObservedGeneration < generation || now.UpdatedNumberScheduled*now.NumberReady == 0 {
			return fmt.Errorf("its status is %+v", now)
		}
		return nil
	})
}

func (f *fleet) shortage() {
	f.demand("short", 1, "1Ti")
	contains(f.t, "the event", f.awaitEvent("LaunchFailed", "Quota exceeded"), "vast")
	f.demand("short", 0, "1Ti")
	f.awaitSize("short", 0)

	f.demand("short", 1, "10Mi")
	contains(f.t, "the event", f.awaitEvent("LaunchFailed", "No valid host"), "unplaceable")
	f.awaitSize("short", 1)
	f.awaitFollowed()
	f.refresh()
	contains(f.t, "its mounts", f.now.onNode(f.t, f.inGroup("short")[0], "cat /proc/mounts"), " /mnt/scratch ")
	// Or Karpenter would try the cheaper flavor again in a later chapter, once its back-off is over.
	f.demand("short", 0, "10Mi")
	f.awaitSize("short", 0)
}

// reimport forgets a cluster that has one of the controller's nodes.
func (f *fleet) reimport() {
	f.demand("burst", 1, "10Mi")
	f.awaitSize("burst", 1)
	f.awaitFollowed()
	f.refresh()
	before := fmt.Sprint(f.now.nodes())
	for _, address := range []string{clusterAddress, serviceAddress} {
		id := f.state()[address]["id"]
		must(f.command("state", "rm", address).Output())(f.t)
		noError(f.t, f.Write(address+".tf", fmt.Appendf(nil, "import {\nto = %s\nid = %q\n}\n", address, id)))
	}
	f.apply("import", "2 to import, 0 to add", "0 to destroy")
	equal(f.t, "the nodes", fmt.Sprint(f.now.nodes()), before)
}

// addFlavor makes one with a single core, as an administrator.
func (f *fleet) addFlavor(kind string, memoryMiB int, specs flavors.ExtraSpecsOpts) string {
	t, ctx := f.t, context.WithoutCancel(f.t.Context())
	nova := must(must(signin.Open(ctx, signin.Options{Cloud: need(t, "BAY_TEST_ADMIN_CLOUD")}, os.Getenv, nil))(t).Client(ctx, signin.Compute))(t)
	flavor := must(flavors.Create(ctx, nova, flavors.CreateOpts{Name: f.name + "." + kind, VCPUs: 1, RAM: memoryMiB, Disk: gophercloud.IntToPointer(20)}).Extract())(t)
	t.Cleanup(func() { noError(t, flavors.Delete(ctx, nova, flavor.ID).ExtractErr()) })
	if specs != nil {
		noError(t, flavors.CreateExtraSpecs(ctx, nova, flavor.ID, specs).Err)
	}
	return flavor.Name
}
