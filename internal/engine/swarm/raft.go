package swarm

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

const (
	// demotionTimeout covers an election, and the time that nodes get to report to its winner.
	demotionTimeout = time.Minute
	demotionPause   = 250 * time.Millisecond
)

// raft is the managers' Raft group. Whichever manager is asked passes the question
// to the leader, so what is said of one is the leader's view of it.
type raft struct {
	*api
	master string
}

// Store implements engine.API.
func (a *api) Store(master string) engine.Store { return raft{api: a, master: master} }

// CheckControlPlane implements engine.API. A manager is one program.
func (a *api) CheckControlPlane(ctx context.Context, master string) error {
	_, err := a.Store(master).Check(ctx)
	return err
}

// Members implements engine.Store.
func (r raft) Members(ctx context.Context) (members []engine.Member, err error) {
	nodes, err := r.list(ctx)
	for _, n := range nodes {
		if n.ManagerStatus != nil {
			address, _ := netip.ParseAddrPort(n.ManagerStatus.Addr) // a host name is not one of ours
			members = append(members, engine.Member{ID: n.ID, Name: n.name(), Address: address.Addr()})
		}
	}
	return members, err
}

// Check implements engine.Store. A leader without a quorum steps down.
func (r raft) Check(ctx context.Context) (leader string, err error) {
	nodes, err := r.list(ctx)
	if err != nil {
		return "", err
	}
	switch n := byName(nodes)[r.master]; {
	case n.ManagerStatus == nil || n.Spec.Role != roleManager:
		return "", fmt.Errorf("%s is not a manager of the swarm", r.master)
	case n.ManagerStatus.Reachability != "reachable":
		return "", fmt.Errorf("the swarm's leader cannot reach the manager %s", r.master)
	}
	i := slices.IndexFunc(nodes, func(n node) bool { return n.ManagerStatus != nil && n.ManagerStatus.Leader })
	if i < 0 {
		return "", fmt.Errorf("the manager %s has no leader", r.master)
	}
	return nodes[i].ID, nil
}

// HandOver implements engine.Store. Docker has no call for it: a leader hands over when it is demoted.
func (raft) HandOver(context.Context, engine.Member) error { return nil }

// Remove implements engine.Store.
func (r raft) Remove(ctx context.Context, member engine.Member) error {
	nodes, err := r.list(ctx)
	if i := slices.IndexFunc(nodes, func(n node) bool { return n.ID == member.ID }); i >= 0 {
		return r.demote(ctx, nodes[i])
	}
	return err
}

// demote makes a manager a worker. Docker only records the request, and a server that
// went before the group had let it go could take the quorum with it.
func (a *api) demote(ctx context.Context, manager node) error {
	if manager.ManagerStatus == nil {
		return nil
	}
	if err := a.update(ctx, manager, func(s *nodeSpec) { s.Role = roleWorker }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, demotionTimeout)
	defer cancel()
	return await(ctx, demotionPause, func() error {
		nodes, err := a.list(ctx)
		for _, n := range nodes {
			if n.ID == manager.ID && n.ManagerStatus != nil {
				return fmt.Errorf("%s is demoted, but has not left the Raft group", n.name())
			}
			if n.Status.State == "unknown" && n.name() != "" && n.ID != manager.ID {
				return fmt.Errorf("%s has not reported to the swarm's new leader", n.name())
			}
		}
		return err
	})
}
