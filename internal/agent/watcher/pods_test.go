package watcher

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func ofStatefulSet(p *corev1.Pod) {
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "set", Controller: new(true)}}
}

func TestAWarmPortCostsNoCallToTheCloud(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	first := f.pod("shop", "first", "n0")
	f.pod("shop", "host", "n0", func(p *corev1.Pod) { p.Spec.HostNetwork = true })
	f.pod("shop", "unplaced", "")
	f.settle()
	bound := f.bound(first)
	f.equal("the pod's subnet, gateway and MTU", []any{bound.Address.Masked().String(), bound.Gateway.String(), bound.MTU}, []any{"10.100.0.0/24", "10.100.0.1", 1450})
	f.equal("ports", f.made("port"), 1+2)

	from, second := len(f.Calls()), f.pod("shop", "second", "n0")
	simtest.Must(f.w.reconcilePod(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(second)}))(t)
	f.equal("calls", len(f.Calls())-from, 0)
	f.equal("whether they share a port", f.portOf(second).ID == f.portOf(first).ID, false)

	f.settle()
	from = len(f.Calls())
	f.restart()
	f.settle()
	f.equal("writes after a restart", f.writes(from), []string{"PUT /v2.0/routers/" + f.config.Router + "/add_router_interface"})
	f.equal("the port after a restart", f.bound(first), bound)
}

func TestABurstIsFilledInBulkAndWithinTheLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("a")
	f.namespace("b")
	var pods []*corev1.Pod
	for i := range 9 {
		pods = append(pods, f.pod("a", fmt.Sprint(i), "n0"))
	}
	from := len(f.Calls())
	f.settle()
	f.equal("calls that make ports, and the ports", []int{strings.Count(fmt.Sprint(f.writes(from)), "POST /v2.0/ports"), f.made("port")}, []int{1, 10})

	most := 0
	pods = append(pods, f.pod("b", "last", "n0"))
	for f.bound(pods[9]).ID == "" && most <= 11 {
		simtest.Must(f.round(t.Context()))(t)
		most = max(most, len(simtest.Must(f.cloud.PortsOf(t.Context(), f.servers["n0"]))(t)))
	}
	f.settle()
	f.equal("the most ports on the server, with its own", most, 11)
	seen := map[string]bool{}
	for _, p := range pods {
		seen[f.portOf(p).ID] = true
	}
	f.equal("the pods' ports, and all ports", []int{len(seen), f.made("port")}, []int{10, 10})
}

func TestWhatIsNoLongerUsedIsCollected(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0", "n1")
	shop := f.namespace("shop")
	done, deleted, stays := f.pod("shop", "done", "n0"), f.pod("shop", "deleted", "n0"), f.pod("shop", "stays", "n1", ofStatefulSet)
	f.settle()
	f.reload(done)
	done.Status.Phase = corev1.PodSucceeded
	f.check(f.api.Status().Update(t.Context(), done))
	f.delete(deleted)
	f.settle()
	f.after(linger)
	f.equal("ports once the surplus has lingered", f.made("port"), 2+3)
	f.after(warmFor)
	f.equal("ports once the first node has cooled", f.made("port"), 3)

	f.delete(stays, done, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}, shop)
	f.restart()
	f.settle()
	f.after(linger)
	f.equal("ports, subnets and networks", []int{f.made("port"), f.made("subnet"), f.made("network")}, []int{0, 0, 0})
}

func TestAKeptPortFollowsItsPod(t *testing.T) {
	for name, keep := range map[string]func(*corev1.Pod){
		"of a StatefulSet": ofStatefulSet,
		"static":           func(p *corev1.Pod) { ofStatefulSet(p); p.OwnerReferences[0].Kind = "Node" },
		"annotated":        func(p *corev1.Pod) { p.Annotations = map[string]string{keepAnnotation: "true"} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "n0", "n1")
			f.namespace("shop")
			set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
			f.create(set)
			db := f.pod("shop", "db-0", "n0", keep)
			f.pod("shop", "neighbour", "n1")
			f.settle()
			first := f.portOf(db)
			for _, node := range []string{"n1", "n1", "n0"} {
				f.delete(db)
				if node == "n0" {
					f.restart()
					f.settle()
					f.after(2 * keepFor)
					f.after(2 * keepFor)
				}
				db = f.pod("shop", "db-0", node, keep)
				f.settle()
				now := f.portOf(db)
				f.equal("the address and MAC on "+node, []any{now.Address(), now.MAC}, []any{first.Address(), first.MAC})
			}
			f.delete(db, set)
			f.settle()
			f.after(linger)
			f.equal("the port within its hour", simtest.Must(f.cloud.GetPort(t.Context(), first.ID))(t).ID, first.ID)
			f.after(keepFor)
			f.equal("the port after it", simtest.Must(f.cloud.GetPort(t.Context(), first.ID))(t).ID, "")
		})
	}
}

func TestNoPodTakesAnothersPort(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	owner := f.pod("shop", "owner", "n0", func(p *corev1.Pod) { p.Status.PodIP = "running" })
	f.settle()
	port := f.bound(owner)
	copied, forged := f.pod("shop", "copied", "n0", func(p *corev1.Pod) { p.Annotations = owner.Annotations }), f.pod("shop", "forged", "n0")
	f.edit(forged, func() {
		claim := port
		claim.Pod = forged.UID
		forged.Annotations = map[string]string{binding.Annotation: claim.String()}
	})
	f.restart()
	f.settle()
	f.equal("who has the port", []bool{f.portOf(owner).ID == port.ID, f.portOf(copied).ID == port.ID, f.portOf(forged).ID == port.ID}, []bool{true, false, false})
}

func TestDriftIsRepairedOrReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	running := func(p *corev1.Pod) { p.Status.PodIP = "running" }
	detached, lost := f.pod("shop", "detached", "n0", running), f.pod("shop", "lost", "n0", running)
	f.settle()
	before := f.portOf(detached)
	f.check(f.w.detach(t.Context(), slot{PluggedPort: before}))
	f.check(f.cloud.Delete(t.Context(), cloud.Ports, f.portOf(lost).Object))
	f.check(f.cloud.DetachSubnet(t.Context(), cloud.Router{Object: cloud.Object{ID: f.config.Router}}, before.SubnetID()))
	f.settle()
	f.equal("the detached port", f.portOf(detached).ID, before.ID)
	f.portOf(lost)
	f.warned("lost PortLost", "detached PortLost", "Delete the pod")
	f.equal("the router's interfaces", len(simtest.Must(f.cloud.PortsOf(t.Context(), f.config.Router))(t)), 3)
}

func TestALentSubnetIsUsedAndLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	existing := f.subnet("mine", netip.MustParsePrefix("192.168.5.0/24"))
	pods := map[string]*corev1.Pod{}
	for _, name := range []string{"mine", "mistyped", "services"} {
		namespace := f.namespace(name)
		f.edit(namespace, func() { namespace.Annotations = map[string]string{subnetAnnotation: name} })
		pods[name] = f.pod(name, name, "n0")
	}
	simtest.WantError(t, f.try(t.Context()), "mistyped")
	f.warned("mistyped NoPort: the namespace's annotation "+subnetAnnotation, "services NoPort", "is for the Services' load balancers")
	f.equal("the subnet of the pod", f.portOf(pods["mine"]).SubnetID(), existing.ID)

	for name, p := range pods {
		f.delete(p, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	f.settle()
	f.after(linger)
	f.equal("ports and networks", []int{f.made("port"), f.made("network")}, []int{0, 0})
	simtest.Must(f.cloud.FindSubnet(t.Context(), "", "mine"))(t)
}

func TestAPodIsToldWhyItHasNoPort(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	p := f.pod("shop", "web", "n0", func(p *corev1.Pod) {
		p.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}
	})
	remove := f.Inject(simcloud.Fault{Match: func(c simcloud.Call) bool { return strings.HasSuffix(c.Path, "os-interface") }, Status: http.StatusForbidden})
	simtest.WantError(t, f.try(t.Context()), "403")
	f.warned("web NoPort: attaching port")
	f.equal("ports while none can be attached", f.made("port"), 1)
	remove()
	f.settle()
	f.portOf(p)
	f.warned("web HostPortIgnored")
}

func TestANodeThatIsNotReadyIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	p := f.pod("shop", "web", "n0")
	f.settle()
	node := &corev1.Node{}
	f.check(f.api.Get(t.Context(), types.NamespacedName{Name: "n0"}, node))
	node.Status.Conditions = nil
	f.check(f.api.Status().Update(t.Context(), node))
	f.delete(p)
	from := len(f.Calls())
	f.settle()
	f.after(2 * warmFor)
	f.equal("writes", f.writes(from), []string(nil))
}

func TestWarmPortsMakeWayOnAServerWithFewerSlots(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("a")
	f.namespace("b")
	f.pod("a", "first", "n0")
	f.settle()
	attached := 3
	f.Inject(simcloud.Fault{Status: http.StatusInternalServerError, Match: func(c simcloud.Call) bool {
		switch {
		case !strings.Contains(c.Path, "os-interface"):
		case c.Method == http.MethodDelete:
			attached--
		case attached == 3:
			return true
		default:
			attached++
		}
		return false
	}})
	second := f.pod("b", "second", "n0")
	simtest.WantError(t, f.try(t.Context()), "500") // the warm ports still do not fit
	f.portOf(second)
}

func TestAPodGetsTheLastPortOfTheQuota(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	f.SetQuota("port", simtest.Census(f.World)["port"]+2) // the other is the router's
	p := f.pod("shop", "web", "n0")
	simtest.WantError(t, f.try(t.Context()), "quota")
	f.portOf(p)
}

func TestAPodWithoutANamespaceHoldsNothingUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	f.pod("gone", "stuck", "n0")
	p, s := f.pod("shop", "web", "n0"), f.service("web", "10.254.0.20", corev1.ServiceTypeClusterIP)
	simtest.WantError(t, f.try(t.Context()), `"gone" not found`)
	f.portOf(p)
	f.balancerOf(s)
}

func TestAPortThatNovaNeverDetachesIsDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	p := f.pod("shop", "web", "n0")
	f.settle()
	f.delete(p)
	f.settle()
	f.Inject(simcloud.Fault{Reply: "{}", Match: func(c simcloud.Call) bool {
		return c.Method == http.MethodDelete && strings.Contains(c.Path, "os-interface")
	}})
	f.after(linger)
	f.equal("ports", f.made("port"), 2)
}
