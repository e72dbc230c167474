package cloud

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Tree is all that hangs from a load balancer.
type Tree struct {
	Listeners []Listener `json:"listeners,omitempty"`
	Pools     []Pool     `json:"pools,omitempty"`
}

// Pool returns the pool with that ID, or the zero one.
func (t Tree) Pool(id string) Pool {
	if i := slices.IndexFunc(t.Pools, func(p Pool) bool { return p.ID == id }); i >= 0 {
		return t.Pools[i]
	}
	return Pool{}
}

// PartKind is a kind of Octavia object, as a request's body names it.
type PartKind string

// The kinds that can be updated and deleted alone.
const (
	BalancerPart PartKind = "loadbalancer"
	ListenerPart PartKind = "listener"
	PoolPart     PartKind = "pool"
	MonitorPart  PartKind = "healthmonitor"
)

func (k PartKind) path() string { return "lbaas/" + string(k) + "s" }

// ReadTree reads a load balancer's parts with three calls and one for each pool.
func (c *Client) ReadTree(ctx context.Context, lb LoadBalancer) (Tree, error) {
	var tree Tree
	var monitors []Monitor
	var calls errgroup.Group
	calls.Go(func() (err error) {
		tree.Listeners, err = listParts(ctx, c, ListenerPart, "load_balancer_id", lb.ID, lb.ListenerRefs, func(l Listener) Part { return l.Part })
		return err
	})
	calls.Go(func() (err error) {
		if tree.Pools, err = listParts(ctx, c, PoolPart, "load_balancer_id", lb.ID, lb.PoolRefs, func(p Pool) Part { return p.Part }); err != nil {
			return err
		}
		var refs []Named
		for i := range tree.Pools {
			pool := &tree.Pools[i]
			if pool.MonitorID != "" {
				refs = append(refs, Named{ID: pool.MonitorID})
			}
			calls.Go(func() (err error) {
				pool.Members, err = list[Member](ctx, c.octavia, PoolPart.path()+"/"+pool.ID+"/members", "members", nil)
				return err
			})
		}
		monitors, err = listParts(ctx, c, MonitorPart, "tags", lb.Mark.Tag(), refs, func(m Monitor) Part { return m.Part })
		return err
	})
	if err := calls.Wait(); err != nil {
		return Tree{}, err
	}
	for i := range tree.Pools {
		pool := &tree.Pools[i]
		if j := slices.IndexFunc(monitors, func(m Monitor) bool { return m.ID == pool.MonitorID }); j >= 0 {
			pool.Monitor = monitors[j]
		}
		slices.SortFunc(pool.Members, func(a, b Member) int { return a.Target().Compare(b.Target()) })
		for j := range pool.Members {
			pool.Members[j].Name, pool.Members[j].Tags = "", nil // of no use, and there can be thousands
		}
	}
	slices.SortFunc(tree.Listeners, func(a, b Listener) int { return cmp.Or(a.Port-b.Port, cmp.Compare(a.Protocol, b.Protocol)) })
	return tree, nil
}

// listParts returns exactly the parts that their parent refers to, whatever the filter lets through or misses.
func listParts[T any](ctx context.Context, c *Client, kind PartKind, filter, value string, refs []Named, part func(T) Part) ([]T, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	query := c.inProject()
	query.Set(filter, value)
	listed, err := list[T](ctx, c.octavia, kind.path(), string(kind)+"s", query)
	if err != nil {
		return nil, err
	}
	var parts []T
	for _, ref := range refs {
		var found T
		if i := slices.IndexFunc(listed, func(t T) bool { return part(t).ID == ref.ID }); i >= 0 {
			found = listed[i]
		} else if found, err = get[T](ctx, c.octavia, "reading "+string(kind)+" "+ref.ID, kind.path()+"/"+ref.ID, string(kind)); ignoreNotFound(err) != nil {
			return nil, err
		}
		if p := part(found); p.ID != "" && p.Status != balancerDeleted {
			parts = append(parts, found)
		}
	}
	return parts, nil
}

func (s BalancerSpec) newListener(l Listener) object {
	return s.marked(l.Settings(), object{"protocol": l.Protocol, "protocol_port": l.Port})
}

func (s BalancerSpec) newPool(p Pool) object {
	return s.marked(p.Settings(), object{"protocol": p.Protocol})
}

func (s BalancerSpec) newMonitor(m Monitor) object {
	return s.marked(m.Settings(), object{"type": m.Type})
}

func (s BalancerSpec) members(p Pool) []object {
	members := make([]object, len(p.Members))
	for i, m := range p.Members {
		members[i] = s.marked(m.Settings(), object{"name": p.Name, "address": m.Address, "protocol_port": m.Port, "subnet_id": s.SubnetID})
	}
	return members
}

// CreateListener adds a listener that sends to an existing pool.
func (c *Client) CreateListener(ctx context.Context, s BalancerSpec, balancerID, poolID string, l Listener) error {
	fields := s.newListener(l)
	fields["loadbalancer_id"], fields["default_pool_id"] = balancerID, poolID
	_, err := create[Part](ctx, c.octavia, "creating listener "+l.Name, ListenerPart.path(), string(ListenerPart), fields)
	return err
}

// CreatePool adds an empty pool that no listener uses yet, and returns its ID.
func (c *Client) CreatePool(ctx context.Context, s BalancerSpec, balancerID string, p Pool) (string, error) {
	fields := s.newPool(p)
	fields["loadbalancer_id"] = balancerID
	made, err := create[Part](ctx, c.octavia, "creating pool "+p.Name, PoolPart.path(), string(PoolPart), fields)
	return made.ID, err
}

// CreateMonitor gives a pool its health monitor.
func (c *Client) CreateMonitor(ctx context.Context, s BalancerSpec, poolID string, m Monitor) error {
	fields := s.newMonitor(m)
	fields["pool_id"] = poolID
	_, err := create[Part](ctx, c.octavia, "creating monitor "+m.Name, MonitorPart.path(), string(MonitorPart), fields)
	return err
}

// SetMembers gives a pool the members of p in one call. Those that stay keep their connections.
func (c *Client) SetMembers(ctx context.Context, s BalancerSpec, poolID string, p Pool) error {
	members := s.members(p)
	for i, m := range p.Members {
		// Unlike a create call, this one must spell out what is to be cleared.
		maps.Copy(members[i], m.Settings())
	}
	return c.octavia.send(ctx, request{
		doing: "setting the members of pool " + p.Name, method: http.MethodPut,
		path: PoolPart.path() + "/" + poolID + "/members", body: object{"members": members},
	}, nil)
}

// UpdatePart changes some settings of a load balancer or of one of its parts.
func (c *Client) UpdatePart(ctx context.Context, kind PartKind, id string, settings Settings) error {
	_, err := update[Part](ctx, c.octavia, "updating "+string(kind)+" "+id, kind.path()+"/"+id, string(kind), settings)
	return err
}

// DeletePart removes a listener, a monitor, or a pool with its members and monitor.
func (c *Client) DeletePart(ctx context.Context, kind PartKind, part Part) error {
	return c.octavia.remove(ctx, "deleting "+string(kind)+" "+part.Name, kind.path()+"/"+part.ID)
}
