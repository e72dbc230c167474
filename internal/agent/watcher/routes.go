package watcher

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/samber/lo"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"terraform.local/local/terraform-provider-bay/internal/agent/policy"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
)

func serviceOf(slice client.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]}
}

// routesOf has a route for each of the Service's ports and cluster IPs. Behind a TCP port are also the backends of its Ingress.
func (w *watcher) routesOf(ctx context.Context, s *corev1.Service, slices map[types.NamespacedName][]discoveryv1.EndpointSlice) (routes []policy.Route, err error) {
	objects := manifest.Objects{Service: manifest.Object[corev1.Service]{Value: *s}}
	err = w.addIngress(ctx, &objects)
	var routed []netip.AddrPort
	for _, backend := range objects.Backends {
		for _, port := range manifest.RoutedPorts(objects.Ingresses[0].Value, backend.Value) {
			routed = append(routed, targetsOf(slices[client.ObjectKeyFromObject(&backend.Value)], port)...)
		}
	}
	for _, text := range lo.CoalesceSliceOrEmpty(s.Spec.ClusterIPs, []string{s.Spec.ClusterIP}) {
		vip, _ := netip.ParseAddr(text) // a headless Service has none
		for _, port := range lo.Ternary(vip.IsValid(), s.Spec.Ports, nil) {
			route := policy.Route{VIP: netip.AddrPortFrom(vip, uint16(port.Port)), Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)}
			route.Targets = append(targetsOf(slices[client.ObjectKeyFromObject(s)], port), lo.Ternary(route.Protocol == corev1.ProtocolTCP, routed, nil)...)
			routes = append(routes, route)
		}
	}
	return routes, err
}

func targetsOf(slices []discoveryv1.EndpointSlice, port corev1.ServicePort) (all []netip.AddrPort) {
	for _, slice := range slices {
		for _, target := range slice.Ports {
			if target.Port != nil && lo.FromPtr(target.Name) == port.Name {
				all = append(all, targets(slice, uint16(*target.Port))...)
			}
		}
	}
	return all
}

func targets(slice discoveryv1.EndpointSlice, port uint16) (all []netip.AddrPort) {
	for _, endpoint := range slice.Endpoints {
		for _, text := range endpoint.Addresses {
			if address, err := netip.ParseAddr(text); err == nil {
				all = append(all, netip.AddrPortFrom(address, port))
			}
		}
	}
	return all
}

func (w *watcher) allRoutes(ctx context.Context) (map[types.NamespacedName][]policy.Route, error) {
	var services corev1.ServiceList
	var slices discoveryv1.EndpointSliceList
	if err := cmp.Or(w.cache.List(ctx, &services, client.UnsafeDisableDeepCopy), w.cache.List(ctx, &slices, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	byService := lo.GroupBy(slices.Items, func(slice discoveryv1.EndpointSlice) types.NamespacedName { return serviceOf(&slice) })
	routes := map[types.NamespacedName][]policy.Route{}
	for _, s := range services.Items {
		own, err := w.routesOf(ctx, &s, byService)
		if err != nil {
			return nil, err
		}
		routes[client.ObjectKeyFromObject(&s)] = own
	}
	return routes, nil
}

// wakeServices wakes those whose clients have changed, which any pod or policy can bring about.
func (w *watcher) wakeServices(ownRanges []netip.Prefix, clientsOf func(policy.Route) *netipx.IPSet, routes map[types.NamespacedName][]policy.Route) {
	clients := map[types.NamespacedName]string{}
	for name, own := range routes {
		for _, route := range own {
			clients[name] += fmt.Sprint(ownRanges, clientsOf(route).Ranges())
		}
		if clients[name] != w.groups.clients[name] {
			w.serviceQueue.wake(name)
		}
	}
	w.groups.clients = clients
}
