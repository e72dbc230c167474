package model

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// SubnetID is that of the nodes' subnet, the cluster's own or not.
func (c *Cluster) SubnetID() string {
	return cmp.Or(c.Spec.ExistingSubnet.ID, c.Observed.Subnets.Get(RoleSubnet).ID)
}

// NetworkID is that of the subnet's network.
func (c *Cluster) NetworkID() string {
	return cmp.Or(c.Spec.ExistingSubnet.NetworkID, c.Observed.Subnets.Get(RoleSubnet).NetworkID, c.Observed.Networks.Get(RoleNetwork).ID)
}

// Router is the one that the cluster attaches its subnets to, its own or not.
func (c *Cluster) Router() cloud.Router {
	if id := cmp.Or(c.Spec.ExistingRouter.ID, c.Observed.ServicesRouterID); id != "" && !c.Observed.Routers.Has(RoleRouter) {
		return cloud.Router{Object: cloud.Object{ID: id, Name: id}}
	}
	return c.Observed.Routers.Get(RoleRouter)
}

// SubnetOf returns the IDs of the subnet that a node is to be on, and of its network.
func (c *Cluster) SubnetOf(node spec.Node) (subnetID, networkID string) {
	own := c.Spec.GroupSubnet(node.Group)
	return cmp.Or(own.ID, c.SubnetID()), cmp.Or(own.NetworkID, c.NetworkID())
}

// IPv6Subnet returns that of a group's nodes. It is zero without dual stack, and until the subnet is made.
func (c *Cluster) IPv6Subnet(group string) IPv6Subnet {
	return cmp.Or(c.Spec.GroupSubnet(group).IPv6, c.Spec.ExistingSubnet.IPv6, IPv6SubnetOf(c.Observed.Subnets.Get(RoleSubnet+InIPv6)))
}

// IPv6CIDRs has the ranges of those, as far as they are known.
func (c *Cluster) IPv6CIDRs() []string {
	groups := append(lo.Values(c.Spec.GroupSubnets), lo.Filter(lo.Values(c.State.Baseline().GroupSubnets), func(s ExistingSubnet, _ int) bool {
		return slices.Contains(c.SubnetCIDRs(), s.CIDR.String())
	})...)
	return SortedSet(lo.FilterMap(append(groups, ExistingSubnet{IPv6: c.IPv6Subnet(spec.MasterGroup)}), func(s ExistingSubnet, _ int) (string, bool) {
		return s.IPv6.CIDR.String(), s.IPv6.CIDR.IsValid()
	}))
}

// IPv6API returns the API's present address of that family, if any.
func (c *Cluster) IPv6API() netip.Addr {
	switch s := c.Spec.Settings; {
	case !s.DualStack():
		return netip.Addr{}
	case s.LoadBalancer:
		return c.Observed.Balancers.Get(RoleAPI).SecondVIP().Address
	default:
		return c.IPv6Of(s.Node(spec.MasterGroup, 0))
	}
}

// IPv6Of returns a node's address in a dual-stack cluster. In another, its port may have one all the same.
func (c *Cluster) IPv6Of(node spec.Node) netip.Addr {
	subnetID := c.IPv6Subnet(node.Group).ID
	return lo.FindOrElse(c.Port(node).FixedIPs, cloud.FixedIP{}, func(ip cloud.FixedIP) bool { return subnetID != "" && ip.SubnetID == subnetID }).Address
}

// UsesSubnet reports whether any group is on that one, or was before this apply.
func (c *Cluster) UsesSubnet(id string) bool {
	is := func(_ string, subnet ExistingSubnet) bool {
		return subnet.ID == id || (id != "" && subnet.IPv6.ID == id)
	}
	return id == c.SubnetID() || (id != "" && id == c.IPv6Subnet(spec.MasterGroup).ID) || len(lo.PickBy(c.Spec.GroupSubnets, is))+len(lo.PickBy(c.State.Baseline().GroupSubnets, is)) > 0
}

// SubnetCIDRs adds to the Spec's those of groups that are being removed, whose nodes need the API until they are drained.
func (c *Cluster) SubnetCIDRs() []string {
	left := lo.FilterMapToSlice(c.State.Baseline().GroupSubnets, func(_ string, subnet ExistingSubnet) (string, bool) {
		return subnet.CIDR.String(), c.Present().Any(func(n spec.Node) bool { return subnet.CIDR.Contains(c.Port(n).Address()) })
	})
	return lo.Union(c.Spec.SubnetCIDRs(), SortedSet(left))
}

// DefaultIsOVN reports whether the cloud's default Octavia provider is known to be OVN.
func (c *Cluster) DefaultIsOVN() bool { return c.State.OnOVN || c.Spec.OnlyOVN }

// OnOVN reports whether the cluster's load balancers are OVN's.
func (c *Cluster) OnOVN() bool {
	if provider := cmp.Or(c.Observed.Balancers.Get(RoleAPI).Provider, c.Spec.Settings.Labels[spec.OctaviaProvider]); provider != "" {
		return provider == cloud.OVN
	}
	return c.DefaultIsOVN() && c.Spec.BalancerFlavorID == "" // a flavor brings its provider with it
}

// HasOwnFloatingIP is false for a lone master that has the API's: a port can have only one.
func (s Spec) HasOwnFloatingIP(node spec.Node) bool {
	return s.Settings.NodeFloatingIPs && !s.HasAPIFloatingIP(node)
}

// HasAPIFloatingIP holds for the master of a public API without a load balancer.
func (s Spec) HasAPIFloatingIP(node spec.Node) bool {
	return node.Master() && s.Settings.PublicAPI && !s.Settings.LoadBalancer
}

// APIFloatingIP returns the API's, or the zero one.
func (c *Cluster) APIFloatingIP() cloud.FloatingIP {
	if c.Spec.Settings.APIFloatingIP != "" {
		return c.Observed.ExistingIP
	}
	return c.Observed.FloatingIPs.Get(RoleAPI)
}

// APIPortID is that of the Neutron port which the API is at.
func (c *Cluster) APIPortID() string {
	if c.Spec.Settings.LoadBalancer {
		return c.Observed.Balancers.Get(RoleAPI).VIPPortID
	}
	return c.Port(c.Spec.Settings.Node(spec.MasterGroup, 0)).ID
}

// Endpoints returns the cluster's addresses as they were fixed, or until then as the cloud has them.
func (c *Cluster) Endpoints() Endpoints {
	if fixed := c.State.Endpoints; c.State.Provisioned {
		// Under SLAAC a repair cannot bring the old one back.
		if c.IPv6Subnet(spec.MasterGroup).Derived {
			fixed.IPv6API = cmp.Or(c.IPv6API(), fixed.IPv6API)
		}
		return fixed
	}
	e := Endpoints{API: c.Observed.Balancers.Get(RoleAPI).VIP, PublicAPI: c.APIFloatingIP().Address, Etcd: c.Observed.Balancers.Get(RoleEtcd).VIP, IPv6API: c.IPv6API()}
	if !c.Spec.Settings.LoadBalancer {
		e.API = c.Port(c.Spec.Settings.Node(spec.MasterGroup, 0)).Address()
	}
	return e
}

// APIURL is the API's address for clients, or empty if it has none yet.
func (c *Cluster) APIURL() string {
	address := c.Endpoints().API
	if c.Spec.Settings.PublicAPI {
		address = c.Endpoints().PublicAPI
	}
	return c.Spec.urlOf(address, c.Spec.Settings.APIPort)
}

// IPv6URL is the API's address for clients of that family, or empty.
func (c *Cluster) IPv6URL() string {
	return c.Spec.urlOf(c.Endpoints().IPv6API, c.Spec.Settings.APIPort)
}

func (s Spec) urlOf(address netip.Addr, port int) string {
	if !address.IsValid() {
		return ""
	}
	return s.Traits().Scheme + "://" + netip.AddrPortFrom(address, uint16(port)).String()
}
