package cloud

import "context"

// Flavor is a Nova flavor.
type Flavor struct {
	Named
	Size
	DiskGiB int `json:"disk"`
}

// Size is what Nova's quotas count of a flavor.
type Size struct {
	VCPUs     int `json:"vcpus"`
	MemoryMiB int `json:"ram"`
}

// Amounts is what a server of that size takes.
func (s Size) Amounts() Amounts {
	return Amounts{ServerQuota: 1, CoreQuota: s.VCPUs, MemoryQuota: s.MemoryMiB}
}

// Flavors lists the flavors that the project may use.
func (c *Client) Flavors(ctx context.Context) ([]Flavor, error) {
	return list[Flavor](ctx, c.nova, "flavors/detail", "flavors", nil)
}
