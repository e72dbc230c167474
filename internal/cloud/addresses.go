package cloud

import (
	"context"
	"net/netip"

	"go4.org/netipx"
)

// FreeAddresses counts those of an IPv4 subnet's allocation pools that no port has. On
// another project's network there can be fewer, as not all its ports are to be seen.
func (c *Client) FreeAddresses(ctx context.Context, networkID, subnetID string) (int, error) {
	subnet, err := get[struct {
		Pools []struct{ Start, End netip.Addr } `json:"allocation_pools"`
	}](ctx, c.neutron, "reading subnet "+subnetID, "subnets/"+subnetID, "subnet")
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
