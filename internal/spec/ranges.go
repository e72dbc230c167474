package spec

import (
	"net/netip"
	"slices"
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

func (s Settings) subnetRoom(cidr netip.Prefix) int64 {
	return int64(1)<<(32-cidr.Bits()) - int64(subnetOverhead+addressesPerBalancer*len(s.Balancers()))
}

// SpareNodes counts the further nodes that the subnet and the pod range have room for.
func (s Settings) SpareNodes(subnet netip.Prefix) int {
	pods := s.DriverNeeds().Pods
	if pods.NodeBits == 0 {
		return int(s.subnetRoom(subnet)) - s.NodeCount()
	}
	return int(min(s.subnetRoom(subnet), 1<<max(pods.NodeBits-pods.CIDR.Bits(), 0))) - s.NodeCount()
}

func (s Settings) checkSubnetSize(cidr netip.Prefix, at Path) Problems {
	var problems Problems
	if n, room := s.NodeCount(), s.subnetRoom(cidr); int64(n) > room {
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
	case s.NodeCount() > 1<<bits:
		problems.Errorf(at, "Pod range too small",
			"The pod range %s holds %d node ranges of /%d, and the cluster has %d nodes. Widen %s, or raise %s.",
			pods.CIDR, 1<<bits, pods.NodeBits, s.NodeCount(), pods.CIDRLabel, pods.NodeBitsLabel)
	}
	return problems
}
