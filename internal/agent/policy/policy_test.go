package policy

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var (
	services = netip.MustParsePrefix("10.254.0.0/16")
	amphora  = netip.MustParseAddr("10.254.200.1")
	vip      = netip.MustParseAddrPort("10.254.0.7:9999")
	nodes    = map[string][]netip.Addr{"n0": {netip.MustParseAddr("10.0.0.10")}, "n1": {netip.MustParseAddr("10.0.0.11")}}
	// Hosts that are no pods have only an address.
	outsiders = []Pod{{Address: netip.MustParseAddr("192.0.2.1")}, {Address: netip.MustParseAddr("192.0.2.200")}}
)

type (
	givenPeer = networkingv1.NetworkPolicyPeer
	givenPort = networkingv1.NetworkPolicyPort
)

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func several[T any](d dice, most int, one func() T) (items []T) {
	for range d.IntN(most + 1) {
		items = append(items, one())
	}
	return items
}

func (d dice) selector(key string) *metav1.LabelSelector {
	return oneOf(d, &metav1.LabelSelector{},
		&metav1.LabelSelector{MatchLabels: map[string]string{key: oneOf(d, "x", "y")}},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"x"}}}})
}

func (d dice) peer() givenPeer {
	return oneOf(d, givenPeer{PodSelector: d.selector("role")}, givenPeer{NamespaceSelector: d.selector("team")},
		givenPeer{PodSelector: d.selector("role"), NamespaceSelector: d.selector("team")},
		givenPeer{IPBlock: oneOf(d, &networkingv1.IPBlock{CIDR: "192.0.2.0/24", Except: []string{"192.0.2.128/25"}},
			&networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.100.0.0/30"}}, &networkingv1.IPBlock{CIDR: "::/0"})})
}

func (d dice) port() givenPort {
	p := oneOf(d, givenPort{}, givenPort{Port: new(intstr.FromInt32(80))}, givenPort{Port: new(intstr.FromInt32(81)), EndPort: new(int32(82))},
		givenPort{Port: new(intstr.FromString("web"))})
	p.Protocol = oneOf(d, nil, new(corev1.ProtocolTCP), new(corev1.ProtocolUDP))
	return p
}

func (d dice) cluster() (pods []Pod, policies []networkingv1.NetworkPolicy) {
	teams := map[string]string{"a": "x", "b": "y"}
	for i := range 5 {
		namespace := oneOf(d, "a", "b")
		pods = append(pods, Pod{
			Namespace: namespace, Node: oneOf(d, "n0", "n1"), Address: netip.AddrFrom4([4]byte{10, 100, 0, byte(i + 1)}),
			Labels: labels.Set{"role": oneOf(d, "x", "y", "z")}, NamespaceLabels: labels.Set{"team": teams[namespace], corev1.LabelMetadataName: namespace},
			Ports: several(d, 1, func() corev1.ContainerPort {
				return corev1.ContainerPort{Name: "web", ContainerPort: oneOf[int32](d, 80, 83), Protocol: oneOf(d, corev1.ProtocolTCP, corev1.ProtocolUDP)}
			}),
		})
	}
	in, out := networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	for i := range 1 + d.IntN(3) {
		policies = append(policies, networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: oneOf(d, "a", "b"), Name: fmt.Sprint(i)},
			Spec: networkingv1.NetworkPolicySpec{
				PodSelector: *d.selector("role"), PolicyTypes: oneOf(d, []networkingv1.PolicyType{in}, []networkingv1.PolicyType{out}, []networkingv1.PolicyType{in, out}),
				Ingress: several(d, 2, func() networkingv1.NetworkPolicyIngressRule {
					return networkingv1.NetworkPolicyIngressRule{From: several(d, 2, d.peer), Ports: several(d, 2, d.port)}
				}),
				Egress: several(d, 2, func() networkingv1.NetworkPolicyEgressRule {
					return networkingv1.NetworkPolicyEgressRule{To: several(d, 2, d.peer), Ports: several(d, 2, d.port)}
				}),
			},
		})
	}
	return pods, policies
}

type packet struct {
	from, to Pod
	protocol corev1.Protocol
	port     int
}

func matches(s *metav1.LabelSelector, set labels.Set) bool {
	return s == nil || selector(s).Matches(set)
}

// byTheBook is Kubernetes' own rule for one end of a connection, with nothing compiled.
func (p packet) byTheBook(policies []networkingv1.NetworkPolicy, direction networkingv1.PolicyType) bool {
	own, other, isolated := p.to, p.from, false
	if direction == networkingv1.PolicyTypeEgress {
		own, other = other, own
	}
	for _, policy := range policies {
		if policy.Namespace != own.Namespace || !matches(&policy.Spec.PodSelector, own.Labels) || !slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		rules := policy.Spec.Ingress
		if direction == networkingv1.PolicyTypeEgress {
			rules = nil
			for _, rule := range policy.Spec.Egress {
				rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: rule.To, Ports: rule.Ports})
			}
		}
		for _, rule := range rules {
			for _, port := range orAny(rule.Ports) {
				for _, peer := range orAny(rule.From) {
					// The one departure, which the manual states.
					unnamed := port != nil && port.Port != nil && port.Port.Type == intstr.String && peer != nil && peer.IPBlock != nil && direction == networkingv1.PolicyTypeEgress
					if p.hasPort(port) && isPeer(peer, other, policy.Namespace) && !unnamed {
						return true
					}
				}
			}
		}
	}
	return !isolated
}

// orAny has one nil for an empty list, which stands for anything.
func orAny[T any](items []T) (all []*T) {
	for _, item := range items {
		all = append(all, &item)
	}
	if all == nil {
		return []*T{nil}
	}
	return all
}

func (p packet) hasPort(given *givenPort) bool {
	switch {
	case given == nil:
		return true
	case (given.Protocol == nil && p.protocol != corev1.ProtocolTCP) || (given.Protocol != nil && *given.Protocol != p.protocol):
		return false
	case given.Port == nil:
		return true
	case given.Port.Type == intstr.String:
		return slices.Contains(p.to.Ports, corev1.ContainerPort{Name: given.Port.StrVal, ContainerPort: int32(p.port), Protocol: p.protocol})
	}
	return p.port == given.Port.IntValue() || (given.EndPort != nil && p.port > given.Port.IntValue() && p.port <= int(*given.EndPort))
}

func isPeer(given *givenPeer, other Pod, namespace string) bool {
	has := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(other.Address) }
	switch {
	case given == nil:
		return true
	case given.IPBlock != nil:
		return has(given.IPBlock.CIDR) && !slices.ContainsFunc(given.IPBlock.Except, has)
	}
	return other.Namespace != "" && (given.NamespaceSelector != nil || other.Namespace == namespace) &&
		matches(given.NamespaceSelector, other.NamespaceLabels) && matches(given.PodSelector, other.Labels)
}

// neutron applies groups as the cloud does.
type neutron struct {
	*testing.T
	set    Set
	groups map[Key]Group
}

func (n neutron) admits(p packet, egress bool) bool {
	own, other := p.to, p.from
	if egress {
		own, other = other, own
	}
	if own.Namespace == "" {
		return true
	}
	for _, key := range n.set.GroupsOf(own) {
		group, made := n.groups[key]
		if !made {
			n.Fatalf("a pod has the group %q, which is not made", key)
		}
		for r := range group.Rules {
			if _, made := n.groups[r.Peer]; r.Peer != "" && !made {
				n.Fatalf("a rule names the group %q, which is not made", r.Peer)
			}
			remote := r.Range.Contains(other.Address) || (other.Namespace != "" && slices.Contains(n.set.GroupsOf(other), r.Peer))
			if r.Egress == egress && remote && (r.Protocol == "" || r.Protocol == p.protocol) && (r.First == 0 || (r.First <= p.port && p.port <= r.Last)) {
				return true
			}
		}
	}
	return false
}

func TestGroupsAndAllowListsAdmitWhatThePoliciesDo(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(150) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		pods, policies := d.cluster()
		route := Route{VIP: vip, Protocol: oneOf(d, corev1.ProtocolTCP, corev1.ProtocolUDP)}
		behind := pods[:1+d.IntN(2)]
		for _, pod := range behind {
			route.Targets = append(route.Targets, netip.AddrPortFrom(pod.Address, 80))
		}
		route.Targets = append(route.Targets, netip.MustParseAddrPort("10.100.0.99:80")) // a pod that has just ended
		set := Read(policies)
		n := neutron{t, set, set.Groups(World{Pods: pods, PodRange: netip.MustParsePrefix("10.100.0.0/16"), Routes: []Route{route}, Nodes: nodes, Services: services})}
		allowed := func(p packet) bool {
			return p.byTheBook(policies, networkingv1.PolicyTypeEgress) && p.byTheBook(policies, networkingv1.PolicyTypeIngress)
		}
		hosts := slices.Concat(pods, outsiders)
		for _, from := range hosts {
			for _, to := range hosts {
				p := packet{from, to, oneOf(d, corev1.ProtocolTCP, corev1.ProtocolUDP), 80 + d.IntN(5)}
				verdicts[allowed(p)]++
				if got := n.admits(p, true) && n.admits(p, false); got != allowed(p) {
					t.Fatalf("seed %d: the groups say %t to %+v under %v", seed, got, p, policies)
				}
			}

			got := n.admits(packet{from, Pod{Address: vip.Addr()}, route.Protocol, int(vip.Port())}, true) && set.Clients(pods)(route).Contains(from.Address)
			want := !slices.ContainsFunc(behind, func(to Pod) bool { return !allowed(packet{from, to, route.Protocol, 80}) })
			// Two targets that are each allowed by another egress policy are not reached.
			if got != want && (got || len(behind) == 1) {
				t.Fatalf("seed %d: the Service says %t to %+v under %v", seed, got, from, policies)
			}
		}
		for _, pod := range pods {
			for _, prober := range []netip.Addr{nodes[pod.Node][0], amphora} {
				if !n.admits(packet{Pod{Address: prober}, pod, corev1.ProtocolTCP, 1234}, false) {
					t.Fatalf("seed %d: %s cannot probe %+v", seed, prober, pod)
				}
			}
		}
	}
	if min(verdicts[true], verdicts[false]) < 500 {
		t.Errorf("the cases are one-sided: %v", verdicts)
	}
}

// The keys are in ownership tags, by their digests: another spelling would make every group anew.
func TestKeysKeepTheirSpelling(t *testing.T) {
	set := Read([]networkingv1.NetworkPolicy{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: []networkingv1.NetworkPolicyIngressRule{{
			From: []givenPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": "web"}}}}, Ports: []givenPort{{Port: new(intstr.FromString("sql"))}},
		}}},
	}})
	pod := Pod{
		Namespace: "shop", Node: "n0", Labels: labels.Set{"role": "web"}, NamespaceLabels: labels.Set{corev1.LabelMetadataName: "shop"},
		Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}},
	}
	want := []Key{"node n0", "open egress", "pods {role=web} in {kubernetes.io/metadata.name=shop}", "policy shop/db sql=5432/tcp"}
	if diff := cmp.Diff(want, set.GroupsOf(pod)); diff != "" {
		t.Error(diff)
	}
	if closed, open := set.IdleGroups("shop"), set.IdleGroups("other"); len(closed) != 0 || len(open) != 2 {
		t.Errorf("idle ports have %v with a policy, and %v without", closed, open)
	}
}
