package cloud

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

// Owned is Object with the ownership tag, if the description is one.
func (d Described) Owned() Object { return Object{ID: d.ID, OwnerTag: ParseOwnerTag(d.Description)} }

// MadeIn reports whether the agent in that cluster has made the object.
func (d Described) MadeIn(cluster Owner) bool {
	_, made := ParseOwnerTag(d.Description).MadeIn(cluster)
	return made
}
