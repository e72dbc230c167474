package manifest

import (
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// prefix begins the annotations of cloud-provider-openstack, whose names, units and values these are.
const prefix = "loadbalancer.openstack.org/"

// annotation returns a value, which is empty if unset, and how messages name it.
func (c *converter) annotation(key string) (string, Origin) {
	return strings.TrimSpace(c.meta.Annotations[key]), c.field("annotation %.253s", key)
}

func (c *converter) flag(key string) (value, set bool) {
	text := c.choice(key, "true", "false")
	return text == "true", text != ""
}

// choice returns the one of choices that the annotation is, whatever its case.
func (c *converter) choice(key string, choices ...string) string {
	text, at := c.annotation(key)
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	if text != "" {
		c.errorf(at, "Invalid annotation", "%.80q is not one of its values. Choose from: %s.", text, strings.Join(choices, ", "))
	}
	return ""
}

// count returns a positive number of units, or 0 if unset.
func (c *converter) count(key, units string, most int) int {
	text, at := c.annotation(key)
	if text == "" {
		return 0
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		c.errorf(at, "Invalid annotation", "%.80q is not a number of %s from 1 to %d. Write one, in digits only.", text, units, most)
		return 0
	}
	return n
}

func (c *converter) milliseconds(key string) time.Duration {
	return time.Duration(c.count(key, "milliseconds", math.MaxInt32)) * time.Millisecond
}

func (c *converter) readAnnotations() {
	for _, key := range slices.Sorted(maps.Keys(c.meta.Annotations)) {
		value, at := c.annotation(key)
		if nearest := meantBy(key); nearest != "" {
			c.errorf(at, "Misspelt annotation", "it has no meaning, and %s would be left at its default. Write that.", nearest)
		} else if value != "" && strings.HasPrefix(key, prefix) {
			c.readAnnotation(at, key, value)
		}
	}
}

// knownAnnotations has the names of those that are read or rejected, by their domains.
var knownAnnotations = map[string][]string{
	"service.beta.kubernetes.io/": {"openstack-internal-load-balancer", "load-balancer-source-ranges"},
	prefix: {
		"floating-network-id", "subnet-id", "flavor-id", "availability-zone", "lb-method", "proxy-protocol", "connection-limit",
		"timeout-client-data", "timeout-member-data", "timeout-member-connect",
		enableMonitor, monitorDelay, monitorTimeout, monitorRetries, monitorRetriesDown, "load-balancer-id", "load-balancer-address",
		"default-tls-container-ref", "x-forwarded-for", "keep-floatingip", "floating-subnet", "floating-subnet-id", "floating-subnet-tags",
		"port-id", "member-subnet-id", "network-id", "class", "node-selector",
	},
}

// meantBy returns the known annotation that a key is a misspelling of, if it is.
func meantBy(key string) (meant string) {
	domain, name := path.Split(key)
	if slices.Contains(knownAnnotations[domain], name) {
		return ""
	}
	for known, names := range knownAnnotations {
		// One of ours under the other domain, or under none, was meant too. Another project's own was not.
		_, ours := label.Nearest(domain, slices.Collect(maps.Keys(knownAnnotations)))
		if nearest, near := label.Nearest(name, names); near && (ours || (domain == "" && known != prefix)) {
			meant = known + nearest
		}
	}
	return meant
}

func (c *converter) readAnnotation(at Origin, key, value string) {
	unsupported := func(why string) { c.errorf(at, "Unsupported annotation", "%s", why) }
	newFloatingIP := c.out.External && !c.out.FloatingIP.IsValid()

	switch strings.TrimPrefix(key, prefix) {
	case "floating-network-id":
		if c.out.External {
			c.out.ExternalNetwork = value
		} else {
			c.warnf(at, "Annotation ignored", "only a Service of type LoadBalancer that is not internal gets a floating IP. Make it one, or remove the annotation.")
		}
	case "subnet-id":
		c.out.Subnet = value
	case "flavor-id":
		c.out.Flavor = value
	case "availability-zone":
		c.out.Zone = value
	case "lb-method":
		c.out.Algorithm = c.choice(key, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
	case "proxy-protocol":
		c.out.ProxyProtocol = map[string]string{"true": "v1", "v1": "v1", "v2": "v2"}[c.choice(key, "true", "false", "v1", "v2")]
	case "connection-limit":
		// -1 is no limit, which is the default.
		if value != "-1" {
			c.out.ConnectionLimit = c.count(key, "connections", math.MaxInt32)
		}
	case "timeout-client-data":
		c.out.ClientIdle = c.milliseconds(key)
	case "timeout-member-data":
		c.out.MemberIdle = c.milliseconds(key)
	case "timeout-member-connect":
		c.out.MemberConnection = c.milliseconds(key)

	case enableMonitor, monitorDelay, monitorTimeout, monitorRetries, monitorRetriesDown:
		// Read with the probe.
	case "load-balancer-id":
		c.out.SharedWith = value
	case "load-balancer-address":
		// The controller writes this itself.

	case "default-tls-container-ref":
		unsupported("this load balancer does not terminate TLS. Terminate it at the endpoints, and remove the annotation.")
	case "x-forwarded-for":
		if on, _ := c.flag(key); on {
			unsupported("this load balancer does not read HTTP, so endpoints would get whatever header a client sends. Use the annotation " + prefix + "proxy-protocol instead.")
		}
	case "keep-floatingip":
		if on, _ := c.flag(key); on && newFloatingIP {
			unsupported("a floating IP made for the service is deleted with it. To keep one, allocate it yourself and give it as spec.loadBalancerIP.")
		}
	case "floating-subnet", "floating-subnet-id", "floating-subnet-tags":
		if newFloatingIP {
			unsupported("a new floating IP may come from any subnet of the external network. Allocate one in that subnet and give it as spec.loadBalancerIP.")
		}
	case "port-id":
		unsupported("the load balancer makes its own port, without that one's address and security groups. Remove the annotation, and use spec.clusterIP and spec.loadBalancerSourceRanges.")
	case "member-subnet-id":
		unsupported("endpoints are reached from the load balancer's own subnet. Put it in theirs or in one routed to it, and remove the annotation.")
	case "network-id":
		if subnet, _ := c.annotation(prefix + "subnet-id"); subnet == "" {
			unsupported("the load balancer is placed by subnet, not by network. Replace the annotation with " + prefix + "subnet-id or the subnet_id argument.")
		}
	case "class":
		unsupported("a class names networks in the controller's configuration, which is not read here. Replace it with the annotations subnet-id and floating-network-id.")
	case "node-selector":
		unsupported("nodes' labels are not known here, so every endpoint would get traffic. List the wanted nodes in the endpoints argument, and remove the annotation.")
	default:
		c.warnf(at, "Annotation ignored", "it has no meaning here. Fix its spelling, or remove it.")
	}
}
