package watcher

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestATrunkTakesAFullNodeInBulk(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0")
	f.config.PortsPerNode = 110
	f.restart()
	f.namespace("shop")
	var pods []*corev1.Pod
	for i := range 110 {
		pods = append(pods, f.pod("shop", fmt.Sprint(i), "t0"))
	}
	from := len(f.Calls())
	f.settle()
	writes := fmt.Sprint(f.writes(from))
	f.equal("calls that make, add and plug in ports", []int{strings.Count(writes, "POST /v2.0/ports"), strings.Count(writes, "add_subports"), strings.Count(writes, "os-interface")},
		[]int{110 / portsPerCall, 110 / portsPerCall, 0})
	tags := map[int]bool{}
	for _, p := range pods {
		f.portOf(p)
		tags[f.bound(p).Tag] = true
	}
	parent := simtest.Must(f.cloud.GetPort(t.Context(), f.parents["t0"].ID))(t)
	f.equal("tags, binding and parent", []any{len(tags), f.bound(pods[0]).Binding, f.bound(pods[0]).Parent}, []any{110, binding.VLAN, parent.MAC})

	for _, p := range pods {
		f.delete(p)
	}
	f.settle()
	f.after(warmFor + time.Second)
	f.equal("ports and sub-ports once all is over", []int{f.made("port"), len(f.trunk("t0").SubPorts)}, []int{0, 0})
}

func TestOtherTrunksGetAPortAheadOfNeed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0", "t1", "t2", "n3")
	master := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "t2"}}
	f.edit(master, func() { master.Spec.Taints = []corev1.Taint{{Key: "master", Effect: corev1.TaintEffectNoSchedule}} })
	f.namespace("shop")
	f.pod("shop", "first", "t0")
	f.settle()
	f.equal("the sub-ports of each, and all ports", []int{len(f.trunk("t0").SubPorts), len(f.trunk("t1").SubPorts), len(f.trunk("t2").SubPorts), f.made("port")}, []int{3, 1, 0, 4})
	f.after(warmFor + linger)
	f.equal("the port ahead of need, when no pod has come", len(f.trunk("t1").SubPorts), 0)
}

func TestAStandingPoolServesABurstWithNoWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0", "t1")
	f.config.PortsPerNode = 110
	f.restart()
	master, jobs := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "t1"}}, f.namespace("jobs")
	f.edit(master, func() { master.Spec.Taints = []corev1.Taint{{Key: "master", Effect: corev1.TaintEffectNoSchedule}} })
	ask := func(size string) []int {
		f.edit(jobs, func() { jobs.Annotations = map[string]string{warmAnnotation: size} })
		f.settle()
		f.after(warmFor + linger)
		return []int{len(f.trunk("t0").SubPorts), len(f.trunk("t1").SubPorts)}
	}
	for _, bad := range []string{"many", "-1", "111", ""} {
		f.equal("the sub-ports for "+bad, ask(bad), []int{0, 0})
		f.warned(fmt.Sprintf("jobs NoWarmPorts: The annotation %s is %q; set it to a number from 0 to 110", warmAnnotation, bad))
	}
	f.equal("the sub-ports, long after any pod", ask("25"), []int{25, 0})

	from := len(f.Calls())
	for i := range 25 {
		p := f.pod("jobs", fmt.Sprint(i), "t0", func(p *corev1.Pod) { p.CreationTimestamp.Time = f.w.now() })
		simtest.Must(f.w.reconcilePod(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(p)}))(t)
		f.portOf(p)
	}
	f.equal("the writes that the pods waited for", f.writes(from), []string{})
	f.settle()
	f.equal("the sub-ports while those start", len(f.trunk("t0").SubPorts), 25+fewPorts)
	f.equal("the sub-ports once it is refilled", ask("25"), []int{50, 0})
	f.w.forecast.suspend(f.w.now())
	f.after(linger)
	f.equal("the sub-ports while a quota is full", len(f.trunk("t0").SubPorts), 25+f.config.WarmPorts)
	f.equal("the sub-ports with no pool", ask("0"), []int{25, 0})
}

func TestAStandingPoolThatDoesNotFitMakesWay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0")
	f.config.PortsPerNode = 110
	f.restart()
	f.subnet("small", netip.MustParsePrefix("10.7.0.0/27"))
	jobs, lost := f.namespace("jobs"), f.namespace("lost")
	f.edit(jobs, func() { jobs.Annotations = map[string]string{warmAnnotation: "40", subnetAnnotation: "small"} })
	f.edit(lost, func() { lost.Annotations = map[string]string{warmAnnotation: "5", subnetAnnotation: "none"} })
	f.settle()
	f.warned("jobs NoWarmPorts: Its standing pool is given up for 10m0s: it does not fit", "lost NoWarmPorts: Its standing pool is given up for 30s: the namespace's annotation")
	f.equal("the tries for the subnet that is not there", strings.Count(fmt.Sprint(f.events), "lost NoWarmPorts"), 1)
	f.after(firstHold)
	f.warned("jobs NoWarmPorts: Its standing pool is given up for 20m0s")
	f.after(linger)
	from := len(f.Calls())
	f.after(firstHold + linger)
	f.equal("the ports and the writes meanwhile", []int{f.made("port"), len(f.writes(from))}, []int{0, 0})
	f.edit(jobs, func() { jobs.Annotations[warmAnnotation] = "12" })
	f.settle()
	f.equal("the ports of a pool that fits", f.made("port"), 12)
}

func TestAKeptPortMovesBetweenTrunksAndServers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0", "t1", "n2")
	f.namespace("shop")
	var first string
	for _, node := range []string{"t0", "t1", "n2", "t0"} {
		p := f.pod("shop", "db-0", node, ofStatefulSet)
		f.settle()
		if first == "" {
			first = f.portOf(p).ID
		}
		f.equal("the port on "+node, f.portOf(p).ID, first)
		f.delete(p)
	}
}

func TestDualStackPodsAreClosedToStrangers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0")
	ranges := policy.Ranges{Pods: netip.MustParsePrefix("fd00:100::/48"), Nodes: netip.MustParsePrefix("fd00:10::/64"), Services: netip.MustParsePrefix("fd00:254::/112")}
	f.config.IPv6.Ranges, f.config.IPv6.SubnetPool = ranges, simtest.Must(f.cloud.CreateSubnetPool(t.Context(), cloud.OwnerTag{}, "v6", ranges.Pods, 64))(t).ID
	f.restart()
	f.namespace("shop")
	web := f.pod("shop", "web", "t0")
	f.settle()
	f.equal("the pod's second subnet", f.bound(web).IPv6.Masked().String(), "fd00:100::/64")
	f.equal("whom it admits", f.admitted(t.Context(), web), map[string]bool{"IPv4 ": true, "IPv6 fd00:100::/48": true, "IPv6 fd00:10::/64": true, "IPv6 fd00:254::/112": true})

	f.create(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "one-family"}, Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
			{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0"}}, {PodSelector: &metav1.LabelSelector{}},
		}}},
	}})
	f.settle()
	admitted := f.admitted(t.Context(), web)
	f.equal("anyone and its peers, in each family", []bool{admitted["IPv4 "], admitted["IPv6 "], admitted["IPv4 peers"], admitted["IPv6 peers"]}, []bool{true, false, true, true})

	f.create(&networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "no-from"}, Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: []networkingv1.NetworkPolicyIngressRule{{}},
	}})
	f.settle()
	admitted = f.admitted(t.Context(), web)
	f.equal("strangers and pods, by a rule that names nobody", []bool{admitted["IPv6 "], admitted["IPv6 fd00:100::/48"]}, []bool{false, true})
}

func (f *fixture) admitted(ctx context.Context, p *corev1.Pod) map[string]bool {
	all := map[string]bool{}
	for _, id := range f.portOf(p).SecurityGroups {
		for _, rule := range simtest.Must(f.cloud.GetSecurityGroup(ctx, id))(f.TB).Rules {
			if r := rule.Canonical(); r.Direction == "ingress" && r.RemoteGroup != "" {
				all[r.EtherType+" peers"] = true
			} else if r.Direction == "ingress" {
				all[r.EtherType+" "+r.RemoteRange] = true
			}
		}
	}
	return all
}

func TestANodeWakesOnlyThePodsThatItConcerns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "t0")
	f.namespace("shop")
	drifted := f.pod("shop", "drifted", "t0")
	f.pod("shop", "untouched", "t0")
	f.settle()
	port := f.portOf(drifted).Port
	port.SecurityGroups = []string{}
	simtest.Must(f.cloud.RecastPort(t.Context(), port))(t)
	f.pod("shop", "new", "t0")

	work := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer work.ShutDown()
	f.check(f.w.podQueue.Start(t.Context(), work))
	simtest.Must(f.w.reconcileNode(t.Context(), reconcile.Request{NamespacedName: types.NamespacedName{Name: "t0"}}))(t)
	woken := map[string]bool{}
	for work.Len() > 0 {
		request, _ := work.Get()
		woken[request.Name] = true
	}
	f.equal("the pods that were woken", woken, map[string]bool{"drifted": true, "new": true})
}
