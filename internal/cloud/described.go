package cloud

import "context"

// Described is an object that another program has made, and whose description is that program's ownership tag.
type Described struct {
	Named
	Description string `json:"description"`
	// SubnetID is that of a load balancer's VIP.
	SubnetID string `json:"vip_subnet_id"`
	// VIPPortID is set for a load balancer, and PortID for a floating IP.
	VIPPortID string `json:"vip_port_id"`
	PortID    string `json:"port_id"`
}

// Object returns what a delete call needs.
func (d Described) Object() Object { return Object{ID: d.ID, Name: d.Name} }

// MadeIn reports whether the agent in that cluster has made the object.
func (d Described) MadeIn(cluster Owner) bool {
	_, made := ParseOwnerTag(d.Description).MadeIn(cluster)
	return made
}

// ListDescribed lists the project's objects of one of Neutron's collections, or its load balancers.
func (c *Client) ListDescribed(ctx context.Context, in Collection) ([]Described, error) {
	if in == LoadBalancers {
		return list[Described](ctx, c.octavia, balancersPath, string(in), c.inProject())
	}
	return list[Described](ctx, c.neutron, string(in), in.key()+"s", c.inProject())
}
