package spec

import (
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
)

// longestNativeServicePrefix leaves the lower half room for the tenth address, which is that of DNS.
const longestNativeServicePrefix = 26

const noAgentImage = `That takes the image bay-agent, and this build of the provider has no published one. Build one with "make agent-image", and name it in the label %s.`

// NativePods reports whether pods are ports of the cloud's own network.
func (s Settings) NativePods() bool { return s.DriverNeeds().Native != nil }

// ClusterIPs is the range from which Kubernetes gives Services their addresses. Where those
// are load balancers', it is the lower half of the service range, and Neutron has the rest.
func (s Settings) ClusterIPs() netip.Prefix { return s.clusterIPsIn(ServiceRange) }

// PodAndServiceRanges returns the ranges of those, in each of the cluster's address families.
func (s Settings) PodAndServiceRanges() []Range {
	ranges := s.Ranges()
	if s.DualStack() {
		ranges = append(ranges, s.IPv6Ranges(netip.Prefix{})...)
	}
	return slices.DeleteFunc(ranges, func(r Range) bool { return r.Label == SubnetRange || r.Label == IPv6SubnetRange })
}

// HasTrunks reports whether new nodes carry their pods' ports on one.
func (s Settings) HasTrunks() bool { return s.NativePods() && s.DriverNeeds().Native.Trunks }

func (s Settings) clusterIPsIn(name string) netip.Prefix {
	services := s.Labels.CIDR(name)
	if s.NativePods() && services.IsValid() {
		return netip.PrefixFrom(services.Addr(), services.Bits()+1)
	}
	return services
}

// AgentImage returns the image of the agent, or nothing if no label says where it is.
func (s Settings) AgentImage() string { return addon.AgentImage(s.Labels, s.Labels[ImagePrefix]) }

func (v *validator) agent(c Cluster, s Settings) {
	if !s.HasAddon(addon.AgentName) {
		return
	}
	if s.AgentImage() == "" {
		v.Errorf(c.LabelPath(addon.AgentLabel, addon.AgentImageLabel), "No image for the agent", noAgentImage, addon.AgentImageLabel)
	}
	if s.Labels.Bool(addon.CloudProviderLabel) {
		v.Errorf(c.LabelPath(addon.CloudProviderLabel), "Two controllers for Services",
			"The agent gives Services their load balancers, and the cloud controller would give each a second. Remove the label %s.", addon.CloudProviderLabel)
	}
	if s.NativePods() {
		v.nativePods(c, s)
	}
}

func (v *validator) nativePods(c Cluster, s Settings) {
	unsupported := func(at Path, format string, args ...any) {
		v.Errorf(at, "Not with the network driver "+s.Driver, format, args...)
	}
	for _, g := range s.Groups {
		if g.Subnet != "" {
			unsupported(Path{"node_groups", g.Name, "subnet"}, "Pods and Services admit the nodes by the range of one subnet. Remove the group's subnet, or choose another driver.")
		}
	}
	if s.BareMetal && !s.HasTrunks() {
		unsupported(Path{"template", "server_type"}, "Each pod needs an interface that is plugged in while its server runs, and bare metal has none. Use virtual machines or trunks, or choose another driver.")
	}
	if services := s.Labels.CIDR(ServiceRange); services.Bits() > longestNativeServicePrefix {
		unsupported(c.LabelPath(ServiceRange), "Load balancers take half of %s for their own ports, which leaves too little. Widen %s to /%d or more.", services, ServiceRange, longestNativeServicePrefix)
	}
	for _, a := range s.Addons() {
		if a.HostPorts {
			unsupported(c.LabelPath(a.Labels[0].Name), "Pods' traffic does not pass through their nodes, so the host ports of %s cannot work. Remove the label %s, and install one behind a Service of type LoadBalancer.", a.Title, a.Labels[0].Name)
		}
	}
}
