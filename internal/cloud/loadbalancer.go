package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/samber/lo"
)

// The provisioning states of a load balancer or its parts that the provider acts on.
const (
	BalancerActive   = "ACTIVE"
	BalancerFailed   = "ERROR"
	BalancerUpdating = "PENDING_UPDATE"
	BalancerDeleting = "PENDING_DELETE"
	balancerDeleted  = "DELETED"
)

// UnfinishedTag is on a service's load balancer until its Create has succeeded. It is a stored format.
const UnfinishedTag = "bay-unfinished"

// LoadBalancer is an Octavia load balancer.
type LoadBalancer struct {
	Object
	State
	Provider  string     `json:"provider"`
	FlavorID  string     `json:"flavor_id,omitempty"`
	Zone      string     `json:"availability_zone,omitempty"`
	NetworkID string     `json:"vip_network_id,omitempty"`
	SubnetID  string     `json:"vip_subnet_id"`
	VIP       netip.Addr `json:"vip_address"`
	VIPPortID string     `json:"vip_port_id"`
	MoreVIPs  []FixedIP  `json:"additional_vips,omitempty"`
	// Created sorts by time.
	Created      string  `json:"created_at,omitempty"`
	ListenerRefs []Named `json:"listeners,omitempty"`
	PoolRefs     []Named `json:"pools,omitempty"`
	// Untagged means that the description was edited, and OwnerTag is the one in the tags.
	Untagged bool `json:"defaced,omitempty"`
	// Tree is filled in by ReadTree.
	Tree Tree `json:"tree,omitzero"`
}

// SecondVIP returns the IPv6 one of a dual-stack load balancer, or the zero one.
func (lb LoadBalancer) SecondVIP() FixedIP { return lo.FirstOrEmpty(lb.MoreVIPs) }

// State is how a load balancer or one of its parts is doing.
type State struct {
	Status          string `json:"provisioning_status,omitempty"`
	OperatingStatus string `json:"operating_status,omitempty"`
	// Up is true if unset.
	Up *bool `json:"admin_state_up,omitempty"`
}

// Enabled reports whether it is meant to carry traffic.
func (s State) Enabled() bool { return s.Up == nil || *s.Up }

// MayServe is false once Octavia's health checks say that no traffic passes. One whose last change has failed may well go on serving.
func (lb LoadBalancer) MayServe() bool {
	return lb.Status == BalancerActive || (lb.Status == BalancerFailed && lb.OperatingStatus != "ERROR" && lb.OperatingStatus != "OFFLINE")
}

// Settings returns what can be changed on the load balancer itself.
func (lb LoadBalancer) Settings() Settings {
	s := Settings{"name": lb.Name, "description": lb.OwnerTag.String(), "admin_state_up": lb.Enabled()}
	if lb.Untagged {
		s["description"] = ""
	}
	return s
}

// WithOwnerFromTags returns the load balancer with the ownership tag in its tags, if its description has none.
func (lb LoadBalancer) WithOwnerFromTags() LoadBalancer {
	for _, tag := range lb.Tags {
		if ownerTag := ParseOwnerTag(tag); lb.OwnerTag.ID == "" && ownerTag.ID != "" {
			lb.OwnerTag, lb.Untagged = ownerTag, true
		}
	}
	return lb
}

// Unfinished reports whether the load balancer has UnfinishedTag.
func (lb LoadBalancer) Unfinished() bool { return slices.Contains(lb.Tags, UnfinishedTag) }

// BalancerSpec describes a load balancer. What is unset is left to Octavia.
type BalancerSpec struct {
	OwnerTag  OwnerTag   `json:"mark"`
	Name      string     `json:"name"`
	NetworkID string     `json:"network_id"`
	SubnetID  string     `json:"subnet_id"`
	Provider  string     `json:"provider,omitempty"`
	FlavorID  string     `json:"flavor_id,omitempty"`
	Zone      string     `json:"zone,omitempty"`
	VIP       netip.Addr `json:"vip,omitzero"`
	// VIPPortID is a port that the user lends, in place of Octavia's own.
	VIPPortID string `json:"vip_port_id,omitempty"`
	// SecondVIP has a subnet if the load balancer is dual-stack.
	SecondVIP FixedIP `json:"second_vip,omitzero"`
	Routes    []Route `json:"routes"`
	// PolicyPools are those that only policies send to.
	PolicyPools []Pool `json:"policy_pools,omitempty"`
	// Unfinished makes the create call add UnfinishedTag.
	Unfinished bool `json:"-"`
}

// Route is a listener with the pool that it sends to, which has no name if there is none.
type Route struct {
	Listener Listener `json:"listener"`
	Pool     Pool     `json:"pool"`
}

// Pools returns them all.
func (s BalancerSpec) Pools() []Pool {
	return append(lo.FilterMap(s.Routes, func(r Route, _ int) (Pool, bool) { return r.Pool, r.Pool.Name != "" }), s.PolicyPools...)
}

// Settings returns those of the load balancer itself.
func (s BalancerSpec) Settings() Settings {
	return LoadBalancer{Object: Object{Name: s.Name, OwnerTag: s.OwnerTag}}.Settings()
}

// ListLoadBalancers lists those with an owner's tag, or the project's for the zero Owner.
func (c *Client) ListLoadBalancers(ctx context.Context, owner Owner) ([]LoadBalancer, error) {
	query := c.inProject()
	if owner.ID != "" {
		query.Set("tags", owner.Tag())
	}
	all, err := listWhere[LoadBalancer](ctx, c, LoadBalancers, query)
	return slices.DeleteFunc(all, func(lb LoadBalancer) bool { return lb.Status == balancerDeleted }), err
}

// GetLoadBalancer returns a load balancer without its tree, or the zero one if it is gone.
func (c *Client) GetLoadBalancer(ctx context.Context, id string) (LoadBalancer, error) {
	lb, err := getIn[LoadBalancer](ctx, c, LoadBalancers, id)
	if lb.Status == balancerDeleted {
		return LoadBalancer{}, nil
	}
	return lb, ignoreNotFound(err)
}

// BalancerTurn waits until no other caller of this client is creating a load balancer.
// Octavia locks the project for each such call, and answers 503 to one that has queued too long.
func (c *Client) BalancerTurn(ctx context.Context) (done func(), err error) {
	select {
	case c.balancerTurn <- struct{}{}:
		return func() { <-c.balancerTurn }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for other load balancers to be created: %w", context.Cause(ctx))
	}
}

// CreateLoadBalancer makes the whole tree in one call, and does not wait for it.
func (c *Client) CreateLoadBalancer(ctx context.Context, s BalancerSpec) (LoadBalancer, error) {
	listeners := []object{}
	for _, route := range s.Routes {
		listener := s.newListener(route.Listener)
		if route.Pool.Name != "" {
			listener["default_pool"] = s.wholePool(route.Pool, 0)
		}
		if policies := route.Listener.Policies; len(policies) > 0 {
			listener["l7policies"] = lo.Map(policies, s.wholePolicy)
		}
		listeners = append(listeners, listener)
	}
	fields := s.tagged(s.Settings(), object{
		"vip_subnet_id": s.SubnetID, "provider": s.Provider, "flavor_id": s.FlavorID, "availability_zone": s.Zone, "listeners": listeners,
		"vip_port_id": s.VIPPortID,
	})
	if len(s.PolicyPools) > 0 {
		fields["pools"] = lo.Map(s.PolicyPools, s.wholePool)
	}
	if s.SecondVIP.SubnetID != "" {
		fields["additional_vips"] = []FixedIP{s.SecondVIP}
	}
	if s.Unfinished {
		fields["tags"] = s.Tags([]string{UnfinishedTag})
	}
	if s.VIP.IsValid() {
		fields["vip_address"] = s.VIP
	}
	return createIn[LoadBalancer](ctx, c, LoadBalancers, "load balancer "+s.Name, fields)
}

// Tags returns the owner's tags, after those of the present ones that are not the provider's.
func (s BalancerSpec) Tags(present []string) []string {
	others := slices.DeleteFunc(slices.Clone(present), func(tag string) bool { return tag == s.OwnerTag.Tag() || ParseOwnerTag(tag).ID != "" })
	return append(others, s.OwnerTag.Tag(), s.OwnerTag.String())
}

// tagged returns the body of a create call: the settings that are set, with the owner's tags.
func (s BalancerSpec) tagged(settings Settings, more object) object {
	fields := object{"tags": s.Tags(nil)}
	maps.Copy(fields, settings)
	maps.Copy(fields, more)
	// An older Octavia refuses a field that it does not know, even an empty one.
	maps.DeleteFunc(fields, func(_ string, value any) bool {
		list, isList := value.([]string)
		return value == nil || value == "" || (isList && len(list) == 0)
	})
	return fields
}

// DeleteLoadBalancer starts to delete a load balancer with all its parts.
func (c *Client) DeleteLoadBalancer(ctx context.Context, lb LoadBalancer) error {
	return c.octavia.remove(ctx, "deleting load balancer "+lb.Name, string(LoadBalancers)+"/"+lb.ID+"?cascade=true")
}

// BalancerFlavors lists those of Octavia's flavors that are enabled.
func (c *Client) BalancerFlavors(ctx context.Context) ([]Named, error) {
	return c.offered(ctx, "lbaas/flavors", "flavors")
}

// BalancerZones lists those of Octavia's availability zones that are enabled.
func (c *Client) BalancerZones(ctx context.Context) ([]Named, error) {
	return namedByName(c.offered(ctx, "lbaas/availabilityzones", "availability_zones"))
}

func (c *Client) offered(ctx context.Context, path, key string) ([]Named, error) {
	type offering struct {
		Named
		Enabled bool `json:"enabled"`
	}
	all, err := list[offering](ctx, c.octavia, path, key, nil)
	return lo.FilterMap(all, func(o offering, _ int) (Named, bool) { return o.Named, o.Enabled }), err
}

// namedByName is for kinds whose name is their ID.
func namedByName(all []Named, err error) ([]Named, error) {
	for i := range all {
		all[i].ID = all[i].Name
	}
	return all, err
}
