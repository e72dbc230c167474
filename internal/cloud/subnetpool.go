package cloud

import (
	"context"
	"net/netip"
)

// SubnetPool is a range that Neutron cuts subnets from.
type SubnetPool struct{ Object }

// ListSubnetPools lists the project's subnet pools.
func (c *Client) ListSubnetPools(ctx context.Context) ([]SubnetPool, error) {
	return list[SubnetPool](ctx, c.neutron, "subnetpools", "subnetpools", c.inProject())
}

// CreateSubnetPool makes a pool whose subnets have a prefix of that many bits.
func (c *Client) CreateSubnetPool(ctx context.Context, ownerTag OwnerTag, name string, cidr netip.Prefix, bits int) (SubnetPool, error) {
	return create[SubnetPool](ctx, c.neutron, "creating subnet pool "+name, "subnetpools", "subnetpool", object{
		"name": name, "description": ownerTag, "prefixes": []netip.Prefix{cidr}, "default_prefixlen": bits, "min_prefixlen": cidr.Bits(),
	})
}

// CreatePooledSubnet makes a subnet without DHCP, on the pool's next free range.
func (c *Client) CreatePooledSubnet(ctx context.Context, network Network, poolID string) (Subnet, error) {
	return create[Subnet](ctx, c.neutron, "creating subnet "+network.Name, "subnets", "subnet", object{
		"name": network.Name, "description": network.OwnerTag, "network_id": network.ID, "ip_version": 4, "subnetpool_id": poolID, "enable_dhcp": false,
	})
}
