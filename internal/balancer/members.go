package balancer

import (
	"context"
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// SwitchMembers returns the writes that start or stop the traffic to those addresses. The members stay.
func SwitchMembers(tree cloud.Tree, addresses []netip.Addr, up bool) (writes []Write) {
	verb := map[bool]string{true: "resume", false: "stop"}[up]
	for _, pool := range tree.Pools {
		for _, m := range pool.Members {
			if m.Enabled() != up && slices.Contains(addresses, m.Address) {
				writes = append(writes, Write{
					poolMembers.Update(pool.Name).To(m.Target().String()).As(verb + " the traffic of pool {name} to {value}"),
					func(ctx context.Context, c *cloud.Client) error { return c.SetMemberUp(ctx, pool, m, up) },
				})
			}
		}
	}
	return writes
}
