package watcher

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	monitorAnnotation = "loadbalancer.openstack.org/enable-health-monitor"
	// clusterIdle is as long as kube-proxy lets a connection be quiet. Watches and database pools count on it.
	clusterIdle = 24 * time.Hour
)

func asksForBalancer(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.LoadBalancerClass == nil
}

func (w *watcher) serves(s *corev1.Service) bool {
	hasClusterIP := s.Spec.ClusterIP != "" && s.Spec.ClusterIP != corev1.ClusterIPNone
	return s.DeletionTimestamp == nil && (asksForBalancer(s) || (w.nativePods() && hasClusterIP))
}

// describe returns the service that a Service means here.
func (w *watcher) describe(ctx context.Context, s *corev1.Service, name string) (want service.Service, problems spec.Problems, err error) {
	objects := manifest.Objects{Service: manifest.Object[corev1.Service]{Origin: "the Service", Value: *s.DeepCopy()}}
	if w.nativePods() {
		want, problems, err = w.toPods(ctx, objects)
	} else {
		want, problems, err = w.toNodes(ctx, objects)
	}
	want.Name, want.Subnet, want.Provider = name, cmp.Or(want.Subnet, w.VIPSubnet), w.OctaviaProvider
	if want.External && !want.FloatingIP.IsValid() {
		want.ExternalNetwork = cmp.Or(want.ExternalNetwork, w.ExternalNetwork)
		want.External = want.ExternalNetwork != ""
	}
	return want, problems, err
}

func (w *watcher) toNodes(ctx context.Context, objects manifest.Objects) (service.Service, spec.Problems, error) {
	var nodes corev1.NodeList
	if err := w.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return service.Service{}, nil, err
	}
	var addresses []netip.Addr
	for _, node := range nodes.Items {
		if address := memberAddress(&node); address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	// Only a monitor takes a dead node out. Octavia is quicker at that than Kubernetes.
	s := &objects.Service.Value
	annotations := map[string]string{monitorAnnotation: "true"}
	maps.Copy(annotations, s.Annotations)
	s.Annotations, s.Spec.ClusterIP, s.Spec.ClusterIPs = annotations, "", nil
	want, problems := manifest.Convert(objects, addresses, true)
	return want, problems, nil
}

func memberAddress(node *corev1.Node) (address netip.Addr) {
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		return address
	}
	if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }); i >= 0 {
		address, _ = netip.ParseAddr(node.Status.Addresses[i].Address) // invalid, and so no member
	}
	return address
}

func (w *watcher) toPods(ctx context.Context, objects manifest.Objects) (want service.Service, problems spec.Problems, err error) {
	s, onOVN := &objects.Service.Value, w.OctaviaProvider == cloud.OVN
	var own discoveryv1.EndpointSliceList
	if err := w.cache.List(ctx, &own, client.InNamespace(s.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: s.Name}); err != nil {
		return want, nil, err
	}
	for _, slice := range own.Items {
		objects.Slices = append(objects.Slices, manifest.Object[discoveryv1.EndpointSlice]{Origin: manifest.Origin("EndpointSlice " + slice.Name), Value: slice})
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return want, nil, err
	}
	// A monitor would take out the endpoints that are to be published unready. OVN's come from where no policy admits them.
	for _, p := range pods {
		if p.Namespace == s.Namespace && !s.Spec.PublishNotReadyAddresses && !onOVN && labels.SelectorFromValidatedSet(s.Spec.Selector).Matches(labels.Set(p.Labels)) {
			objects.Pods = append(objects.Pods, manifest.Object[corev1.Pod]{Origin: "a pod", Value: *p.Pod})
		}
	}
	s.Spec.HealthCheckNodePort = 0
	if !asksForBalancer(s) {
		s.Spec.Type, s.Spec.LoadBalancerIP, s.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeClusterIP, "", nil
	}
	if want, problems = manifest.Convert(objects, nil, false); problems.HasError() {
		return want, problems, nil
	}
	if want.Subnet != "" || want.VIP.IsValid() {
		problems.Errorf(nil, "", "The load balancer's address is the cluster IP. Remove the annotation subnet-id, and an internal Service's loadBalancerIP.")
	}
	if local := s.Spec.InternalTrafficPolicy; local != nil && *local == corev1.ServiceInternalTrafficPolicyLocal {
		problems.Warnf(nil, "", "A load balancer does not know its client's node, so internalTrafficPolicy has no effect.")
	}
	want.VIP = want.ClusterIPs[0]
	if onOVN { // it keeps the client's address, so the pods' groups do the rest
		return want, problems, nil
	}
	if slices.ContainsFunc(want.Ports, func(p service.Port) bool { return p.Protocol == service.TCP }) {
		want.ClientIdle, want.MemberIdle = cmp.Or(want.ClientIdle, clusterIdle), cmp.Or(want.MemberIdle, clusterIdle)
	}
	policies, err := w.policies(ctx)
	restrict(&want, w.ownRanges(pods), routesOf(s, own.Items), policies.Clients(forPolicy(pods)))
	return want, problems, err
}

// ownRanges are those of the cluster's nodes and pods, with the existing subnets that namespaces use.
func (w *watcher) ownRanges(pods []pod) []netip.Prefix {
	ranges := []netip.Prefix{w.PodRange, w.NodeRange}
	for _, p := range pods {
		if port, bound := binding.Of(p.Pod); bound && !w.PodRange.Overlaps(port.Address) {
			ranges = append(ranges, port.Address.Masked())
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

// restrict has each listener admit only the clients that both its source ranges and its members' policies do.
func restrict(want *service.Service, own []netip.Prefix, routes []policy.Route, clientsOf func(policy.Route) *netipx.IPSet) {
	// Source ranges are about the outside, and here the cluster's own clients use the same listener.
	ranges := []netip.Prefix{policy.Anywhere}
	if len(want.SourceRanges) > 0 {
		ranges = slices.Concat(own, want.SourceRanges)
	}
	want.SourceRanges = nil
	for i, port := range want.Ports {
		var admitted netipx.IPSetBuilder
		for _, prefix := range ranges {
			admitted.AddPrefix(prefix)
		}
		for _, route := range routes {
			if int(route.VIP.Port()) == port.Number && string(route.Protocol) == port.Protocol {
				admitted.Intersect(clientsOf(route))
			}
		}
		set, _ := admitted.IPSet() // every range is valid
		// To Octavia an empty list is everyone, so nobody is the VIP itself.
		if want.Ports[i].Sources = set.Prefixes(); len(want.Ports[i].Sources) == 0 {
			want.Ports[i].Sources = []netip.Prefix{netip.PrefixFrom(want.VIP, want.VIP.BitLen())}
		}
	}
}
