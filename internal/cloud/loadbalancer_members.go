package cloud

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
)

// Octavia lists members only by pool. But it changes none without changing its pool, and one call has the statuses of all.

const octaviaTime = "2006-01-02T15:04:05"

// readMembers fills those in, and zeroes a pool that has gone.
func (c *Client) readMembers(ctx context.Context, lb LoadBalancer, pools []Pool) error {
	unchanged := func(p Pool) bool { return sharing(ctx) && p.Updated != "" && p.Updated == lb.Tree.Pool(p.ID).Updated }
	var statuses Tree
	if lo.CountBy(pools, unchanged) > 1 {
		statuses, _ = c.ReadStatuses(ctx, lb) // without them, the lists do
	}
	var calls errgroup.Group
	for i, pool := range pools {
		now := statuses.Pool(pool.ID)
		if members, same := withStatuses(lb.Tree.Pool(pool.ID).Members, now.Members); same && unchanged(pool) && now.Status == BalancerActive {
			pools[i].Members = members
		} else {
			calls.Go(func() error { return c.listMembers(ctx, &pools[i]) })
		}
	}
	return calls.Wait()
}

// withStatuses brings those of the known members up to date, if they are still the same members.
func withStatuses(known, now []Member) (members []Member, same bool) {
	members, byID := slices.Clone(known), lo.KeyBy(now, func(m Member) string { return m.ID })
	for i := range members {
		seen, found := byID[members[i].ID]
		if !found {
			return nil, false
		}
		members[i].Status, members[i].OperatingStatus = seen.Status, seen.OperatingStatus
	}
	return members, len(known) == len(now)
}

func (c *Client) listMembers(ctx context.Context, pool *Pool) (err error) {
	// The time has whole seconds, so until that one is over by Octavia's clock, another change would not show.
	if at, err := time.Parse(octaviaTime, pool.Updated); err != nil || c.octavia.clock.Load() <= at.Unix() || pool.Status != BalancerActive {
		pool.Updated = ""
	}
	pool.Members, err = list[Member](ctx, c.octavia, string(Pools)+"/"+pool.ID+"/members", "members", nil)
	if HasStatus(err, http.StatusNotFound) {
		// Its deletion may have ended since it was listed.
		if _, again := getIn[Pool](ctx, c, Pools, pool.ID); HasStatus(again, http.StatusNotFound) {
			*pool = Pool{}
			return nil
		}
	}
	return err
}
