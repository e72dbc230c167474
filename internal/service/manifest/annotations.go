package manifest

import (
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// prefix begins the annotations of cloud-provider-openstack, whose names, units and values these are.
const prefix = "loadbalancer.openstack.org/"

// NodeSelector is the annotation that chooses the nodes to send to.
const NodeSelector = prefix + "node-selector"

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
	ownPrefix:                     {ingressName, tlsPorts, httpRedirect},
	prefix: {
		"floating-network-id", "subnet-id", "flavor-id", "availability-zone", "lb-method", "proxy-protocol", "connection-limit",
		"timeout-client-data", "timeout-member-data", "timeout-member-connect",
		enableMonitor, monitorDelay, monitorTimeout, monitorRetries, monitorRetriesDown, "load-balancer-id", "load-balancer-address",
		tlsReference, forwardedFor, "keep-floatingip", "floating-subnet", "floating-subnet-id", "floating-subnet-tags",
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
		if nearest, near := label.Nearest(name, names); near && (ours || (domain == "" && known != prefix && known != ownPrefix)) {
			meant = known + nearest
		}
	}
	return meant
}

func (c *converter) readAnnotation(at Origin, key, value string) {
	ofNewFloatingIP := lo.Ternary(c.out.External && !c.out.FloatingIP.IsValid(), value, "")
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

	case tlsReference, forwardedFor:
		// Read with the rest of HTTP.
	case "keep-floatingip":
		keeps, _ := c.flag(key)
		c.out.KeepsFloatingIP = keeps && c.out.External
	case "floating-subnet":
		c.out.FloatingSubnets.Name = ofNewFloatingIP
	case "floating-subnet-id":
		c.out.FloatingSubnets.ID = ofNewFloatingIP
	case "floating-subnet-tags":
		c.out.FloatingSubnets.Tags = ofNewFloatingIP
	case "port-id":
		c.out.VIPPort = c.id(at, value)
	case "member-subnet-id":
		c.out.MemberSubnet = c.id(at, value)
	case "network-id":
		if subnet, _ := c.annotation(prefix + "subnet-id"); subnet == "" {
			c.out.Network = c.id(at, value)
		}
	case "node-selector":
		if _, err := labels.Parse(value); err != nil {
			c.errorf(at, "Invalid annotation", "%.80q is no selector. Write labels as key=value or key, with commas between.", value)
		}
		c.out.NodeSelector = value
	case "class":
		c.errorf(at, "Unsupported annotation", "a class names networks in the controller's configuration, which is not read here. Replace it with the annotations subnet-id and floating-network-id.")
	default:
		c.warnf(at, "Annotation ignored", "it has no meaning here. Fix its spelling, or remove it.")
	}
}

func (c *converter) id(at Origin, value string) string {
	if uuid.Validate(value) != nil {
		c.errorf(at, "Invalid annotation", "%.80q is not an ID. Write the object's ID, not its name.", value)
	}
	return value
}
