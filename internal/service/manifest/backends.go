package manifest

import (
	"maps"
	"net/netip"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// portKey is what ties an endpoint's port to the Service's.
type portKey struct{ name, protocol string }

// backends is what Endpoints and EndpointSlices have in common.
type backends struct {
	*report
	addresses map[netip.Addr]bool
	// targets has a set for each port of the Service, and for no other.
	targets         map[portKey]map[netip.AddrPort]bool
	pods, dualStack bool
	full            bool
}

func (c *converter) newBackends(r *report) *backends {
	b := &backends{report: r, addresses: map[netip.Addr]bool{}, targets: map[portKey]map[netip.AddrPort]bool{}}
	for _, p := range c.out.Ports {
		b.targets[portKey{p.Name, p.Protocol}] = map[netip.AddrPort]bool{}
	}
	return b
}

// groupPorts has the ports that the addresses of one subset or slice share.
type groupPorts map[portKey]uint16

func (b *backends) addPort(ports groupPorts, at Origin, name string, protocol corev1.Protocol, number int32) {
	b.checkPort(at+".port", number)
	key := portKey{name, b.protocol(at+".protocol", protocol)}
	if earlier, ok := ports[key]; ok && earlier != uint16(number) {
		b.errorf(at+".name", "Duplicate port name", "the name %.80q stands for both %d and %d. Give each port the name of its port in the Service.", name, earlier, number)
	} else if b.targets[key] != nil {
		ports[key] = uint16(number)
	}
}

func (b *backends) addAddress(ports groupPorts, at Origin, a netip.Addr) {
	if b.full {
		return
	}
	b.addresses[a] = true
	most := len(b.addresses)
	for key, number := range ports {
		b.targets[key][netip.AddrPortFrom(a, number)] = true
		most = max(most, len(b.targets[key]))
	}
	b.full = !b.withinEndpointLimit(at, most)
}

func (b *backends) notePod(target *corev1.ObjectReference) {
	b.pods = b.pods || target != nil && target.Kind == "Pod"
}

func (c *converter) fromEndpoints(r *report, e Object[Endpoints]) *backends {
	b := c.newBackends(r)
	if e.Value.Annotations[corev1.EndpointsOverCapacity] == "truncated" {
		b.errorf(e.Origin.at("annotation %s", corev1.EndpointsOverCapacity), "Too many endpoints",
			"Kubernetes has left some addresses out. Split the Service, or balance over the nodes instead of the pods.")
	}
	for i, subset := range e.Value.Subsets {
		ports := groupPorts{}
		for j, p := range subset.Ports {
			b.addPort(ports, e.Origin.at("subsets[%d].ports[%d]", i, j), p.Name, p.Protocol, p.Port)
		}
		add := func(field string, addresses []corev1.EndpointAddress, used bool) {
			for j, address := range addresses {
				if b.notePod(address.TargetRef); !used {
					continue
				}
				at := e.Origin.at("subsets[%d].%s[%d].ip", i, field, j)
				if a, ok := b.address(at, address.IP); ok {
					b.addAddress(ports, at, a)
				}
			}
		}
		add("addresses", subset.Addresses, true)
		add("notReadyAddresses", subset.NotReadyAddresses, c.spec.PublishNotReadyAddresses)
	}
	return b
}

func (c *converter) fromSlices(own []Object[discoveryv1.EndpointSlice]) *backends {
	b := c.newBackends(c.report)
	families := map[discoveryv1.AddressType]bool{}
	for _, s := range own {
		switch family := s.Value.AddressType; family {
		case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
			families[family] = true
			b.addSlice(s, c.spec.PublishNotReadyAddresses)
		case discoveryv1.AddressTypeFQDN:
			b.errorf(s.Origin.at("addressType"), "Unsupported address type", "Octavia balances over addresses, not host names. List the addresses in a slice of type IPv4 or IPv6.")
		default:
			b.errorf(s.Origin.at("addressType"), "Invalid address type", "%.80q is not an address type. Write IPv4 or IPv6.", family)
		}
	}
	b.dualStack = len(families) == 2
	return b
}

func (b *backends) addSlice(s Object[discoveryv1.EndpointSlice], evenUnready bool) {
	ports := groupPorts{}
	for i, p := range s.Value.Ports {
		b.addPort(ports, s.Origin.at("ports[%d]", i), lo.FromPtr(p.Name), lo.FromPtr(p.Protocol), lo.FromPtr(p.Port))
	}
	for i, e := range s.Value.Endpoints {
		b.notePod(e.TargetRef)
		if ready := e.Conditions.Ready; ready != nil && !*ready && !evenUnready {
			continue
		}
		at := s.Origin.at("endpoints[%d].addresses", i)
		if len(e.Addresses) == 0 {
			b.errorf(at, "Invalid address", "the endpoint has no address. Give it one, or remove it.")
			continue
		} else if len(e.Addresses) > 1 {
			b.warnf(at, "Addresses ignored", "as in Kubernetes, only an endpoint's first address is used. Make each of the others an endpoint of its own.")
		}
		if a, ok := b.address(at+"[0]", e.Addresses[0]); ok && a.Is4() != (s.Value.AddressType == discoveryv1.AddressTypeIPv4) {
			b.errorf(at+"[0]", "Invalid address", "%s is not of the slice's addressType, %s. Move it to a slice of its own family.", a, s.Value.AddressType)
		} else if ok {
			b.addAddress(ports, at, a)
		}
	}
}

// agreesWith reports whether b is just the part of other that lies in a family.
func (b *backends) agreesWith(other *backends, family func(netip.Addr) bool) bool {
	addresses := maps.Clone(other.addresses)
	maps.DeleteFunc(addresses, func(a netip.Addr, _ bool) bool { return !family(a) })
	for key, own := range b.targets {
		targets := maps.Clone(other.targets[key])
		maps.DeleteFunc(targets, func(t netip.AddrPort, _ bool) bool { return !family(t.Addr()) })
		if !maps.Equal(own, targets) {
			return false
		}
	}
	return maps.Equal(b.addresses, addresses)
}
