package manifest

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
)

const (
	tlsReference, forwardedFor = "default-tls-container-ref", "x-forwarded-for"

	// ownPrefix begins the annotations for what cloud-provider-openstack has none.
	ownPrefix                           = "terraform-provider-bay/"
	ingressName, tlsPorts, httpRedirect = "ingress", "tls-ports", "http-redirect"
)

// otherControllers matches the domains of their annotations.
var otherControllers = regexp.MustCompile(`(?i)^[^/]*(ingress|nginx|haproxy|traefik|konghq|projectcontour|apisix|getambassador|higress|pomerium|zalando|citrix|f5\.com)[^/]*/`)

// IngressOf returns the name of the Ingress that a Service takes its routes from, if any.
func IngressOf(s *corev1.Service) string {
	return strings.TrimSpace(s.Annotations[ownPrefix+ingressName])
}

// BackendsOf returns the names of the Services that an Ingress sends to.
func BackendsOf(ingress networkingv1.Ingress) []string {
	return lo.Uniq(lo.FilterMap(pathsOf(ingress), func(p hostPath, _ int) (string, bool) {
		return lo.FromPtr(p.Backend.Service).Name, p.Backend.Service != nil
	}))
}

// RoutedPorts returns those of a Service's ports that an Ingress sends to.
func RoutedPorts(ingress networkingv1.Ingress, s corev1.Service) []corev1.ServicePort {
	return lo.Uniq(lo.FlatMap(pathsOf(ingress), func(p hostPath, _ int) []corev1.ServicePort { return portsFor(lo.FromPtr(p.Backend.Service), s) }))
}

func portsFor(backend networkingv1.IngressServiceBackend, s corev1.Service) []corev1.ServicePort {
	return lo.Filter(s.Spec.Ports, func(p corev1.ServicePort, _ int) bool {
		return s.Name == backend.Name && cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && (p.Port == backend.Port.Number || (p.Name != "" && p.Name == backend.Port.Name))
	})
}

type hostPath struct {
	host, field string
	networkingv1.HTTPIngressPath
}

// pathsOf has the default backend as the least specific of them.
func pathsOf(ingress networkingv1.Ingress) (paths []hostPath) {
	for i, rule := range ingress.Spec.Rules {
		for j, path := range lo.FromPtr(rule.HTTP).Paths {
			paths = append(paths, hostPath{rule.Host, fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j), path})
		}
	}
	matchesAll := func(p hostPath) bool {
		return p.host == "" && cmp.Or(p.Path, "/") == "/" && lo.FromPtr(p.PathType) != networkingv1.PathTypeExact
	}
	if backend := ingress.Spec.DefaultBackend; backend != nil && !slices.ContainsFunc(paths, matchesAll) {
		paths = append(paths, hostPath{"", "spec.defaultBackend", networkingv1.HTTPIngressPath{Backend: *backend}})
	}
	return paths
}

// readHTTP makes every TCP port read HTTP if anything asks for that, as cloud-provider-openstack does.
func (c *converter) readHTTP(endpoints []netip.Addr) {
	h, secure := &c.out.HTTP, ""
	forwards, said := c.flag(prefix + forwardedFor)
	h.Redirect, _ = c.flag(ownPrefix + httpRedirect)
	if name := IngressOf(&c.Service.Value); name != "" && c.readIngress(name, endpoints) {
		secure = "443"
	}
	ref, at := c.annotation(prefix + tlsReference)
	if err := service.CheckReference(ref); ref != "" && err != nil {
		c.errorf(at, "Invalid annotation", "%s.", err)
	} else if ref != "" {
		h.Certificates, secure = []service.Certificate{{Ref: ref}}, cmp.Or(secure, "*")
	}
	listed, at := c.annotation(ownPrefix + tlsPorts)
	if secure = cmp.Or(listed, secure); secure == "" && !forwards && IngressOf(&c.Service.Value) == "" {
		return
	}
	h.HidesClients = said && !forwards
	left := lo.Compact(lo.Map(strings.Split(secure, ","), func(port string, _ int) string { return strings.TrimSpace(port) }))
	for i, port := range c.out.Ports {
		names := []string{port.Name, strconv.Itoa(port.Number), "*"}
		if port.Protocol == service.TCP {
			c.out.Ports[i].Reads = lo.Ternary(lo.Some(left, names), cloud.TerminatedHTTPS, cloud.HTTP)
			left = lo.Without(left, names[:2]...)
		}
	}
	if left = lo.Without(left, "*"); len(left) > 0 {
		c.errorf(at, "No such port", "TLS is to end on port %.80s, and the Service has no such TCP port. List the names or numbers of those that it is for.", left[0])
	}
}

// readIngress reports whether it asks for TLS.
func (c *converter) readIngress(name string, endpoints []netip.Addr) bool {
	found, _ := partition(c.Ingresses, func(i networkingv1.Ingress) bool { return i.Name == name && c.beside(i.ObjectMeta) })
	if rejectDuplicates(c.report, found, func(networkingv1.Ingress) string { return name }); len(found) == 0 {
		c.errorf(c.field("annotation %s", ownPrefix+ingressName), "No such Ingress", "the Service's namespace has none named %.253q. Add it, or remove the annotation.", name)
		return false
	}
	ingress, paths := found[0], pathsOf(found[0].Value)
	if len(paths) > service.MaxRoutes {
		c.errorf(ingress.Origin, "Too many routes", "it has %d paths, and the limit is %d. Split it.", len(paths), service.MaxRoutes)
		return false
	}
	for key := range ingress.Value.Annotations {
		// Such a one may be all that keeps strangers out.
		if otherControllers.MatchString(key) {
			c.errorf(ingress.Origin.at("annotation %.253s", key), "Unsupported annotation", "it is another controller's, and the load balancer would not do what it says. Remove it.")
		}
	}
	for _, p := range paths {
		at := ingress.Origin.at("%s", p.field)
		route := service.Route{Host: p.host, Path: cmp.Or(p.Path, "/"), PathType: lo.Ternary(lo.FromPtr(p.PathType) == networkingv1.PathTypeExact, service.Exact, service.Prefix)}
		if err := cmp.Or(service.CheckHost(cmp.Or(route.Host, "any")), service.CheckRoutePath(route.Path)); err != nil {
			c.errorf(at, "Invalid route", "%s.", err)
		}
		route.Backend = c.backend(at, p.Backend, endpoints)
		c.out.HTTP.Routes = append(c.out.HTTP.Routes, route)
	}
	for _, tls := range ingress.Value.Spec.TLS {
		c.out.HTTP.Hosts = append(c.out.HTTP.Hosts, tls.Hosts...)
	}
	return len(ingress.Value.Spec.TLS) > 0
}

// backend finds the targets of one port of another Service, as it would for the Service itself.
func (c *converter) backend(at Origin, given networkingv1.IngressBackend, endpoints []netip.Addr) (port service.Port) {
	want := lo.FromPtr(given.Service)
	found, _ := partition(append([]Object[corev1.Service]{c.Service}, c.Backends...), func(s corev1.Service) bool { return s.Name == want.Name && c.beside(s.ObjectMeta) })
	if len(found) == 0 {
		c.errorf(at, "No such backend", "the namespace has no Service named %.253q. Add it, or remove the path.", want.Name)
		return port
	}
	other := converter{report: c.report, Objects: c.Objects, meta: found[0].Value.ObjectMeta, spec: found[0].Value.Spec}
	other.Service = found[0]
	if other.spec.Ports = portsFor(want, found[0].Value); len(other.spec.Ports) == 0 {
		c.errorf(at, "No such backend", "Service %.253s has no such TCP port. Write the name or number of one.", want.Name)
		return port
	}
	if c.override && other.spec.Ports[0].NodePort == 0 && c.hasNodePorts() {
		c.errorf(at, "Missing node port", "the traffic goes to nodes, and Service %.253s has no node port for it. Give it the type NodePort, and a nodePort.", want.Name)
		return port
	}
	if other.readPorts(); c.override {
		other.useAddresses(endpoints)
	} else {
		other.readEndpoints()
	}
	c.out.DualStack = c.out.DualStack || other.out.DualStack
	port = other.out.Ports[0]
	port.Name = fmt.Sprintf("%s:%d", want.Name, port.Number)
	return port
}
