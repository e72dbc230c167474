package cloud

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"github.com/samber/lo"
)

func (s BalancerSpec) newListener(l Listener) object {
	return s.tagged(l.Settings(), object{"protocol": l.Protocol, "protocol_port": l.Port})
}

func (s BalancerSpec) newPool(p Pool) object {
	return s.tagged(p.Settings(), object{"protocol": p.Protocol, "tags": s.Tags(p.Tags)})
}

func (s BalancerSpec) wholePool(p Pool, _ int) object {
	fields := s.newPool(p)
	if fields["members"] = s.members(p); p.Monitor.Type != "" {
		fields["healthmonitor"] = s.newMonitor(p.Monitor)
	}
	return fields
}

func (s BalancerSpec) newMonitor(m Monitor) object {
	return s.tagged(m.Settings(), object{"type": m.Type})
}

func (s BalancerSpec) members(p Pool) []object {
	return lo.Map(p.Members, func(m Member, _ int) object {
		return s.tagged(m.Settings(), object{"name": p.Name, "address": m.Address, "protocol_port": m.Port, "subnet_id": cmp.Or(m.SubnetID, s.SubnetID)})
	})
}

// CreateListener adds a listener without policies, which sends to an existing pool if any, and returns its ID.
func (c *Client) CreateListener(ctx context.Context, s BalancerSpec, balancerID, poolID string, l Listener) (string, error) {
	fields := s.newListener(l)
	if fields["loadbalancer_id"] = balancerID; poolID != "" {
		fields["default_pool_id"] = poolID
	}
	made, err := createIn[Part](ctx, c, Listeners, "listener "+l.Name, fields)
	return made.ID, err
}

// CreatePool adds an empty pool that no listener uses yet, and returns its ID.
func (c *Client) CreatePool(ctx context.Context, s BalancerSpec, balancerID string, p Pool) (string, error) {
	fields := s.newPool(p)
	fields["loadbalancer_id"] = balancerID
	made, err := createIn[Part](ctx, c, Pools, "pool "+p.Name, fields)
	return made.ID, err
}

// CreateMonitor gives a pool its health monitor.
func (c *Client) CreateMonitor(ctx context.Context, s BalancerSpec, poolID string, m Monitor) error {
	fields := s.newMonitor(m)
	fields["pool_id"] = poolID
	_, err := createIn[Part](ctx, c, Monitors, "monitor "+m.Name, fields)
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
		path: string(Pools) + "/" + poolID + "/members", body: object{"members": members},
	}, nil)
}

// SetMemberUp lets a pool send to a member, or stops it.
func (c *Client) SetMemberUp(ctx context.Context, pool Pool, m Member, up bool) error {
	_, err := update[Part](ctx, c.octavia, "updating member "+m.Target().String()+" of pool "+pool.Name,
		string(Pools)+"/"+pool.ID+"/members/"+m.ID, "member", object{"admin_state_up": up})
	return ignoreNotFound(err)
}

// UpdatePart changes some settings of a load balancer or of one of its parts.
func (c *Client) UpdatePart(ctx context.Context, in Collection, id string, settings Settings) error {
	_, err := updateIn[Part](ctx, c, in, id, "updating "+in.key()+" "+id, settings)
	return err
}
