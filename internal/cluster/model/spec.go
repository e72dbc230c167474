package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/netip"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/engines"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// Spec is what a cluster is to be: its settings, with what their references were found to mean.
type Spec struct {
	Settings spec.Settings `json:"settings"`
	// Images, Flavors and SecurityGroups have the ID for each name or ID as the user wrote it.
	Images         map[string]string `json:"images"`
	Flavors        map[string]string `json:"flavors"`
	SecurityGroups map[string]string `json:"security_groups,omitempty"`
	// FlavorNames has the name of each flavor that was given by its ID.
	FlavorNames       map[string]string `json:"flavor_names,omitempty"`
	SSHKey            string            `json:"ssh_key,omitempty"`
	ExternalNetworkID string            `json:"external_network_id,omitempty"`
	ExistingSubnet    ExistingSubnet    `json:"lent,omitzero"`
	// GroupSubnets has those of the node groups, by name or ID as the user wrote it.
	GroupSubnets map[string]ExistingSubnet `json:"group_subnets,omitempty"`
	// ExistingRouter is set where pods are ports, on an existing network.
	ExistingRouter ExistingRouter `json:"existing_router,omitzero"`
	IPv6PoolID     string         `json:"ipv6_pool_id,omitempty"`
	// Attachments has the places of the groups' further ports, as the user wrote them.
	Attachments map[string]Attachment `json:"attachments,omitempty"`
	// Former has, for the ID of an image or a flavor, the retired ones that it has succeeded.
	Former map[string][]string `json:"former,omitempty"`
	// AuthURL is where add-ons sign in.
	AuthURL string `json:"auth_url,omitempty"`
	// CinderLacksZones is how the workers' zones stood when the Cinder driver was switched on.
	CinderLacksZones bool `json:"cinder_lacks_zones,omitempty"`
	// OnlyOVN means that Octavia had no other provider when the cluster first needed it.
	OnlyOVN          bool   `json:"only_ovn,omitempty"`
	BalancerFlavorID string `json:"balancer_flavor_id,omitempty"`

	WriteOnly WriteOnly `json:"-"`
}

// WriteOnly is what the user supplies for one operation. It is never stored, and any of it may be absent.
type WriteOnly struct {
	Keys, NextKeys   engine.CAs
	CredentialSecret string
	S3SecretKey      string
}

// ExistingSubnet is a subnet that the cluster uses and does not own.
type ExistingSubnet struct {
	NetworkID string       `json:"network_id"`
	ID        string       `json:"id"`
	CIDR      netip.Prefix `json:"cidr"`
	// IPv6 is its neighbour, in a dual-stack cluster.
	IPv6 IPv6Subnet `json:"ipv6,omitzero"`
}

// ExistingRouter is that of an existing subnet. It gets an interface on each subnet of pods and Services.
type ExistingRouter struct {
	ID string `json:"id"`
	// MTU is that of the nodes' network, which no network of pods may exceed.
	MTU int `json:"mtu"`
}

// InIPv6 returns its neighbour in its place.
func (s ExistingSubnet) InIPv6() ExistingSubnet {
	return ExistingSubnet{NetworkID: s.NetworkID, ID: s.IPv6.ID, CIDR: s.IPv6.CIDR}
}

// IPv6Subnet is one that nodes are on.
type IPv6Subnet struct {
	ID      string       `json:"id"`
	CIDR    netip.Prefix `json:"cidr"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	// Derived means that no address on it can be asked for.
	Derived bool `json:"derived,omitempty"`
}

// IPv6SubnetOf returns what is kept of one.
func IPv6SubnetOf(s cloud.Subnet) IPv6Subnet {
	return IPv6Subnet{s.ID, s.CIDR, s.Gateway, s.DerivesAddresses()}
}

// Attachment is where a further port is.
type Attachment struct {
	NetworkID string `json:"network_id"`
	SubnetID  string `json:"subnet_id,omitempty"`
	// Unfiltered means that ports there have no port security unless they ask.
	Unfiltered bool `json:"unfiltered,omitempty"`
	// Lent means that the network is another project's.
	Lent bool `json:"lent,omitempty"`
	// CIDRs are the ranges that a port may get an address in.
	CIDRs []netip.Prefix `json:"cidrs,omitempty"`
}

// Overridden reports whether a port is to have other port security than its network's, which only the owner may ask for.
func (place Attachment) Overridden(a spec.Attachment) bool {
	return a.PortSecurity != nil && *a.PortSecurity == place.Unfiltered
}

// Engine returns the cluster's.
func (s Spec) Engine() engine.Engine { return engines.Of(s.Settings) }

// Traits returns the engine's.
func (s Spec) Traits() engine.Traits { return s.Engine().Traits(s.Settings) }

// SubnetCIDR is the range of the nodes' addresses.
func (s Spec) SubnetCIDR() netip.Prefix {
	if s.Settings.ExistingNetwork() {
		return s.ExistingSubnet.CIDR
	}
	return s.Settings.Labels.CIDR(spec.SubnetRange)
}

// SubnetCIDRs adds the ranges of the groups' own subnets.
func (s Spec) SubnetCIDRs() []string {
	own := lo.MapToSlice(s.GroupSubnets, func(_ string, subnet ExistingSubnet) string { return subnet.CIDR.String() })
	return lo.Uniq(append([]string{s.SubnetCIDR().String()}, SortedSet(own)...))
}

// GroupSubnet returns a group's own, or the zero one.
func (s Spec) GroupSubnet(group string) ExistingSubnet {
	return s.GroupSubnets[s.Settings.Group(group).Subnet]
}

// NodesOn counts those of the groups that have that subnet as their own.
func (s Spec) NodesOn(subnet ExistingSubnet) int {
	return lo.SumBy(s.Settings.Groups, func(g spec.Group) int { return lo.Ternary(s.GroupSubnets[g.Subnet] == subnet, g.Most(), 0) })
}

// SpareNodes is how many more nodes of a group the address ranges have room for.
func (s Spec) SpareNodes(group string) int {
	addresses := s.Settings.SpareAddresses(s.SubnetCIDR())
	if own := s.GroupSubnet(group); own.ID != "" {
		addresses = spec.NodeRoom(own.CIDR) - s.NodesOn(own)
	}
	return min(addresses, s.Settings.SparePodRanges())
}

// FlavorName returns a node's as Nova has it, however the user has named it.
func (s Spec) FlavorName(node spec.Node) string {
	return cmp.Or(s.FlavorNames[node.Flavor], node.Flavor)
}

// Equal compares what is stored of the two.
func (s Spec) Equal(other Spec) bool {
	a, _ := json.Marshal(s) // plain data cannot fail
	b, _ := json.Marshal(other)
	return bytes.Equal(a, b)
}

// ForNodes is what the engine tells every node.
func (s Spec) ForNodes(keys engine.Keys, e Endpoints) engine.Cluster {
	return engine.Cluster{
		Settings: s.Settings, Keys: keys, SSHKey: s.SSHKey, Subnets: s.SubnetCIDRs(),
		API: netip.AddrPortFrom(e.API, uint16(s.Settings.APIPort)), PublicAPI: e.PublicAPI, IPv6API: e.IPv6API, Etcd: e.Etcd,
	}
}

// At returns the Spec for an earlier release on the way to its own.
func (s Spec) At(release string) Spec {
	s.Settings = s.Settings.At(release)
	return s
}

// minor is that of the masters' Kubernetes, if they run that.
func (s Spec) minor() string { return versions.MinorOf(s.Settings.Labels[spec.KubeTag]) }
