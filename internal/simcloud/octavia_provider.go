package simcloud

import (
	"net/http"
	"net/netip"
	"slices"
)

const (
	providerAmphora = "amphora"
	providerOVN     = "ovn"
)

// provider is the name of an Octavia driver. The limits of "ovn" and their
// wording are those of ovn_octavia_provider/driver.py.
type provider string

// listProviders does not say which provider is the default. Nothing in Octavia's API does.
func (c *Cloud) listProviders(*request) (any, error) {
	return object{"providers": mapped(slices.Sorted(slices.Values(c.cfg.OctaviaProviders)), func(name string) object {
		return object{"name": name, "description": "The " + name + " driver."}
	})}, nil
}

// ovnRefuses returns Octavia's 501 if p is "ovn" and the option is one that it lacks.
func (p provider) ovnRefuses(lacks bool, what string) error {
	if p != providerOVN || !lacks {
		return nil
	}
	return refuse(http.StatusNotImplemented, "Provider '%s' does not support a requested option: OVN provider does not support %s", p, what)
}

func (p provider) checkProtocol(protocol string) error {
	return p.ovnRefuses(!slices.Contains([]string{"TCP", "UDP", "SCTP"}, protocol), protocol+" protocol")
}

func (p provider) checkAllowedCIDRs(count int) error {
	return p.ovnRefuses(count > 0, "allowed_cidrs option")
}

func (p provider) checkAlgorithm(algorithm string) error {
	if p == providerAmphora && algorithm == "SOURCE_IP_PORT" {
		return refuse(http.StatusNotImplemented,
			"Provider '%s' does not support a requested option: Amphora provider does not support %s algorithm.", p, algorithm)
	}
	return p.ovnRefuses(algorithm != "SOURCE_IP_PORT", algorithm+" algorithm")
}

func (p provider) checkPersistence(kind string) error {
	return p.ovnRefuses(kind != "SOURCE_IP", kind+" session persistence. Only SOURCE_IP type is supported.")
}

func (p provider) checkMonitor(kind string) error {
	return p.ovnRefuses(kind != "TCP" && kind != "UDP-CONNECT", kind+" health monitor type. Supported types: UDP-CONNECT, TCP")
}

func (p provider) checkFamilies(lb *balancer, member netip.Addr) error {
	return p.ovnRefuses(lb.VIPAddress.Is4() != member.Is4() && len(lb.MoreVIPs) == 0, "mixing IPv4/IPv6 configuration within the same Load Balancer.")
}

func (p provider) checkMemberMonitoring(separate bool) error {
	return p.ovnRefuses(separate, "monitor options")
}
