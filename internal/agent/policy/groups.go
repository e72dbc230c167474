package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Key says what a security group is for. Its digest is in the group's ownership tag, so it is a stored format.
type Key string

// The groups of pods that no policy isolates.
const (
	OpenIngress Key = "open ingress"
	OpenEgress  Key = "open egress"
)

// Group is a security group.
type Group struct {
	Rules map[Rule]bool
	// Policy is the one that the rules are from, if any.
	Policy *networkingv1.NetworkPolicy
}

// Rule admits traffic from or to a range or the members of a group. Zero ports and protocol are all.
type Rule struct {
	Egress      bool
	Protocol    corev1.Protocol
	First, Last int
	Range       netip.Prefix
	Peer        Key
	IPv6        bool
}

// Ranges are a cluster's own in one address family.
type Ranges struct{ Pods, Nodes, Services netip.Prefix }

// All returns those that are set.
func (r Ranges) All() []netip.Prefix { return lo.Compact([]netip.Prefix{r.Pods, r.Nodes, r.Services}) }

// World is what the groups are made from, beside the policies.
type World struct {
	Pods   []Pod
	Routes []Route
	// Nodes has each node's addresses.
	Nodes map[string][]netip.Addr
	// PodRange has no addresses but pods'.
	PodRange netip.Prefix
	// Services is the range of the VIPs and of the load balancers' own ports.
	Services netip.Prefix
	// IPv6 is zero unless the cluster is dual-stack.
	IPv6 Ranges
	// Own has all ranges that pods and nodes are on.
	Own []netip.Prefix
}

// anyone is who may reach a pod unless an ipBlock names them. Only over IPv6 could strangers, as no address is translated.
func (w World) anyone() []netip.Prefix {
	return lo.Union(lo.Filter(w.Own, func(r netip.Prefix, _ int) bool { return r.Addr().Is6() }), w.IPv6.All(), []netip.Prefix{Anywhere})
}

// inFamilies gives each rule its family, and a rule about a group one in each that the cluster has.
func (w World) inFamilies(rules map[Rule]bool) map[Rule]bool {
	all := map[Rule]bool{}
	for rule := range rules {
		if !rule.Range.Addr().Is6() {
			all[rule] = true
		}
		if rule.IPv6 = true; w.IPv6.Pods.IsValid() && !rule.Range.Addr().Is4() {
			all[rule] = true
		}
	}
	return all
}

func admitting(egress bool, ranges ...netip.Prefix) Group {
	return Group{Rules: lo.SliceToMap(lo.Compact(ranges), func(r netip.Prefix) (Rule, bool) { return Rule{Egress: egress, Range: r}, true })}
}

// IdleGroups are those of a namespace's ports while no pod has them.
func (s Set) IdleGroups(namespace string) []Key {
	if slices.ContainsFunc(s, func(p policy) bool { return p.source.Namespace == namespace }) {
		return nil
	}
	return []Key{OpenEgress, OpenIngress}
}

// GroupsOf lists a pod's groups, in order.
func (s Set) GroupsOf(pod Pod) (keys []Key) {
	ingress, egress := OpenIngress, []Key{OpenEgress}
	for _, p := range s {
		if p.selects(pod) {
			if p.ingress != nil {
				ingress = nodeKey(pod.Node)
			}
			if p.egress != nil {
				egress = nil
			}
			if p.hasRules() {
				keys = append(keys, p.key(pod))
			}
		}
		for _, a := range p.ingress {
			if a.block == nil && a.selects(pod) {
				keys = append(keys, a.key(""))
			}
		}
		for _, a := range p.egress {
			if key, _, member := a.destination(pod); member {
				keys = append(keys, key)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, egress, []Key{ingress}))))
}

// Groups returns every group that a pod has or a rule names. One whose node has no address is left out.
func (s Set) Groups(w World) map[Key]Group {
	groups := map[Key]Group{
		OpenIngress: admitting(false, w.anyone()...),
		OpenEgress:  admitting(true, Anywhere, AnywhereIPv6),
	}
	byAddress := index(w.Pods)
	for _, p := range s {
		// The pod of no name stands for those to come, so that they need not wait for the group.
		members := []Pod{{}}
		for _, pod := range w.Pods {
			if !p.selects(pod) {
				continue
			}
			members = append(members, pod)
			if node := lo.Map(w.Nodes[pod.Node], func(a netip.Addr, _ int) netip.Prefix { return alone(a) }); p.ingress != nil && len(node) > 0 {
				groups[nodeKey(pod.Node)] = admitting(false, append(node, w.Services, w.IPv6.Services)...)
			}
		}
		for _, pod := range members {
			if _, made := groups[p.key(pod)]; p.hasRules() && !made {
				groups[p.key(pod)] = p.group(pod, w, byAddress, groups)
			}
		}
	}
	return lo.MapValues(groups, func(g Group, _ Key) Group { return Group{w.inFamilies(g.Rules), g.Policy} })
}

func (p policy) hasRules() bool { return len(p.ingress)+len(p.egress) > 0 }

// group returns the policy's group for pods like this one, and adds its peers' to the others.
func (p policy) group(pod Pod, w World, byAddress map[netip.Addr]Pod, others map[Key]Group) Group {
	g := Group{Rules: map[Rule]bool{}, Policy: p.source}
	toPeers := func(egress bool, key Key, what port) {
		others[key], g.Rules[what.rule(egress, netip.Prefix{}, key)] = Group{}, true
	}
	toBlock := func(egress bool, block *netipx.IPSet, what port) {
		for _, prefix := range block.Prefixes() {
			g.Rules[what.rule(egress, prefix, "")] = true
		}
	}
	for _, a := range p.ingress {
		switch numbered, found := a.on(pod); {
		case a.block == nil && found:
			toPeers(false, a.key(""), numbered)
		case a.block == nil:
			others[a.key("")] = Group{} // its members have it all the same
		case found && a.pods != nil:
			toBlock(false, setOf(w.anyone()...), numbered)
		case found:
			toBlock(false, a.block, numbered)
		}
	}
	for _, a := range p.egress {
		switch {
		case a.name != "":
			for _, other := range w.Pods {
				if key, numbered, member := a.destination(other); member {
					toPeers(true, key, numbered)
				}
			}
		case a.block == nil:
			toPeers(true, a.key(""), a.port)
		case a.pods != nil:
			toBlock(true, a.block, a.port)
		default:
			// A cluster IP counts as the addresses behind it.
			var outside netipx.IPSetBuilder
			outside.AddSet(a.block)
			outside.RemoveSet(setOf(w.Services, w.IPv6.Services))
			toBlock(true, built(&outside), a.port)
		}
	}
	if g.Rules[Rule{Egress: true, Range: Anywhere}] {
		return g
	}
	for _, route := range w.Routes {
		if p.mayUse(route, w, byAddress) {
			toBlock(true, setOf(alone(route.VIP.Addr())), port{protocol: route.Protocol, first: int(route.VIP.Port()), last: int(route.VIP.Port())})
		}
	}
	return g
}

// destination returns the group, if any, by which an egress allowance reaches a pod.
func (a allowance) destination(pod Pod) (key Key, numbered port, member bool) {
	numbered, found := a.on(pod)
	switch {
	case !found || !a.selects(pod):
		return "", port{}, false
	case a.name != "":
		return a.key(a.meaning(numbered)), numbered, true
	default:
		return a.key(""), numbered, a.block == nil
	}
}

func (p port) rule(egress bool, prefix netip.Prefix, peer Key) Rule {
	return Rule{Egress: egress, Protocol: p.protocol, First: p.first, Last: p.last, Range: prefix, Peer: peer}
}

func nodeKey(node string) Key { return Key("node " + node) }

func (p policy) key(pod Pod) Key {
	var meanings []string
	for _, a := range p.ingress {
		if numbered, found := a.on(pod); a.name != "" && found {
			meanings = append(meanings, a.meaning(numbered))
		}
	}
	words := []string{"policy", p.source.Namespace + "/" + p.source.Name}
	return Key(strings.Join(append(words, slices.Compact(slices.Sorted(slices.Values(meanings)))...), " "))
}

func (p peer) key(meaning string) Key {
	return Key(strings.TrimSpace(fmt.Sprintf("pods %s in %s %s", spell(p.pods), spell(p.namespaces), meaning)))
}

// spell tells the selector of nothing from that of everything, which print the same.
func spell(s labels.Selector) string {
	if _, selectable := s.Requirements(); !selectable {
		return "none"
	}
	return "{" + s.String() + "}"
}

func alone(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
