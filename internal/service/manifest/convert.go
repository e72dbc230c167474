package manifest

import (
	"cmp"
	"net/netip"

	"github.com/samber/lo"
	networkingv1 "k8s.io/api/networking/v1"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// Endpoints is the kind that EndpointSlice succeeds.
type Endpoints = corev1.Endpoints //nolint:staticcheck // Deprecated, but clusters still print it and people still write it.

// Object is a Kubernetes object with the name that messages give it.
type Object[T any] struct {
	Origin Origin
	Value  T
}

// Objects is a Service with objects that may belong to it. Those that do not are passed over.
type Objects struct {
	Service   Object[corev1.Service]
	Endpoints []Object[Endpoints]
	Slices    []Object[discoveryv1.EndpointSlice]
	// Pods may also stand for the templates of workloads.
	Pods []Object[corev1.Pod]
	// These matter to a Service that names an Ingress.
	Ingresses []Object[networkingv1.Ingress]
	Backends  []Object[corev1.Service]
}

// converter builds out from one Service.
type converter struct {
	*report
	Objects
	meta     metav1.ObjectMeta
	spec     corev1.ServiceSpec
	override bool
	out      service.Service
}

func convert(r *report, objects Objects, endpoints []netip.Addr, override bool) service.Service {
	s := objects.Service.Value
	c := converter{report: r, Objects: objects, meta: s.ObjectMeta, spec: s.Spec, override: override}
	c.out.Name = s.Name
	if c.readType(); c.failed() {
		return service.Service{}
	}
	if c.readPorts(); c.failed() {
		return service.Service{}
	}
	if override {
		c.useAddresses(endpoints)
	} else {
		c.readEndpoints()
	}
	if !c.out.Headless {
		c.readExposure()
		c.readSourceRanges()
		c.readAffinity()
		c.readAnnotations()
		c.readProbe()
		c.readFamilies()
		c.readHTTP(endpoints)
	}
	if c.failed() {
		return service.Service{}
	}
	c.sortPorts()
	return c.out
}

func (c *converter) field(format string, args ...any) Origin {
	return c.Service.Origin.at(format, args...)
}

func namespace(meta metav1.ObjectMeta) string { return cmp.Or(meta.Namespace, metav1.NamespaceDefault) }

func (c *converter) beside(meta metav1.ObjectMeta) bool { return namespace(meta) == namespace(c.meta) }

func (c *converter) hasNodePorts() bool {
	return c.spec.Type == corev1.ServiceTypeNodePort || c.spec.Type == corev1.ServiceTypeLoadBalancer
}

func (c *converter) readType() {
	switch c.spec.Type {
	case "", corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer:
	case corev1.ServiceTypeExternalName:
		c.errorf(c.field("spec.type"), "Unsupported Service type",
			"an ExternalName Service is a DNS alias, with nothing to balance. Make a DNS record instead, or use type ClusterIP and give the addresses as endpoints.")
	default:
		c.errorf(c.field("spec.type"), "Invalid Service type", "%.80q is not a type. Write ClusterIP, NodePort or LoadBalancer.", c.spec.Type)
	}
	read := func(at Origin, text string) {
		if text == corev1.ClusterIPNone {
			c.out.Headless = true
		} else if a, ok := c.optionalAddress(at, text); ok {
			c.out.ClusterIPs = appendNew(c.out.ClusterIPs, a)
		}
	}
	// Their order is kept: it says which family comes first.
	read(c.field("spec.clusterIP"), c.spec.ClusterIP)
	for i, text := range c.spec.ClusterIPs {
		read(c.field("spec.clusterIPs[%d]", i), text)
		if i == 2 {
			c.errorf(c.field("spec.clusterIPs"), "Too many cluster IPs", "there are %d. Keep one of each address family.", len(c.spec.ClusterIPs))
			break
		}
	}
	if c.out.Headless && (c.hasNodePorts() || len(c.out.ClusterIPs)+len(c.spec.ExternalIPs) > 0 || c.spec.LoadBalancerIP != "") {
		c.errorf(c.field("spec.clusterIP"), "Headless Service with an address",
			"None means no load balancer, but type, clusterIPs, externalIPs or loadBalancerIP asks for one. Remove one or the other.")
	}
}

func (c *converter) readFamilies() {
	f := &c.out.Families
	for _, family := range c.spec.IPFamilies {
		f.List = append(f.List, string(family))
	}
	f.Policy = string(lo.FromPtr(c.spec.IPFamilyPolicy))
	if err := f.Check(); err != nil {
		c.errorf(c.field("spec.ipFamilies and spec.ipFamilyPolicy"), invalidValue, "%s.", err)
	}
}

func (c *converter) readAffinity() {
	switch c.spec.SessionAffinity {
	case "", corev1.ServiceAffinityNone:
	case corev1.ServiceAffinityClientIP:
		c.out.Affinity = true
		config := c.spec.SessionAffinityConfig
		if config == nil || config.ClientIP == nil {
			return
		}
		if timeout := config.ClientIP.TimeoutSeconds; timeout != nil && *timeout != corev1.DefaultClientIPServiceAffinitySeconds {
			c.warnf(c.field("spec.sessionAffinityConfig.clientIP.timeoutSeconds"), "Affinity timeout ignored",
				"Octavia decides how long a client keeps its endpoint, so %d has no effect. Remove the field.", *timeout)
		}
	default:
		c.errorf(c.field("spec.sessionAffinity"), "Invalid session affinity", "%.80q is not a kind of affinity. Write ClientIP or None.", c.spec.SessionAffinity)
	}
}
