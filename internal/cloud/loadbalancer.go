package cloud

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// The provisioning states of a load balancer that the provider acts on.
const (
	BalancerActive   = "ACTIVE"
	BalancerFailed   = "ERROR"
	BalancerDeleting = "PENDING_DELETE"
	balancerDeleted  = "DELETED"
)

// OVN is the Octavia provider that only rewrites packets. It keeps the client's
// address, and has no allow-lists, timeouts, round robin or HTTP monitors.
const OVN = "ovn"

const balancersPath = "lbaas/loadbalancers"

// LoadBalancer is an Octavia load balancer with one TCP listener.
type LoadBalancer struct {
	Object
	Status    string     `json:"provisioning_status"`
	Provider  string     `json:"provider"`
	VIP       netip.Addr `json:"vip_address"`
	VIPPortID string     `json:"vip_port_id"`
	Listeners []Named    `json:"listeners,omitempty"`
	// Tree is filled in by ReadTree.
	Tree Tree `json:"tree,omitzero"`
}

// Tree is what hangs from a load balancer's listener. A missing part has no ID.
type Tree struct {
	ListenerID string           `json:"listener_id"`
	Sources    []string         `json:"sources,omitempty"`
	PoolID     string           `json:"pool_id"`
	MonitorID  string           `json:"monitor_id"`
	Members    []netip.AddrPort `json:"members"`
}

// BalancerSpec describes a load balancer that passes one TCP port on.
type BalancerSpec struct {
	Mark     Mark
	Name     string
	SubnetID string
	// Provider and VIP are left to Octavia if unset.
	Provider string
	VIP      netip.Addr
	Port     int
	Members  []netip.AddrPort
	// Sources is the allow-list; none admits everyone.
	Sources     []string
	IdleTimeout time.Duration
	// HealthPath is asked for over HTTPS; without one, a connection is enough.
	HealthPath string
}

// ListLoadBalancers lists the load balancers that have an owner's tag.
func (c *Client) ListLoadBalancers(ctx context.Context, owner Owner) ([]LoadBalancer, error) {
	query := c.inProject()
	query.Set("tags", owner.Tag())
	all, err := list[LoadBalancer](ctx, c.octavia, balancersPath, "loadbalancers", query)
	return slices.DeleteFunc(all, func(lb LoadBalancer) bool { return lb.Status == balancerDeleted }), err
}

// BalancerStatus returns a load balancer's provisioning state, or "" once it is gone.
func (c *Client) BalancerStatus(ctx context.Context, lb LoadBalancer) (string, error) {
	now, err := get[LoadBalancer](ctx, c.octavia, "reading load balancer "+lb.Name, balancersPath+"/"+lb.ID, "loadbalancer")
	if now.Status == balancerDeleted {
		return "", nil
	}
	return now.Status, ignoreNotFound(err)
}

// ReadTree returns what hangs from the load balancer's listener on a port.
func (c *Client) ReadTree(ctx context.Context, lb LoadBalancer, port int) (Tree, error) {
	type listener struct {
		Port    int      `json:"protocol_port"`
		Sources []string `json:"allowed_cidrs"`
		PoolID  string   `json:"default_pool_id"`
	}
	type pool struct {
		MonitorID string `json:"healthmonitor_id"`
	}
	type member struct {
		Address netip.Addr `json:"address"`
		Port    uint16     `json:"protocol_port"`
	}
	var tree Tree
	for _, ref := range lb.Listeners {
		l, err := get[listener](ctx, c.octavia, "reading a listener of "+lb.Name, "lbaas/listeners/"+ref.ID, "listener")
		if err != nil {
			return Tree{}, err
		}
		if l.Port == port {
			tree = Tree{ListenerID: ref.ID, Sources: l.Sources, PoolID: l.PoolID}
		}
	}
	if tree.PoolID == "" {
		return tree, nil
	}
	p, err := get[pool](ctx, c.octavia, "reading the pool of "+lb.Name, "lbaas/pools/"+tree.PoolID, "pool")
	if err != nil {
		return Tree{}, err
	}
	tree.MonitorID = p.MonitorID
	members, err := list[member](ctx, c.octavia, "lbaas/pools/"+tree.PoolID+"/members", "members", nil)
	for _, m := range members {
		tree.Members = append(tree.Members, netip.AddrPortFrom(m.Address, m.Port))
	}
	return tree, err
}

// CreateLoadBalancer makes the whole tree in one call, and does not wait for it.
func (c *Client) CreateLoadBalancer(ctx context.Context, s BalancerSpec) (LoadBalancer, error) {
	pool := s.part(object{"protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT", "members": s.members(), "healthmonitor": s.monitor()})
	listener := s.part(object{"protocol": "TCP", "protocol_port": s.Port, "default_pool": pool})
	if s.Provider != OVN {
		pool["lb_algorithm"] = "ROUND_ROBIN"
		listener["timeout_client_data"] = s.IdleTimeout.Milliseconds()
		listener["timeout_member_data"] = s.IdleTimeout.Milliseconds()
	}
	if len(s.Sources) > 0 {
		listener["allowed_cidrs"] = s.Sources
	}
	fields := s.part(object{"description": s.Mark, "vip_subnet_id": s.SubnetID, "listeners": []object{listener}})
	setUnlessEmpty(fields, "provider", s.Provider)
	if s.VIP.IsValid() {
		fields["vip_address"] = s.VIP
	}
	return create[LoadBalancer](ctx, c.octavia, "creating load balancer "+s.Name, balancersPath, "loadbalancer", fields)
}

// RefusedByOVN reports whether a create call failed because the cloud's default
// provider is OVN. No API tells a member which provider is the default.
func RefusedByOVN(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == http.StatusNotImplemented && strings.Contains(e.Message, "'"+OVN+"'")
}

// SetMembers replaces the members of the load balancer's pool.
func (c *Client) SetMembers(ctx context.Context, lb LoadBalancer, s BalancerSpec) error {
	return c.octavia.send(ctx, request{
		doing: "setting the members of load balancer " + lb.Name, method: http.MethodPut,
		path: "lbaas/pools/" + lb.Tree.PoolID + "/members", body: object{"members": s.members()},
	}, nil)
}

// SetSources replaces the listener's allow-list.
func (c *Client) SetSources(ctx context.Context, lb LoadBalancer, s BalancerSpec) error {
	_, err := update[Object](ctx, c.octavia, "setting the allowed ranges of load balancer "+lb.Name,
		"lbaas/listeners/"+lb.Tree.ListenerID, "listener", object{"allowed_cidrs": orEmpty(s.Sources)})
	return err
}

// CreateMonitor gives the load balancer's pool its health monitor.
func (c *Client) CreateMonitor(ctx context.Context, lb LoadBalancer, s BalancerSpec) error {
	fields := s.monitor()
	fields["pool_id"] = lb.Tree.PoolID
	_, err := create[Object](ctx, c.octavia, "creating the monitor of load balancer "+lb.Name, "lbaas/healthmonitors", "healthmonitor", fields)
	return err
}

// DeleteLoadBalancer starts to delete a load balancer with all its parts.
func (c *Client) DeleteLoadBalancer(ctx context.Context, lb LoadBalancer) error {
	return c.octavia.remove(ctx, "deleting load balancer "+lb.Name, balancersPath+"/"+lb.ID+"?cascade=true")
}

// part names and marks one part of the tree.
func (s BalancerSpec) part(fields object) object {
	fields["name"], fields["tags"] = s.Name, []string{s.Mark.Tag(), s.Mark.String()}
	return fields
}

func (s BalancerSpec) members() []object {
	members := make([]object, len(s.Members))
	for i, m := range s.Members {
		members[i] = s.part(object{"address": m.Addr(), "protocol_port": m.Port(), "subnet_id": s.SubnetID})
	}
	return members
}

// monitor takes a member out within about ten seconds, and back at its first good answer.
func (s BalancerSpec) monitor() object {
	monitor := s.part(object{"type": "TCP", "delay": 3, "timeout": 3, "max_retries": 1, "max_retries_down": 3})
	if s.HealthPath != "" && s.Provider != OVN {
		monitor["type"], monitor["url_path"] = "HTTPS", s.HealthPath
		monitor["http_method"], monitor["expected_codes"] = http.MethodGet, "200"
	}
	return monitor
}
