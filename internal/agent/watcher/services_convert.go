package watcher

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	if err := w.addIngress(ctx, &objects); err != nil {
		return want, nil, err
	}
	if w.nativePods() {
		want, problems, err = w.toPods(ctx, objects)
	} else {
		want, problems, err = w.toNodes(ctx, objects)
	}
	if want.Name, want.Provider = name, w.OctaviaProvider; want.Network+want.VIPPort == "" {
		want.Subnet = cmp.Or(want.Subnet, w.VIPSubnet)
	}
	// Its remedies are for a manifest. The condition's reason says as much here.
	problems = slices.DeleteFunc(problems, func(p spec.Problem) bool { return p.Warning && p.Summary == manifest.NoEndpoints })
	if want.SharedWith != "" {
		problems.Warnf(nil, "", "Each Service has a load balancer and an address of its own, so the annotation load-balancer-id has no effect.")
	}
	// Kubernetes has settled the policy.
	want.Families = service.Families{List: want.Families.List, Argued: true}
	if want.External && !want.FloatingIP.IsValid() {
		want.ExternalNetwork = cmp.Or(want.ExternalNetwork, w.ExternalNetwork)
		want.External = want.ExternalNetwork != ""
	}
	if err == nil && len(objects.Ingresses) > 0 {
		var more spec.Problems
		more, err = w.addCertificates(ctx, &want, objects.Ingresses[0].Value)
		problems = append(problems, more...)
	}
	return want, problems, err
}

func (w *watcher) toNodes(ctx context.Context, objects manifest.Objects) (service.Service, spec.Problems, error) {
	var nodes corev1.NodeList
	if err := w.cache.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return service.Service{}, nil, err
	}
	s := &objects.Service.Value
	selector, _ := labels.Parse(s.Annotations[manifest.NodeSelector]) // Convert tells what is wrong with it
	var addresses []netip.Addr
	for _, node := range nodes.Items {
		if selector != nil && selector.Matches(labels.Set(node.Labels)) {
			addresses = append(addresses, memberAddresses(&node)...)
		}
	}
	// kube-proxy serves a node port only in its Service's families.
	addresses = slices.DeleteFunc(addresses, func(a netip.Addr) bool {
		return !slices.Contains(lo.CoalesceSliceOrEmpty(s.Spec.IPFamilies, []corev1.IPFamily{corev1.IPv4Protocol}), lo.Ternary(a.Is4(), corev1.IPv4Protocol, corev1.IPv6Protocol))
	})
	// Only a monitor takes a dead node out. Octavia is quicker at that than Kubernetes.
	annotations := map[string]string{monitorAnnotation: "true"}
	maps.Copy(annotations, s.Annotations)
	s.Annotations, s.Spec.ClusterIP, s.Spec.ClusterIPs = annotations, "", nil
	want, problems := manifest.Convert(objects, addresses, true)
	want.DualStack = len(s.Spec.IPFamilies) > 1
	return want, problems, nil
}

// memberAddresses has a node's first of each family.
func memberAddresses(node *corev1.Node) []netip.Addr {
	if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		return nil
	}
	return lo.UniqBy(lo.FilterMap(node.Status.Addresses, func(a corev1.NodeAddress, _ int) (netip.Addr, bool) {
		address, err := netip.ParseAddr(a.Address)
		return address, err == nil && a.Type == corev1.NodeInternalIP
	}), netip.Addr.Is4)
}

func (w *watcher) toPods(ctx context.Context, objects manifest.Objects) (want service.Service, problems spec.Problems, err error) {
	s, onOVN := &objects.Service.Value, w.OctaviaProvider == cloud.OVN
	own := map[types.NamespacedName][]discoveryv1.EndpointSlice{}
	for _, one := range lo.UniqBy(append(objects.Backends, objects.Service), func(o manifest.Object[corev1.Service]) string { return o.Value.Name }) {
		var list discoveryv1.EndpointSliceList
		if err := w.cache.List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: one.Value.Name}); err != nil {
			return want, nil, err
		}
		own[client.ObjectKeyFromObject(&one.Value)] = list.Items
		for _, slice := range list.Items {
			objects.Slices = append(objects.Slices, manifest.Object[discoveryv1.EndpointSlice]{Origin: manifest.Origin("EndpointSlice " + slice.Name), Value: slice})
		}
	}
	pods, err := w.pods(ctx, client.InNamespace(s.Namespace), client.MatchingLabelsSelector{Selector: labels.SelectorFromValidatedSet(s.Spec.Selector)})
	if err != nil {
		return want, nil, err
	}
	// A monitor would take out the endpoints that are to be published unready. OVN's come from where no policy admits them.
	for _, p := range pods {
		if !s.Spec.PublishNotReadyAddresses && !onOVN {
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
	if want.Subnet+want.Network+want.VIPPort != "" || want.VIP.IsValid() {
		problems.Errorf(nil, "", "The load balancer's address is the cluster IP. Remove the annotations subnet-id, network-id and port-id, and an internal Service's loadBalancerIP.")
	}
	if want.NodeSelector != "" {
		problems.Errorf(nil, "", "The load balancer sends to pods, not to nodes. Remove the annotation node-selector.")
	}
	if local := s.Spec.InternalTrafficPolicy; local != nil && *local == corev1.ServiceInternalTrafficPolicyLocal {
		problems.Warnf(nil, "", "A load balancer does not know its client's node, so internalTrafficPolicy has no effect.")
	}
	want.VIP = lo.FindOrElse(want.ClusterIPs, want.ClusterIPs[0], netip.Addr.Is4)
	if onOVN { // it keeps the client's address, so the pods' groups do the rest
		return want, problems, nil
	}
	if slices.ContainsFunc(want.Ports, func(p service.Port) bool { return p.Protocol == service.TCP }) {
		want.ClientIdle, want.MemberIdle = cmp.Or(want.ClientIdle, clusterIdle), cmp.Or(want.MemberIdle, clusterIdle)
	}
	all, err := w.census(ctx)
	if err != nil {
		return want, nil, err
	}
	routes, err := w.routesOf(ctx, s, own)
	restrict(&want, all.ownRanges, routes, all.clientsOf)
	return want, problems, err
}

// restrict has each listener admit only the clients that both its source ranges and its members' policies do.
func restrict(want *service.Service, own []netip.Prefix, routes []policy.Route, clientsOf func(policy.Route) *netipx.IPSet) {
	// Source ranges are about the outside, and here the cluster's own clients use the same listener.
	ranges := slices.Concat(own, want.SourceRanges)
	// No floating IP stands between an IPv6 address and the outside.
	if len(want.SourceRanges) == 0 {
		ranges = append(ranges, policy.Anywhere)
		if want.External {
			ranges = append(ranges, policy.AnywhereIPv6)
		}
	}
	ranges = lo.Filter(ranges, func(r netip.Prefix, _ int) bool {
		return slices.ContainsFunc(want.ClusterIPs, func(a netip.Addr) bool { return a.Is4() == r.Addr().Is4() })
	})
	want.SourceRanges = ranges // for a port that only redirects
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
