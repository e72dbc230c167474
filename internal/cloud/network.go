package cloud

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"

	"go4.org/netipx"
)

// Network is a Neutron network.
type Network struct {
	Object
	ProjectID string `json:"project_id,omitempty"`
	MTU       int    `json:"mtu,omitempty"`
	Shared    bool   `json:"shared,omitempty"`
	PortSecurity
}

// Subnet is a Neutron subnet.
type Subnet struct {
	Object
	NetworkID  string       `json:"network_id"`
	CIDR       netip.Prefix `json:"cidr"`
	Gateway    netip.Addr   `json:"gateway_ip,omitzero"`
	DNSServers []string     `json:"dns_nameservers,omitempty"`
	DHCP       bool         `json:"enable_dhcp,omitempty"`
	// Mode is how ports get their IPv6 addresses.
	Mode string `json:"ipv6_address_mode,omitempty"`
}

// DerivesAddresses reports whether each follows from its port's MAC address, so that none can be asked for.
func (s Subnet) DerivesAddresses() bool { return s.Mode == "slaac" || s.Mode == "dhcpv6-stateless" }

func ipVersion(cidr netip.Prefix) int {
	if cidr.Addr().Is6() {
		return 6
	}
	return 4
}

// CreateIPv6Subnet makes one that its router advertises, on a range or else on the next of a pool.
func (c *Client) CreateIPv6Subnet(ctx context.Context, s Subnet, poolID string) (Subnet, error) {
	fields := object{"name": s.Name, "description": s.OwnerTag, "network_id": s.NetworkID, "ip_version": 6, "ipv6_address_mode": s.Mode, "ipv6_ra_mode": s.Mode}
	if poolID == "" {
		fields["cidr"] = s.CIDR
	} else {
		fields["subnetpool_id"], fields["prefixlen"] = poolID, 64
	}
	return createIn[Subnet](ctx, c, Subnets, "subnet "+s.Name, fields)
}

// FindIPv6Pool returns the IPv6 subnet pool with that ID or name.
func (c *Client) FindIPv6Pool(ctx context.Context, reference string) (SubnetPool, error) {
	return search[SubnetPool](ctx, c, SubnetPools, "IPv6 subnet pool", reference, url.Values{"ip_version": {"6"}})
}

// CreateNetwork makes a network.
func (c *Client) CreateNetwork(ctx context.Context, ownerTag OwnerTag, name string) (Network, error) {
	return createIn[Network](ctx, c, Networks, "network "+name, object{"name": name, "description": ownerTag})
}

// CreateNetworkWithin makes one whose MTU is at most that. Zero leaves it to the cloud.
func (c *Client) CreateNetworkWithin(ctx context.Context, ownerTag OwnerTag, name string, mtu int) (Network, error) {
	if mtu != 0 {
		made, err := createIn[Network](ctx, c, Networks, "network "+name, object{"name": name, "description": ownerTag, "mtu": mtu})
		// Neutron refuses more than the default, which it does not tell.
		if !HasStatus(err, http.StatusBadRequest) {
			return made, err
		}
	}
	return c.CreateNetwork(ctx, ownerTag, name)
}

// CreateSubnet makes an IPv4 subnet with DHCP. Without DNS servers, it uses the cloud's.
func (c *Client) CreateSubnet(ctx context.Context, s Subnet) (Subnet, error) {
	return createIn[Subnet](ctx, c, Subnets, "subnet "+s.Name, object{
		"name": s.Name, "description": s.OwnerTag, "network_id": s.NetworkID,
		"ip_version": 4, "cidr": s.CIDR, "dns_nameservers": orEmpty(s.DNSServers),
	})
}

// CreateSplitSubnet makes a subnet without DHCP, on which Neutron hands out only the addresses from first to the one before the gateway.
func (c *Client) CreateSplitSubnet(ctx context.Context, s Subnet, first netip.Addr) (Subnet, error) {
	return createIn[Subnet](ctx, c, Subnets, "subnet "+s.Name, object{
		"name": s.Name, "description": s.OwnerTag, "network_id": s.NetworkID, "ip_version": ipVersion(s.CIDR), "cidr": s.CIDR,
		"enable_dhcp": false, "gateway_ip": s.Gateway, "allocation_pools": []object{{"start": first, "end": s.Gateway.Prev()}},
	})
}

// SetDNSServers replaces a subnet's DNS servers.
func (c *Client) SetDNSServers(ctx context.Context, s Subnet, servers []string) (Subnet, error) {
	return updateIn[Subnet](ctx, c, Subnets, s.ID, "setting the DNS servers of subnet "+s.Name, object{"dns_nameservers": orEmpty(servers)})
}

// orEmpty makes JSON's [] of what would be null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

// FindNetwork returns the network with that ID or name.
func (c *Client) FindNetwork(ctx context.Context, reference string) (Network, error) {
	return search[Network](ctx, c, Networks, "network", reference, url.Values{})
}

// FindSubnet returns the IPv4 subnet with that ID or name, on a network if one is given.
func (c *Client) FindSubnet(ctx context.Context, networkID, reference string) (Subnet, error) {
	kind, query := "IPv4 subnet", url.Values{"ip_version": {"4"}}
	if networkID != "" {
		kind, query["network_id"] = "IPv4 subnet of that network", []string{networkID}
	}
	return search[Subnet](ctx, c, Subnets, kind, reference, query)
}

// FindAnySubnet returns the subnet with that ID or name, of either address family.
func (c *Client) FindAnySubnet(ctx context.Context, reference string) (Subnet, error) {
	return search[Subnet](ctx, c, Subnets, "subnet", reference, url.Values{})
}

// SubnetsOf lists a network's IPv4 subnets, or all that the project sees if networkID is empty.
func (c *Client) SubnetsOf(ctx context.Context, networkID string) ([]Subnet, error) {
	query := url.Values{"ip_version": {"4"}}
	if networkID != "" {
		query.Set("network_id", networkID)
	}
	return listWhere[Subnet](ctx, c, Subnets, query)
}

// AllSubnetsOf lists a network's subnets of both families.
func (c *Client) AllSubnetsOf(ctx context.Context, networkID string) ([]Subnet, error) {
	return listWhere[Subnet](ctx, c, Subnets, url.Values{"network_id": {networkID}})
}

// ExternalNetworks lists the networks that routers and floating IPs can use.
func (c *Client) ExternalNetworks(ctx context.Context) ([]Named, error) {
	return listWhere[Named](ctx, c, Networks, url.Values{"router:external": {"true"}})
}

// FreeAddresses counts those of an IPv4 subnet's allocation pools that no port has. On
// another project's network there can be fewer, as not all its ports are to be seen.
func (c *Client) FreeAddresses(ctx context.Context, networkID, subnetID string) (int, error) {
	subnet, err := getIn[struct {
		Pools []struct{ Start, End netip.Addr } `json:"allocation_pools"`
	}](ctx, c, Subnets, subnetID)
	if err != nil {
		return 0, err
	}
	ports, err := c.ListPorts(ctx, networkID)
	if err != nil {
		return 0, err
	}
	var builder netipx.IPSetBuilder
	for _, pool := range subnet.Pools {
		builder.AddRange(netipx.IPRangeFrom(pool.Start, pool.End))
	}
	for _, port := range ports {
		for _, ip := range port.FixedIPs {
			builder.Remove(ip.Address)
		}
	}
	set, err := builder.IPSet()
	if err != nil {
		return 0, err
	}
	free := 0
	for _, prefix := range set.Prefixes() {
		free += 1 << (32 - prefix.Bits())
	}
	return free, nil
}

// SubnetPool is a range that Neutron cuts subnets from.
type SubnetPool struct {
	Object
	Prefixes []netip.Prefix `json:"prefixes,omitempty"`
}

// CreateSubnetPool makes a pool whose subnets have a prefix of that many bits.
func (c *Client) CreateSubnetPool(ctx context.Context, ownerTag OwnerTag, name string, cidr netip.Prefix, bits int) (SubnetPool, error) {
	return createIn[SubnetPool](ctx, c, SubnetPools, "subnet pool "+name, object{
		"name": name, "description": ownerTag, "prefixes": []netip.Prefix{cidr}, "default_prefixlen": bits, "min_prefixlen": cidr.Bits(),
	})
}

// CreatePooledSubnet makes a subnet without DHCP, on the next free part of a pool's range.
func (c *Client) CreatePooledSubnet(ctx context.Context, network Network, poolID string, of netip.Prefix) (Subnet, error) {
	return createIn[Subnet](ctx, c, Subnets, "subnet "+network.Name, object{
		"name": network.Name, "description": network.OwnerTag, "network_id": network.ID, "ip_version": ipVersion(of), "subnetpool_id": poolID, "enable_dhcp": false,
	})
}
