package spec

import (
	"math"
	"net/netip"
	"slices"

	"github.com/samber/lo"
)

const (
	// Neutron keeps the first and last address, the gateway, and usually two for DHCP.
	subnetOverhead = 5
	// A load balancer takes its VIP, and one address for each of up to two amphorae.
	addressesPerBalancer = 3

	// A driver needs a few node ranges to choose from, and Kubernetes tracks at most 2^16.
	fewestNodeBits, mostNodeBits = 2, 16
)

// Range is one of the address ranges of a cluster, no two of which may overlap.
type Range struct {
	Of    string
	CIDR  netip.Prefix
	Label string
}

// Ranges returns the ranges that labels set.
func (s Settings) Ranges() []Range {
	pods := s.DriverNeeds().Pods
	return []Range{
		{Of: "node subnet", CIDR: s.Labels.CIDR(SubnetRange), Label: SubnetRange},
		{Of: "pod range", CIDR: pods.CIDR, Label: pods.CIDRLabel},
		{Of: "service range", CIDR: s.Labels.CIDR(ServiceRange), Label: ServiceRange},
	}
}

// CheckExistingSubnet returns the problems of the cluster on a subnet that exists already.
func (c Cluster) CheckExistingSubnet(s Settings, cidr netip.Prefix, at Path) Problems {
	problems := s.checkSubnetSize(cidr, at)
	ranges := s.Ranges()
	ranges[slices.IndexFunc(ranges, func(r Range) bool { return r.Label == SubnetRange })] = Range{Of: "existing subnet", CIDR: cidr}
	return append(problems, c.checkOverlaps(ranges)...)
}

func (c Cluster) checkOverlaps(ranges []Range) Problems {
	var problems Problems
	for i, b := range ranges {
		for _, a := range ranges[:i] {
			if !a.CIDR.Overlaps(b.CIDR) {
				continue
			}
			// Point at a range that the user wrote.
			blamed := b
			if _, at := c.lookUp(a.Label); at != nil {
				blamed = a
			}
			problems.Errorf(c.LabelPath(blamed.Label), "Address ranges overlap",
				"The %s %s overlaps the %s %s. Move one out of the other's way, for example with the label %s.", a.Of, a.CIDR, b.Of, b.CIDR, blamed.Label)
		}
	}
	return problems
}

// CheckGroupSubnet returns the problems of a subnet that n nodes are on, beside the cluster's.
func (c Cluster) CheckGroupSubnet(s Settings, cidr netip.Prefix, n int, at Path) Problems {
	ranges := append(slices.DeleteFunc(s.Ranges(), func(r Range) bool { return r.Label == SubnetRange }), Range{Of: "node group's subnet", CIDR: cidr})
	problems := c.checkOverlaps(ranges)
	if room := NodeRoom(cidr); n > room {
		problems.Errorf(at, "Subnet too small", "%s has room for %d nodes, and its groups have %d. Use a larger subnet, or fewer nodes.", cidr, max(room, 0), n)
	}
	return problems
}

// NodeRoom counts the addresses that Neutron leaves of a subnet.
func NodeRoom(cidr netip.Prefix) int {
	return int(min(int64(1)<<(32-cidr.Bits()), math.MaxInt32)) - subnetOverhead
}

func (s Settings) subnetRoom(cidr netip.Prefix) int {
	return NodeRoom(cidr) - addressesPerBalancer*len(s.Balancers())
}

// onSubnet counts the nodes of the groups that have no subnet of their own.
func (s Settings) onSubnet() int {
	return lo.SumBy(s.Groups, func(g Group) int { return lo.Ternary(g.Subnet == "", g.Most(), 0) })
}

// SpareAddresses counts the further nodes that the cluster's subnet has room for.
func (s Settings) SpareAddresses(subnet netip.Prefix) int { return s.subnetRoom(subnet) - s.onSubnet() }

// SparePodRanges counts those that the pod range has room for.
func (s Settings) SparePodRanges() int {
	pods := s.DriverNeeds().Pods
	if pods.NodeBits == 0 {
		return math.MaxInt32
	}
	return 1<<min(max(pods.NodeBits-pods.CIDR.Bits(), 0), mostNodeBits) - s.MostNodes()
}

func (s Settings) checkSubnetSize(cidr netip.Prefix, at Path) Problems {
	var problems Problems
	if n, room := s.onSubnet(), s.subnetRoom(cidr); n > room {
		problems.Errorf(at, "Subnet too small",
			"Beside the gateway, DHCP and load balancers, %s has room for %d nodes, and the cluster has %d. Use a larger subnet (the label %s sizes the cluster's own), or fewer nodes.",
			cidr, max(room, 0), n, SubnetRange)
	}
	return problems
}

func (c Cluster) checkPodRange(s Settings) Problems {
	var problems Problems
	pods := s.DriverNeeds().Pods
	at := c.LabelPath(pods.CIDRLabel, pods.NodeBitsLabel)
	switch bits := pods.NodeBits - pods.CIDR.Bits(); {
	case pods.NodeBits == 0:
	case bits < fewestNodeBits:
		problems.Errorf(at, "Pod range too small",
			"The pod range %s must hold at least four node ranges of /%d. Widen %s, or raise %s.", pods.CIDR, pods.NodeBits, pods.CIDRLabel, pods.NodeBitsLabel)
	case bits > mostNodeBits:
		problems.Errorf(at, "Pod range too finely divided",
			"Kubernetes cannot divide %s into node ranges of /%d. Narrow %s, or lower %s.", pods.CIDR, pods.NodeBits, pods.CIDRLabel, pods.NodeBitsLabel)
	case s.MostNodes() > 1<<bits:
		problems.Errorf(at, "Pod range too small",
			"The pod range %s holds %d node ranges of /%d, and the cluster has %d nodes. Widen %s, or raise %s.",
			pods.CIDR, 1<<bits, pods.NodeBits, s.MostNodes(), pods.CIDRLabel, pods.NodeBitsLabel)
	}
	return problems
}
