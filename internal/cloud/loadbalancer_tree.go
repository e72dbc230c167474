package cloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

// Tree is all that hangs from a load balancer.
type Tree struct {
	Listeners []Listener `json:"listeners,omitempty"`
	Pools     []Pool     `json:"pools,omitempty"`
}

// Pool returns the pool with that ID, or the zero one.
func (t Tree) Pool(id string) Pool {
	return lo.FindOrElse(t.Pools, Pool{}, func(p Pool) bool { return p.ID == id })
}

// ReadTree reads a load balancer's parts with three calls, one for each pool, and one for each policy and its listener.
// A refresh goes by the tree that the load balancer has from before, to spare the calls for the pools.
func (c *Client) ReadTree(ctx context.Context, lb LoadBalancer) (Tree, error) {
	var tree Tree
	var monitors []Monitor
	var calls errgroup.Group
	calls.Go(func() (err error) {
		tree.Listeners, err = listParts(ctx, c, Listeners, "load_balancer_id", lb.ID, lb.ListenerRefs, func(l Listener) Part { return l.Part })
		for i, l := range tree.Listeners {
			if l.ReadsHTTP() {
				calls.Go(func() error { return c.readPolicies(ctx, &tree.Listeners[i]) })
			}
		}
		return err
	})
	calls.Go(func() (err error) {
		if tree.Pools, err = listParts(ctx, c, Pools, "load_balancer_id", lb.ID, lb.PoolRefs, func(p Pool) Part { return p.Part }); err != nil {
			return err
		}
		refs := lo.FilterMap(tree.Pools, func(p Pool, _ int) (Named, bool) { return Named{ID: p.MonitorID}, p.MonitorID != "" })
		calls.Go(func() error { return c.readMembers(ctx, lb, tree.Pools) })
		monitors, err = listParts(ctx, c, Monitors, "tags", lb.OwnerTag.Tag(), refs, func(m Monitor) Part { return m.Part })
		return err
	})
	if err := calls.Wait(); err != nil {
		return Tree{}, err
	}
	tree.Pools = slices.DeleteFunc(tree.Pools, func(p Pool) bool { return p.ID == "" })
	for i := range tree.Pools {
		pool := &tree.Pools[i]
		if j := slices.IndexFunc(monitors, func(m Monitor) bool { return m.ID == pool.MonitorID }); j >= 0 {
			pool.Monitor = monitors[j]
		}
		slices.SortFunc(pool.Members, func(a, b Member) int { return a.Target().Compare(b.Target()) })
		for j := range pool.Members {
			pool.Members[j].Name, pool.Members[j].Tags = "", nil // of no use, and there can be thousands
			if pool.Members[j].SubnetID == lb.SubnetID {
				pool.Members[j].SubnetID = ""
			}
		}
	}
	slices.SortFunc(tree.Listeners, func(a, b Listener) int { return cmp.Or(a.Port-b.Port, cmp.Compare(a.Protocol, b.Protocol)) })
	return tree, nil
}

// ReadStatuses is ReadTree in one call, for the parts' statuses alone. It lacks the pools that no listener has.
func (c *Client) ReadStatuses(ctx context.Context, lb LoadBalancer) (tree Tree, err error) {
	type pool struct {
		Part
		Monitor Monitor  `json:"health_monitor"`
		Members []Member `json:"members"`
	}
	type listener struct {
		Part
		Pools []pool `json:"pools"`
	}
	statuses, err := get[map[string]struct{ Listeners []listener }](ctx, c.octavia, "reading the statuses of load balancer "+lb.Name, string(LoadBalancers)+"/"+lb.ID+"/status", "statuses")
	for _, l := range statuses["loadbalancer"].Listeners {
		tree.Listeners = append(tree.Listeners, Listener{Part: l.Part})
		for _, p := range l.Pools {
			tree.Pools = append(tree.Pools, Pool{Part: p.Part, Monitor: p.Monitor, Members: p.Members})
		}
	}
	return tree, err
}

// listParts returns exactly the parts that their parent refers to, whatever the filter lets through or misses.
func listParts[T any](ctx context.Context, c *Client, in Collection, filter, value string, refs []Named, part func(T) Part) ([]T, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	query := c.inProject()
	query.Set(filter, value)
	listed, err := listWhere[T](ctx, c, in, query)
	if err != nil {
		return nil, err
	}
	var parts []T
	for _, ref := range refs {
		found, isListed := lo.Find(listed, func(t T) bool { return part(t).ID == ref.ID })
		if !isListed {
			if found, err = getIn[T](ctx, c, in, ref.ID); ignoreNotFound(err) != nil {
				return nil, err
			}
		}
		if p := part(found); p.ID != "" && p.Status != balancerDeleted {
			parts = append(parts, found)
		}
	}
	return parts, nil
}
