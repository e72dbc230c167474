package watcher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

// guard lets only role=frontend reach role=db, on its port.
func (f *fixture) guard() *networkingv1.NetworkPolicy {
	role := func(name string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"role": name}}
	}
	p := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "guard"}, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *role("db"), PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{
			From: []networkingv1.NetworkPolicyPeer{{PodSelector: role("frontend")}}, Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(dbPort))}},
		}},
	}}
	f.create(p)
	return p
}

// rulesOf describes all the rules on a port. A remote group is given by whether the other port is in it.
func (f *fixture) rulesOf(port, other cloud.PluggedPort) (rules []string) {
	for _, id := range port.SecurityGroups {
		for _, r := range simtest.Must(f.cloud.GetSecurityGroup(f.Context(), id))(f.TB).Rules {
			text := fmt.Sprint(r.Direction, " ", r.Protocol, " ", r.FirstPort, " ", r.RemoteRange)
			if r.RemoteGroup != "" {
				text += fmt.Sprint("member=", slices.Contains(other.SecurityGroups, r.RemoteGroup))
			}
			rules = append(rules, strings.Join(strings.Fields(text), " "))
		}
	}
	slices.Sort(rules)
	return rules
}

func TestAPolicyHoldsOnPortsAndOnTheService(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	db, other := f.pod("shop", "db", "n0"), f.pod("shop", "other", "n0")
	f.settle()
	s, guard := f.service("db", "10.254.0.20", corev1.ServiceTypeClusterIP, db), f.guard()
	sources := func() []string { f.settle(); return f.balancerOf(s).Tree.Listeners[0].Sources }
	f.equal("clients with no frontend", sources(), []string{"10.254.0.20/32"})
	for _, port := range simtest.Must(f.cloud.PortsWithOwnerTags(t.Context(), f.w.ownerTag(rolePool+"n0")))(t) {
		if port.ID != f.portOf(db).ID && port.ID != f.portOf(other).ID {
			f.equal("the groups of a warm port", port.SecurityGroups, []string(nil))
		}
	}

	frontend := f.pod("shop", "frontend", "n0")
	f.equal("clients", sources(), []string{f.portOf(frontend).Address().String() + "/32"})
	common := []string{"egress 0", "ingress 0 " + f.Servers()[0].Address + "/32", "ingress 0 10.254.0.0/16"}
	f.equal("rules towards the frontend", f.rulesOf(f.portOf(db), f.portOf(frontend)), append(common, "ingress tcp 6379 member=true"))
	f.equal("rules towards another", f.rulesOf(f.portOf(db), f.portOf(other)), append(common, "ingress tcp 6379 member=false"))
	open := []string{"egress 0", "ingress 0"}
	f.equal("the frontend's rules", f.rulesOf(f.portOf(frontend), f.portOf(db)), open)

	f.delete(guard)
	f.equal("clients without the policy", sources(), []string(nil))
	f.after(inUsePause)
	f.equal("rules and groups without the policy", []any{f.rulesOf(f.portOf(db), f.portOf(other)), f.made("security_group")}, []any{open, 2})
}

func TestAPodDoesNotStartWithoutItsPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	f.pod("shop", "first", "n0")
	f.settle()
	f.SetQuota("security_group", 4)
	f.guard()
	db := f.pod("shop", "db", "n0")
	simtest.WantError(t, f.try(t.Context()), "quota")
	f.equal("its port", f.bound(db).ID, "")
	f.warned("db PolicyNotApplied", "quota is used up")
	f.SetQuota("security_group", 10)
	f.settle()
	f.portOf(db)
}

func TestSweepWatcher(t *testing.T) {
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		f := newFixture(t, "n0")
		f.w.WarmPorts, f.config.WarmPorts = 1, 1
		shop, guard, db := f.namespace("shop"), f.guard(), f.pod("shop", "db", "n0", ofStatefulSet)
		s := f.service("db", "10.254.0.20", corev1.ServiceTypeLoadBalancer)
		return simtest.Subject{
			World: f.World, Forget: f.restart,
			Run: func(ctx context.Context, connection *cloud.Client) error {
				f.w.cloud = connection
				return f.try(ctx)
			},
			Recover: func(bool) { f.settle() },
			Check: func() {
				f.after(linger)
				f.equal("the pod's rules", len(f.rulesOf(f.portOf(db), cloud.PluggedPort{})), 4)
				f.balancerOf(s)
			},
			Destroy: func() {
				f.delete(s, db, guard, shop)
				f.settle()
				f.after(linger)
				f.after(linger)
				f.equal("what is left", []int{f.made("port"), f.made("network"), f.made("loadbalancer"), f.made("floatingip"), f.made("security_group")}, []int{0, 0, 0, 0, 2})
			},
		}
	})
}

func TestNeitherAPortNorAListenerIsOpenToAnIsolatedPod(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	f.pod("shop", "first", "n0")
	s := f.service("db", "10.254.0.20", corev1.ServiceTypeClusterIP)
	f.settle()
	f.guard()
	db := f.pod("shop", "db", "n0")
	simtest.Must(f.w.reconcileGroups(t.Context(), reconcile.Request{}))(t)
	simtest.Must(f.w.reconcilePod(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(db)}))(t)
	f.equal("its port while the warm ones are open", f.bound(db).ID, "")
	f.settle()

	slice, address := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: s.Name}}, f.portOf(db).Address()
	f.edit(slice, func() { slice.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{address.String()}}} })
	from := len(f.Calls())
	f.settle()
	writes := f.writes(from)
	f.equal("whether the listener is written before the members", len(writes) == 2 && strings.Contains(writes[0], "listeners"), true)
}
