package watcher

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

const dbPort = 6379

// service makes one on port 80, for the pods' dbPort.
func (f *fixture) service(name, clusterIP string, kind corev1.ServiceType, pods ...*corev1.Pod) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.ServiceSpec{
		Type: kind, ClusterIP: clusterIP, Selector: map[string]string{"role": name},
		Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(dbPort), NodePort: 30080}},
	}}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(dbPort))}},
	}
	for _, p := range pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{f.bound(p).Address.Addr().String()}})
	}
	f.create(s, slice)
	return s
}

func (f *fixture) balancerOf(s *corev1.Service) cloud.LoadBalancer {
	f.Helper()
	found := simtest.Must(f.w.services().Observe(f.Context(), f.config.Cluster.AgentService("", string(s.UID))))(f.TB)
	if len(found) != 1 {
		f.Fatalf("%s has %d load balancers; the events are %q", s.Name, len(found), f.events)
	}
	return found[0]
}

func (f *fixture) condition(s *corev1.Service) string {
	f.reload(s)
	condition := meta.FindStatusCondition(s.Status.Conditions, balanced)
	return condition.Reason + " " + condition.Message
}

func members(lb cloud.LoadBalancer) (targets []string) {
	for _, member := range lb.Tree.Pools[0].Members {
		targets = append(targets, member.Target().String())
	}
	return targets
}

func TestAServiceIsToldThatItSharesNoLoadBalancer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	s := f.service("db", "10.254.0.20", corev1.ServiceTypeClusterIP)
	f.edit(s, func() { s.Annotations = map[string]string{"loadbalancer.openstack.org/load-balancer-id": "another"} })
	f.settle()
	f.equal("its condition", f.condition(s), "NoEndpoints Each Service has a load balancer and an address of its own, so the annotation load-balancer-id has no effect.")
}

func TestServicesAreLoadBalancersAtTheirClusterIPs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	f.namespace("shop")
	db := f.pod("shop", "db", "n0", func(p *corev1.Pod) {
		p.Spec.Containers = []corev1.Container{{ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/up", Port: intstr.FromInt32(dbPort)}}}}}
	})
	f.settle()
	s := f.service("db", "10.254.0.20", corev1.ServiceTypeLoadBalancer, db)
	f.service("headless", corev1.ClusterIPNone, corev1.ServiceTypeClusterIP, db)
	foreign := f.service("foreign", "10.254.0.21", corev1.ServiceTypeLoadBalancer)
	f.edit(foreign, func() { foreign.Spec.LoadBalancerClass = new("example.com/other") })
	f.settle()
	lb := f.balancerOf(s)
	f.equal("its VIP, members, monitor and idle time", []any{lb.VIP.String(), members(lb), lb.Tree.Pools[0].Monitor.Path, lb.Tree.Listeners[0].ClientIdle},
		[]any{"10.254.0.20", []string{fmt.Sprint(f.portOf(db).Address(), ":", dbPort)}, "/up", 86_400_000})
	f.equal("conditions", []string{f.condition(s), strings.Fields(f.condition(foreign))[0]}, []string{"Serving ", noEndpoints})
	ips := simtest.Must(cloud.List[cloud.FloatingIP](t.Context(), f.cloud, cloud.FloatingIPs))(t)
	f.equal("the address in its status", []any{len(ips), s.Status.LoadBalancer.Ingress[0].IP, len(foreign.Status.LoadBalancer.Ingress)}, []any{1, ips[0].Address.String(), 0})
	f.equal("services that Terraform would list", simtest.Must(service.Manager{Operator: f.w.services().Operator}.List(t.Context()))(t), []cloud.Owner(nil))

	f.edit(s, func() { s.Annotations = map[string]string{"loadbalancer.openstack.org/lb-method": "fastest"} })
	from := len(f.Calls())
	f.settle()
	f.equal("writes for a Service with a mistake", f.writes(from), []string(nil))
	f.warned("db Refused", "lb-method", "ROUND_ROBIN")

	f.edit(s, func() { s.Annotations, s.Spec.Type = nil, corev1.ServiceTypeClusterIP })
	f.restart()
	f.settle()
	f.equal("the load balancer, and floating IPs, of a ClusterIP", []any{f.balancerOf(s).ID, f.made("floatingip")}, []any{lb.ID, 0})

	f.edit(foreign, func() { foreign.Finalizers = nil })
	f.delete(s, foreign)
	f.settle()
	f.equal("load balancers, and Services", []int{f.made("loadbalancer"), len(f.w.every(&corev1.ServiceList{})(t.Context(), nil))}, []int{0, 1})
}

func TestSourceRangesDoNotShutTheClusterOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "n0")
	shop, existing := f.namespace("shop"), f.subnet("mine", netip.MustParsePrefix("192.168.5.0/24"))
	f.edit(shop, func() { shop.Annotations = map[string]string{subnetAnnotation: existing.ID} })
	f.pod("shop", "client", "n0")
	s := f.service("web", "10.254.0.20", corev1.ServiceTypeLoadBalancer)
	f.edit(s, func() { s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} })
	f.settle()
	f.equal("sources", slices.Sorted(slices.Values(f.balancerOf(s).Tree.Listeners[0].Sources)), []string{"10.0.0.0/24", "10.100.0.0/16", "192.0.2.0/24", "192.168.5.0/24"})
}

func TestAloneItServesOnlyLoadBalancersThroughNodePorts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "master", "worker")
	f.config.SubnetPool, f.config.VIPSubnet = "", simtest.Must(f.cloud.FindSubnet(t.Context(), "", "nodes"))(t).ID
	f.restart()
	master, worker := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "master"}}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
	f.edit(master, func() { master.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""} })
	f.reload(worker)
	s := f.service("web", "10.254.0.20", corev1.ServiceTypeLoadBalancer)
	f.service("inner", "10.254.0.21", corev1.ServiceTypeNodePort)
	f.settle()
	lb := f.balancerOf(s)
	f.reload(s)
	own := simtest.Must(cloud.List[cloud.FloatingIP](t.Context(), f.cloud, cloud.FloatingIPs))(t)[0]
	f.equal("members, monitor, address and load balancers", []any{members(lb), lb.Tree.Pools[0].Monitor.Type, s.Status.LoadBalancer.Ingress[0].IP, f.made("loadbalancer")},
		[]any{[]string{worker.Status.Addresses[0].Address + ":30080"}, "TCP", own.Address.String(), 1})

	f.edit(s, func() { s.Annotations = map[string]string{"loadbalancer.openstack.org/subnet-id": "services"} })
	f.restart()
	f.settle()
	f.warned("web Refused: A load balancer cannot leave its subnet")

	// Without its ownership tag, the address in the status passes for a user-supplied one.
	f.check(f.cloud.RestoreOwnerTag(t.Context(), cloud.FloatingIPs, cloud.Object{ID: own.ID}))
	f.edit(s, func() { s.Annotations = nil })
	f.restart()
	f.settle()
	f.equal("its own floating IPs once the user-supplied one is released", f.made("floatingip"), 1)

	f.edit(s, func() { s.Spec.Type, s.Finalizers = corev1.ServiceTypeNodePort, nil }) // as "kubectl replace" does
	f.restart()
	f.settle()
	f.reload(s)
	f.equal("load balancers, floating IPs and finalizers", []int{f.made("loadbalancer"), len(simtest.Must(cloud.List[cloud.FloatingIP](t.Context(), f.cloud, cloud.FloatingIPs))(t)), len(s.Finalizers)}, []int{0, 1, 0})
}
