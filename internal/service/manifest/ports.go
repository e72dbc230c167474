package manifest

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

func validPort(number int32) bool { return number >= 1 && number <= 65535 }

func (r *report) checkPort(at Origin, number int32) {
	if number == 0 {
		r.errorf(at, "Invalid port", "the port is missing or 0. Write a number from 1 to 65535.")
	} else if !validPort(number) {
		r.errorf(at, "Invalid port", "%d is not a port. Write a number from 1 to 65535.", number)
	}
}

func (r *report) protocol(at Origin, written corev1.Protocol) string {
	protocol := cmp.Or(string(written), service.TCP)
	if protocol != service.TCP && protocol != service.UDP && protocol != service.SCTP {
		r.errorf(at, "Invalid protocol", "%.80q is not a protocol of a Service. Write TCP, UDP or SCTP, in capitals.", protocol)
	}
	return protocol
}

// readPorts leaves out.Ports in the order of spec.Ports until sortPorts.
func (c *converter) readPorts() {
	if n := len(c.spec.Ports); n > service.MaxPorts {
		c.errorf(c.field("spec.ports"), "Too many ports", "there are %d, and the limit is %d. Split the Service.", n, service.MaxPorts)
		return
	} else if n == 0 && !c.out.Headless {
		c.errorf(c.field("spec.ports"), "Service without ports", "there are none. Add one, or set clusterIP: None for a Service without a load balancer.")
	}
	for i, p := range c.spec.Ports {
		at := c.field("spec.ports[%d]", i)
		c.checkPort(at+".port", p.Port)
		if p.NodePort != 0 {
			c.checkPort(at+".nodePort", p.NodePort)
		}
		if target := targetPort(p).IntVal; target != 0 && target != p.Port {
			c.checkPort(at+".targetPort", target)
		}
		port := service.Port{Name: p.Name, Protocol: c.protocol(at+".protocol", p.Protocol), Number: int(p.Port)}
		for j, earlier := range c.out.Ports {
			if earlier.Number == port.Number && earlier.Protocol == port.Protocol {
				c.errorf(at+".port", "Duplicate port", "spec.ports[%d] is also %d/%.80s. Keep one.", j, port.Number, port.Protocol)
				break
			} else if earlier.Name == port.Name {
				c.errorf(at+".name", "Duplicate port name", "spec.ports[%d] also has the name %.80q, and endpoints are matched by name. Give each port its own.", j, port.Name)
				break
			}
		}
		c.out.Ports = append(c.out.Ports, port)
	}
}

func (c *converter) sortPorts() {
	slices.SortFunc(c.out.Ports, func(a, b service.Port) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Protocol, b.Protocol))
	})
}

// targetPort is the port's targetPort after Kubernetes' defaulting. A quoted number is a number, as no port has such a name.
func targetPort(p corev1.ServicePort) intstr.IntOrString {
	if target := intstr.Parse(p.TargetPort.String()); target.IntVal != 0 || target.StrVal != "" {
		return target
	}
	return intstr.FromInt32(p.Port)
}

// pendingNodePort stands in for one that is not known yet.
const pendingNodePort = 1

// fillNodePorts gives the chosen Service the node ports that stand beside the manifest.
func (r *reader) fillNodePorts(beside Beside) {
	s, left := &r.objects.Service, maps.Clone(beside.NodePorts)
	if len(left) > 0 && !beside.Override {
		r.errorf(s.Origin, "Node ports without nodes", "node_ports says where the endpoints argument sends traffic, and that is not set. Set it to the nodes' addresses.")
	}
	s.Value.Spec.Ports = slices.Clone(s.Value.Spec.Ports)
	for i := range s.Value.Spec.Ports {
		p := &s.Value.Spec.Ports[i]
		for _, key := range []string{strconv.Itoa(int(p.Port)), p.Name} {
			if number, given := beside.NodePorts[key]; given {
				p.NodePort = number
				delete(left, key)
			}
		}
		if p.NodePort == 0 && beside.NodePortsPending && s.Value.Spec.Type != "" && s.Value.Spec.Type != corev1.ServiceTypeClusterIP {
			p.NodePort = pendingNodePort
		}
	}
	for _, key := range slices.Sorted(maps.Keys(left)) {
		r.errorf(s.Origin.at("spec.ports"), "No such port", "none has the name or number %.80q, which is in node_ports. Write that of one of them.", key)
	}
}

// useAddresses makes the given addresses the endpoints of every port.
func (c *converter) useAddresses(addresses []netip.Addr) {
	at := c.field("with the endpoints argument")
	for _, a := range addresses {
		if c.routable(at, a) {
			c.out.Addresses = append(c.out.Addresses, a.Unmap())
		}
	}
	slices.SortFunc(c.out.Addresses, netip.Addr.Compare)
	if c.out.Addresses = slices.Compact(c.out.Addresses); !c.withinEndpointLimit(at, len(c.out.Addresses)) {
		return
	}
	for i, p := range c.spec.Ports {
		at, target := c.field("spec.ports[%d]", i), targetPort(p)
		if p.NodePort == 0 && c.hasNodePorts() {
			c.errorf(at+".nodePort", "Missing node port",
				"the endpoints argument gives the nodes of a %s Service, but its node port is not filled in. Give the one that the cluster uses beside the manifest, as in node_ports = { %d = 30080 }. "+
					"If the endpoints listen on targetPort themselves, write type: ClusterIP.", c.spec.Type, p.Port)
		} else if p.NodePort == 0 && target.Type == intstr.String {
			c.errorf(at+".targetPort", "Named target port",
				"the endpoints argument gives only addresses, so nothing says which port %.80q is. Write its number, such as targetPort: 8080.", target.StrVal)
		}
		for _, a := range c.out.Addresses {
			c.out.Ports[i].Targets = append(c.out.Ports[i].Targets, netip.AddrPortFrom(a, uint16(cmp.Or(p.NodePort, target.IntVal))))
		}
	}
}
