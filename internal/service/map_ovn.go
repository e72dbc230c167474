package service

import (
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// adaptToOVN says in OVN's terms what it can do in another way.
func (m *mapper) adaptToOVN() {
	// A node without an endpoint does not answer on the node port either. Only for TCP is that a failed check.
	if p := m.Probe; p != nil && p.OfNode && !slices.ContainsFunc(m.Ports, func(p Port) bool { return p.Protocol != TCP }) {
		m.Probe = &Probe{Type: TCP, Interval: p.Interval, Timeout: p.Timeout, HealthyThreshold: p.HealthyThreshold, UnhealthyThreshold: p.UnhealthyThreshold}
	}
}

func (m *mapper) checkOVN() {
	set := m.tcpSettings()
	set["algorithm"] = !slices.Contains([]string{"", sourceIP, sourceIPPort}, m.Algorithm)
	set["connection_limit"], set["flavor"], set["availability_zone"] = m.ConnectionLimit != 0, m.Flavor != "", m.Zone != ""
	m.refuseEach(set, "Octavia's ovn provider only rewrites packets, and cannot honour this %s. Remove it or its annotation, or choose another loadbalancer_provider.")
	if m.VIPPort != "" {
		m.refuse("manifest", "Octavia's ovn provider would delete the port of the annotation port-id with the load balancer. Remove it, or choose another loadbalancer_provider.")
	}
	if m.Affinity && slices.ContainsFunc(m.Ports, func(p Port) bool { return p.Protocol == TCP }) {
		const detail = "Octavia's ovn provider accepts affinity for TCP and then keeps none: it needs a timeout, which Octavia takes only for UDP and SCTP. " +
			"Remove the affinity, or choose another loadbalancer_provider."
		if m.site.hasTCPAffinity {
			m.Warnf(spec.Path{"session_affinity"}, "The affinity has no effect", detail)
		} else {
			m.refuse("session_affinity", detail)
		}
	}
	if m.Algorithm == sourceIP && !m.site.hashesSource {
		m.Warnf(spec.Path{"algorithm"}, "OVN may refuse this algorithm",
			"Up to OpenStack 2026.1, Octavia's ovn provider answers 501 to SOURCE_IP. On such a cloud, remove algorithm, or choose another loadbalancer_provider.")
	}
}

// locate gives checked members their own subnets. OVN looks for a member's port only there, and sends nothing to one that it does not find.
func (m *mapper) locate(members []cloud.Member) {
	for i, member := range members {
		if m.site.holds(member.Address) {
			continue
		}
		if members[i].SubnetID = m.site.subnetOf[member.Address]; members[i].SubnetID != "" {
			continue
		}
		detail := fmt.Sprintf("Octavia's ovn provider can check only ports of Neutron, and endpoint %s is on no single subnet that a router joins to %s. "+
			"Remove the health check, or choose another loadbalancer_provider.", member.Address, m.site.CIDR)
		if !m.site.checked[member.Address] {
			m.refuse("health_check", "%s", detail)
			return
		}
		const summary = "An endpoint gets no traffic"
		if !slices.ContainsFunc(m.Problems, func(p spec.Problem) bool { return p.Summary == summary }) {
			m.Warnf(spec.Path{"health_check"}, summary, "%s", detail)
		}
	}
}
