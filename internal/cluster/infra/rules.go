package infra

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	sshPort  = 22
	lastPort = 65535
)

// rule admits traffic to a role's nodes, from a range or from a role's nodes.
type rule struct {
	protocol    string
	first, last int
	from        string
}

// ipv6Subnets stands for the range of the cluster's own, which a pool settles only as that is made.
const ipv6Subnets = "the IPv6 subnet"

// withIPv6 adds to a rule's source its counterparts, if it is one of the cluster's own.
func withIPv6(c *model.Cluster, from string) []string {
	s, all := c.Spec.Settings, []string{from}
	switch {
	case !s.DualStack():
		return all
	case slices.Contains(groupRoles, from):
		return append(all, from+model.InIPv6)
	case from == s.DriverNeeds().Pods.CIDR.String():
		return append(all, s.IPv6Pods().String())
	case from == s.Labels[spec.ServiceRange]:
		return append(all, s.Labels[spec.IPv6ServiceRange])
	case from != c.Spec.SubnetCIDR().String():
		return all
	case s.ExistingNetwork():
		return append(all, c.IPv6CIDRs()...)
	default:
		return append(all, ipv6Subnets)
	}
}

// rulesOf lists all that may reach the nodes of a role.
func rulesOf(c *model.Cluster, role string) []rule {
	if role == model.RoleFurther {
		return nil
	}
	s, subnets := c.Spec.Settings, c.SubnetCIDRs()
	traits, store := c.Spec.Traits(), c.Spec.Traits().Store
	var rules []rule
	// An allow-list says by itself which families it admits. The cluster's own sources count in both.
	allowList := func(protocol string, first, last int, sources ...string) {
		for _, from := range sources {
			rules = append(rules, rule{protocol, first, last, from})
		}
	}
	allow := func(protocol string, first, last int, own ...string) {
		for _, from := range own {
			allowList(protocol, first, last, withIPv6(c, from)...)
		}
	}
	fromNodes := func(ranges []engine.Ports) {
		for _, r := range ranges {
			allow(r.Protocol, r.First, r.Last, groupRoles...)
		}
	}

	// The ICMP that path MTU discovery needs belongs to its connection, and passes without a rule.
	allowList("icmp", 0, 0, s.Labels.CIDRs(spec.ICMPSources)...)
	allow("icmp", 0, 0, subnets...)
	allowList("tcp", sshPort, sshPort, s.Labels.CIDRs(spec.SSHSources)...)
	fromNodes(traits.Peers)

	if role == model.RoleMasters {
		// The whole subnet, because a load balancer's own ports are in neither group.
		allow("tcp", s.APIPort, s.APIPort, subnets...)
		if !s.LoadBalancer || c.OnOVN() {
			allowList("tcp", s.APIPort, s.APIPort, s.Labels.CIDRs(spec.APISources)...)
		}
		fromNodes(traits.Masters)
		if store.First != 0 {
			allow("tcp", store.First, store.Last, model.RoleMasters)
		}
		if s.Labels.Bool(spec.EtcdBalancer) {
			allowList("tcp", store.First, store.First, subnets[0])
		}
	} else {
		first, last := s.NodePorts()
		for _, protocol := range []string{"tcp", "udp"} {
			allowList(protocol, first, last, nodePortSources(c)...)
			allow(protocol, first, last, subnets...)
		}
	}

	for _, a := range s.Addons() {
		for _, port := range a.PeerPorts {
			allow("tcp", port, port, groupRoles...)
		}
		for _, port := range a.PublicPorts {
			if role == model.RoleWorkers {
				allowList("tcp", port, port, s.Labels.CIDRs(a.PublicCIDRsLabel)...)
				allow("tcp", port, port, subnets...)
			}
		}
	}

	needs := s.DriverNeeds()
	for _, port := range needs.Tunnel {
		allow(port.Protocol, port.Number, port.Number, groupRoles...)
	}
	var peers []string
	switch {
	case needs.Native != nil:
		peers = []string{needs.Pods.CIDR.String(), s.Labels[spec.ServiceRange]}
	case needs.Routed:
		peers = []string{needs.Pods.CIDR.String(), model.RoleMasters, model.RoleWorkers}
	}
	// Where a rule cannot tell a pod's address from its node's, the store's ports must be left out by number.
	hostPorts := func(sources ...string) {
		if role == model.RoleMasters && store.First != 0 {
			allow("tcp", 1, store.First-1, sources...)
			allow("tcp", store.Last+1, lastPort, sources...)
		} else {
			allow("tcp", 0, 0, sources...)
		}
		allow("udp", 0, 0, sources...)
	}
	if role == model.RoleMasters && store.First != 0 {
		hostPorts(peers...)
		allow("sctp", 0, 0, peers...)
		allow("icmp", 0, 0, slices.DeleteFunc(slices.Clone(peers), func(from string) bool { return slices.Contains(groupRoles, from) })...)
	} else {
		allow("", 0, 0, peers...)
	}
	if s.Labels.Bool(spec.HostPorts) && !needs.Routed {
		hostPorts(groupRoles...)
	}
	return rules
}

// nodePortSources is by default what the load balancers need. OVN's keep each client's address, so
// there that is anyone, provided that no way but a load balancer leads to the nodes.
// Otherwise they are not opened for that, nor closed while such a load balancer needs them.
func nodePortSources(c *model.Cluster) []string {
	if s := c.Spec.Settings; s.Labels[spec.NodePortSources] == "" && (onlyBehindOVN(c) || len(c.Observed.PassThrough) > 0) {
		return []string{spec.Anywhere}
	}
	return c.Spec.Settings.Labels.CIDRs(spec.NodePortSources)
}

func onlyBehindOVN(c *model.Cluster) bool {
	s := c.Spec.Settings
	// What only an add-on's installation has found out was in no plan.
	planned := len(s.Balancers()) > 0 || s.Labels[spec.OctaviaProvider] == cloud.OVN || c.Spec.OnlyOVN
	return planned && c.OnOVN() && !s.NodeFloatingIPs && !s.ExistingNetwork()
}

// nodePortsOpen reports whether a rule of the cluster's admits anyone to the NodePorts.
func nodePortsOpen(c *model.Cluster) bool {
	first, last := c.Spec.Settings.NodePorts()
	open := rule{"tcp", first, last, spec.Anywhere}.traffic(c)
	return slices.ContainsFunc(c.Observed.SecurityGroups.Get(model.RoleWorkers).Rules, func(r cloud.Rule) bool {
		return r.OwnerTag.Owner == c.State.Owner && r.Canonical() == open
	})
}

// egress stands for all outgoing traffic. Most clouds give a new group that rule,
// but an operator can leave it out.
var egress, ipv6Egress = rule{}, rule{from: model.InIPv6}

// on names the rule's ports on a role's nodes.
func (r rule) on(role string) string {
	numbers := ""
	if r.first != r.last {
		numbers = fmt.Sprintf(" %d-%d", r.first, r.last)
	} else if r.first != 0 {
		numbers = fmt.Sprintf(" %d", r.first)
	}
	return cmp.Or(r.protocol, "everything") + numbers + " on the " + role
}

// traffic returns a rule in Neutron's terms.
func (r rule) traffic(c *model.Cluster) cloud.Traffic {
	t := cloud.Traffic{Direction: "ingress", EtherType: "IPv4", Protocol: r.protocol, FirstPort: r.first, LastPort: r.last}
	role, ipv6 := strings.CutSuffix(r.from, model.InIPv6)
	if ipv6 || r.from == ipv6Subnets || strings.Contains(r.from, ":") {
		t.EtherType, t.Protocol = "IPv6", lo.Ternary(t.Protocol == "icmp", "ipv6-icmp", t.Protocol)
	}
	switch {
	case r == egress || r == ipv6Egress:
		t.Direction = "egress"
	case r.from == ipv6Subnets:
		t.RemoteRange = lo.FirstOr(c.IPv6CIDRs(), r.from)
	case slices.Contains(groupRoles, role):
		// A group yet to be made must not read as "from anywhere".
		t.RemoteGroup = cmp.Or(c.Observed.SecurityGroups.Get(role).ID, role)
	default:
		t.RemoteRange = r.from
	}
	return t.Canonical()
}
