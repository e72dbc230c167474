package manifest

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

func (r *report) address(at Origin, text string) (netip.Addr, bool) {
	a, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil {
		r.errorf(at, "Invalid address", "%.80q is not an IP address. Write one such as 10.0.0.5, with no port, mask or leading zeros.", text)
		return a, false
	}
	return a.Unmap(), r.routable(at, a)
}

func (r *report) optionalAddress(at Origin, text string) (netip.Addr, bool) {
	if text == "" {
		return netip.Addr{}, false
	}
	return r.address(at, text)
}

func (r *report) routable(at Origin, a netip.Addr) bool {
	if a.Zone() == "" && a.Unmap().IsGlobalUnicast() {
		return true
	}
	r.errorf(at, "Invalid address",
		"a load balancer cannot use %.80s, nor any loopback, unspecified, link-local, multicast, broadcast or zoned address. Write one that other hosts can reach.", a)
	return false
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// readExposure decides whether there is a floating IP, and which.
func (c *converter) readExposure() {
	internal, _ := c.flag(service.InternalAnnotation)
	c.out.External = c.spec.Type == corev1.ServiceTypeLoadBalancer && !internal
	useFloatingIP := func(at Origin, text string) {
		switch a, ok := c.optionalAddress(at, text); {
		case !ok:
		case internal:
			c.errorf(at, "Internal Service with an external IP", "%s would be a floating IP, which the annotation %s forbids. Remove one of the two.", a, service.InternalAnnotation)
		case a.Is6():
			c.errorf(at, "Invalid floating IP",
				"floating IPs are IPv4, and %s is not. To make it the load balancer's own address, write it as loadBalancerIP and set the annotation %s to \"true\".", a, service.InternalAnnotation)
		case c.out.FloatingIP.IsValid() && c.out.FloatingIP != a:
			c.errorf(at, "Several external IPs", "a load balancer has one floating IP, but loadBalancerIP and externalIPs name both %s and %s. Keep one.", c.out.FloatingIP, a)
		default:
			c.out.External, c.out.FloatingIP = true, a
		}
	}
	if at := c.field("spec.loadBalancerIP"); internal {
		c.out.VIP, _ = c.optionalAddress(at, c.spec.LoadBalancerIP)
	} else {
		useFloatingIP(at, c.spec.LoadBalancerIP)
	}
	for i, text := range c.spec.ExternalIPs {
		useFloatingIP(c.field("spec.externalIPs[%d]", i), text)
	}
}

func (c *converter) readSourceRanges() {
	add := func(at Origin, text string) {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil || prefix.Addr().Is4In6() {
			c.errorf(at, "Invalid source range", "%.80q is not a CIDR. Write one such as 192.0.2.0/24, or 192.0.2.7/32 for one address.", text)
			return
		}
		c.out.SourceRanges = append(c.out.SourceRanges, prefix.Masked())
	}
	for i, text := range c.spec.LoadBalancerSourceRanges {
		add(c.field("spec.loadBalancerSourceRanges[%d]", i), text)
	}
	if list, at := c.annotation(corev1.AnnotationLoadBalancerSourceRangesKey); list != "" && len(c.spec.LoadBalancerSourceRanges) == 0 {
		for text := range strings.SplitSeq(list, ",") {
			add(at, text)
		}
	}
	if _, listed := c.meta.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]; c.out.SourceRanges == nil && (listed || c.spec.LoadBalancerSourceRanges != nil) {
		c.out.SourceRanges = []netip.Prefix{}
	}
	slices.SortFunc(c.out.SourceRanges, netip.Prefix.Compare)
	c.out.SourceRanges = slices.Compact(c.out.SourceRanges)
}
