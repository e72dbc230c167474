// Package policy compiles NetworkPolicies into security groups and the allow-lists of load balancers. It does no I/O.
package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Every address of each family.
var (
	Anywhere     = netip.MustParsePrefix("0.0.0.0/0")
	AnywhereIPv6 = netip.MustParsePrefix("::/0")
)

// Pod is what policies see of one.
type Pod struct {
	Namespace, Node         string
	Labels, NamespaceLabels labels.Set
	Ports                   []corev1.ContainerPort
	// Address is invalid until it has a port.
	Address netip.Addr
	// IPv6 is its second, in a dual-stack cluster.
	IPv6 netip.Addr
}

func (p Pod) addresses() []netip.Addr { return lo.Compact([]netip.Addr{p.Address, p.IPv6}) }

// Set is all of a cluster's policies.
type Set []policy

type policy struct {
	source *networkingv1.NetworkPolicy
	pods   labels.Selector
	// Each is nil unless the policy isolates its pods in that direction.
	ingress, egress []allowance
}

// allowance is one peer with one port: a rule has one for each pair of its own.
type allowance struct {
	peer
	port
}

// peer has selectors, addresses, or for "anywhere" both.
type peer struct {
	namespaces, pods labels.Selector
	block            *netipx.IPSet
}

// port is all ports if it has no protocol, and all of that protocol if it has nothing else.
type port struct {
	protocol    corev1.Protocol
	first, last int
	name        string
}

// Read takes policies that an API server has accepted.
func Read(policies []networkingv1.NetworkPolicy) (set Set) {
	for i := range policies {
		source := &policies[i]
		p := policy{source: source, pods: selector(&source.Spec.PodSelector)}
		if slices.Contains(source.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			p.ingress = []allowance{}
			for _, rule := range source.Spec.Ingress {
				p.ingress = append(p.ingress, allowances(source.Namespace, rule.From, rule.Ports)...)
			}
		}
		if slices.Contains(source.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			p.egress = []allowance{}
			for _, rule := range source.Spec.Egress {
				p.egress = append(p.egress, allowances(source.Namespace, rule.To, rule.Ports)...)
			}
		}
		set = append(set, p)
	}
	return set
}

func selector(given *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(given, &metav1.LabelSelector{}))
	if err != nil {
		return labels.Nothing() // old API servers took values that no label can have
	}
	return parsed
}

func allowances(namespace string, givenPeers []networkingv1.NetworkPolicyPeer, givenPorts []networkingv1.NetworkPolicyPort) (all []allowance) {
	peers, ports := []peer{{labels.Everything(), labels.Everything(), setOf(Anywhere, AnywhereIPv6)}}, []port{{}}
	if len(givenPeers) > 0 {
		peers = nil
	}
	if len(givenPorts) > 0 {
		ports = nil
	}
	for _, given := range givenPeers {
		peers = append(peers, readPeer(namespace, given))
	}
	for _, given := range givenPorts {
		ports = append(ports, readPort(given))
	}
	for _, who := range peers {
		for _, what := range ports {
			all = append(all, allowance{who, what})
		}
	}
	return all
}

func readPeer(namespace string, given networkingv1.NetworkPolicyPeer) peer {
	if given.IPBlock != nil {
		return peer{block: readBlock(given.IPBlock)}
	}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
	return peer{namespaces: selector(cmp.Or(given.NamespaceSelector, own)), pods: selector(given.PodSelector)}
}

// readBlock admits nobody by a block that it cannot read whole.
func readBlock(given *networkingv1.IPBlock) *netipx.IPSet {
	var block netipx.IPSetBuilder
	for i, text := range append([]string{given.CIDR}, given.Except...) {
		switch prefix, err := netip.ParsePrefix(text); {
		case err != nil || prefix.Addr().Is4In6():
			return setOf()
		case i == 0:
			block.AddPrefix(prefix.Masked())
		default:
			block.RemovePrefix(prefix.Masked())
		}
	}
	return built(&block)
}

func readPort(given networkingv1.NetworkPolicyPort) port {
	p := port{protocol: *cmp.Or(given.Protocol, new(corev1.ProtocolTCP))}
	switch {
	case given.Port == nil:
	case given.Port.Type == intstr.String:
		p.name = given.Port.StrVal
	default:
		p.first, p.last = int(given.Port.IntVal), int(*cmp.Or(given.EndPort, &given.Port.IntVal))
	}
	return p
}

func (p policy) selects(pod Pod) bool {
	return pod.Namespace == p.source.Namespace && p.pods.Matches(pod.Labels)
}

func (p peer) selects(pod Pod) bool {
	return p.pods != nil && p.pods.Matches(pod.Labels) && p.namespaces.Matches(pod.NamespaceLabels)
}

// on returns the port by its number on a pod. A name that the pod does not have is no port.
func (p port) on(pod Pod) (numbered port, found bool) {
	if p.name == "" {
		return p, true
	}
	for _, own := range pod.Ports {
		if own.Name == p.name && cmp.Or(own.Protocol, corev1.ProtocolTCP) == p.protocol {
			return port{protocol: p.protocol, first: int(own.ContainerPort), last: int(own.ContainerPort)}, true
		}
	}
	return port{}, false
}

func (p port) covers(pod Pod, protocol corev1.Protocol, number uint16) bool {
	p, found := p.on(pod)
	return found && (p.protocol == "" || p.protocol == protocol) && (p.first == 0 || (p.first <= int(number) && int(number) <= p.last))
}

// meaning says what a named port is on a pod that has it.
func (p port) meaning(numbered port) string {
	return fmt.Sprintf("%s=%d/%s", p.name, numbered.first, strings.ToLower(string(p.protocol)))
}

func setOf(prefixes ...netip.Prefix) *netipx.IPSet {
	var set netipx.IPSetBuilder
	for _, prefix := range prefixes {
		set.AddPrefix(prefix)
	}
	return built(&set)
}

func built(builder *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := builder.IPSet() // it has left out only what is invalid
	return set
}
