package spec

import (
	"net/netip"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The labels of a dual-stack cluster.
const (
	IPv6Enabled      = "ipv6_enabled"
	IPv6Mode         = "ipv6_address_mode"
	IPv6SubnetRange  = "fixed_subnet_ipv6_cidr"
	IPv6SubnetPool   = "fixed_subnet_ipv6_pool"
	IPv6Subnet       = "fixed_subnet_ipv6"
	IPv6PodRange     = "pod_ipv6_cidr"
	IPv6ServiceRange = "service_cluster_ipv6_range"
)

// IPv6NodeBits is the prefix length of a node's or a namespace's share of the pods' range.
const IPv6NodeBits = 64

// AnywhereIPv6 is Anywhere's counterpart. No default has it.
const AnywhereIPv6 = "::/0"

var ipv6Labels = label.Table{
	{
		Name: IPv6Enabled, Type: label.Bool, Effect: label.NewCluster,
		Help: "Give nodes, pods, Services and the API [IPv6 addresses](dual-stack.md) beside their IPv4 ones.",
	},
	{
		Name: IPv6SubnetRange, Type: label.IPv6CIDR, Default: "fd00:10::/64", Check: label.PrefixBetween(64, 64), Effect: label.NewCluster,
		Help: "Range of the IPv6 subnet that the cluster makes for its nodes.",
	},
	{
		Name: IPv6SubnetPool, Type: label.String, Effect: label.NewCluster,
		Help: "Name or ID of a subnet pool to take that range from.",
	},
	{
		Name: IPv6Mode, Type: label.String, Default: "dhcpv6-stateful", Check: label.OneOf("dhcpv6-stateful", "dhcpv6-stateless", "slaac"), Effect: label.NewCluster,
		Help: "How that subnet hands out addresses. Only with the default does a rebuilt load balancer keep its IPv6 address.",
	},
	{
		Name: IPv6Subnet, Type: label.String, Effect: label.NewCluster,
		Help: "Name or ID of the IPv6 subnet on an existing network. By default it is the only one.",
	},
	{
		Name: IPv6PodRange, Type: label.IPv6CIDR, Default: "fd00:100::/48", Check: label.PrefixBetween(48, 60), Effect: label.NewCluster,
		Help: "Range from which pods get their IPv6 addresses: a /64 for each node, or under `neutron` for each namespace.",
	},
	{
		Name: IPv6ServiceRange, Type: label.IPv6CIDR, Default: "fd00:254::/112", Check: label.PrefixBetween(108, 120), Effect: label.NewCluster,
		Help: "Range from which Services get their IPv6 addresses.",
	},
}

// DualStack reports whether the cluster has IPv6.
func (s Settings) DualStack() bool { return s.Labels.Bool(IPv6Enabled) }

// IPv6Pods is invalid unless it has.
func (s Settings) IPv6Pods() netip.Prefix { return s.Labels.CIDR(IPv6PodRange) }

// IPv6ClusterIPs is the counterpart of ClusterIPs.
func (s Settings) IPv6ClusterIPs() netip.Prefix { return s.clusterIPsIn(IPv6ServiceRange) }

// BothFamilies writes the valid ones as Kubernetes' programs take them.
func BothFamilies[T interface {
	IsValid() bool
	String() string
}](ipv4, ipv6 T) string {
	if ipv6.IsValid() {
		return ipv4.String() + "," + ipv6.String()
	}
	return ipv4.String()
}

func (s Settings) idleIPv6Labels(idle map[string]string) {
	const existing = "the cluster is on a subnet that exists already"
	switch {
	case !s.DualStack():
		for _, l := range ipv6Labels {
			idle[l.Name] = IPv6Enabled + " is not set"
		}
	case s.ExistingNetwork():
		idle[IPv6SubnetRange], idle[IPv6SubnetPool], idle[IPv6Mode] = existing, existing, existing
	default:
		if idle[IPv6Subnet] = "the cluster makes its own network"; s.Labels[IPv6SubnetPool] != "" {
			idle[IPv6SubnetRange] = "the range comes from " + IPv6SubnetPool
		}
	}
}

// CheckIPv6Subnet returns the problems of an IPv6 range that nodes are on.
func (c Cluster) CheckIPv6Subnet(s Settings, cidr netip.Prefix) Problems {
	return c.checkOverlaps(s.IPv6Ranges(cidr))
}

// IPv6Ranges is the counterpart of Ranges, with the nodes on that one.
func (s Settings) IPv6Ranges(cidr netip.Prefix) []Range {
	return []Range{
		{Of: "nodes' IPv6 subnet", CIDR: cidr, Label: IPv6SubnetRange},
		{Of: "IPv6 pod range", CIDR: s.IPv6Pods(), Label: IPv6PodRange},
		{Of: "IPv6 service range", CIDR: s.Labels.CIDR(IPv6ServiceRange), Label: IPv6ServiceRange},
	}
}

// CheckIPv6 returns the problems of a cluster's address families.
func (c Cluster) CheckIPv6(s Settings) (problems Problems) {
	if !s.DualStack() {
		for _, l := range Labels {
			if l.Type == label.CIDRs && slices.ContainsFunc(s.Labels.CIDRs(l.Name), func(cidr string) bool { return strings.Contains(cidr, ":") }) {
				problems.Errorf(c.LabelPath(l.Name), "IPv6 range without IPv6", "%s has an IPv6 range, and the cluster has only IPv4. Remove the range, or set %s for a new cluster.", l.Name, IPv6Enabled)
			}
		}
		return problems
	}
	problems = c.CheckIPv6Subnet(s, s.Labels.CIDR(IPv6SubnetRange))
	needs := s.DriverNeeds()
	if !needs.CarriesIPv6 {
		problems.Errorf(c.LabelPath(IPv6Enabled), "No IPv6 with this network driver", "The driver %s carries only IPv4 as it is set up. Remove %s, or choose flannel from v0.27.4 on with vxlan or host-gw, calico or neutron.", s.Driver, IPv6Enabled)
	}
	if shares := 1 << (IPv6NodeBits - s.IPv6Pods().Bits()); s.IPv6Pods().IsValid() && needs.Pods.NodeBits > 0 && s.MostNodes() > shares {
		problems.Errorf(c.LabelPath(IPv6PodRange), "Pod range too small", "%s has a /64 for %d nodes, and the cluster has %d. Widen it.", s.IPv6Pods(), shares, s.MostNodes())
	}
	return problems
}
