package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// quorum is etcd, or Swarm's Raft group, as its healthy masters have just shown it.
// Each step asks for one first, so it can be repeated after any interruption.
type quorum struct {
	*task.Env
	api     engine.API
	healthy model.Nodes
	members []engine.Member
	leader  string
}

// awaitQuorum waits until every master that has a working server is healthy,
// except those and the ones whose servers are excused.
func awaitQuorum(ctx context.Context, e *task.Env, excused map[string]bool, except ...spec.Node) (q quorum, err error) {
	q = quorum{Env: e, healthy: e.Present().Masters().Without(except...).Except(func(n spec.Node) bool { return e.Failed(n) || excused[e.Server(n).ID] })}
	if q.api, err = e.API(); err != nil {
		return q, err
	}
	if len(q.healthy) == 0 {
		return q, fmt.Errorf("no master would be left that works, so %s's members stay as they are", e.Spec.Traits().StoreName)
	}
	err = e.RetryFor(ctx, task.HealthTimeout, "the masters to be healthy", func() (err error) {
		if err := machine.CheckReady(ctx, q.api, q.healthy); err != nil {
			return err
		}
		for _, master := range q.healthy {
			if err := q.api.CheckControlPlane(ctx, master.Name); err != nil {
				return err
			}
			if q.leader, err = q.api.Store(master.Name).Check(ctx); err != nil {
				return err
			}
		}
		q.members, err = q.api.Store(q.healthy[0].Name).Members(ctx)
		return err
	})
	if err != nil {
		return q, fmt.Errorf("the masters change only while all the others are healthy: %w. Fix that master, or name it in rebuild", err)
	}
	return q, nil
}

// isOn goes by the address as well, since a member that has never started has no name.
func (q quorum) isOn(m engine.Member, master spec.Node) bool {
	address := q.Port(master).Address()
	return m.Name == master.Name || (m.Name == "" && address.IsValid() && m.Address == address)
}

func (q quorum) memberOn(master spec.Node) (member engine.Member, found bool) {
	return lo.Find(q.members, func(m engine.Member) bool { return q.isOn(m, master) })
}

// expel takes a member out, if the healthy masters are a majority without it.
func (q quorum) expel(ctx context.Context, member engine.Member) error {
	name, store := q.Spec.Traits().StoreName, q.api.Store(q.healthy[0].Name)
	voters := slices.DeleteFunc(slices.Clone(q.members), func(m engine.Member) bool { return m.Learner || m.ID == member.ID })
	if 2*len(q.healthy) <= len(voters) {
		return fmt.Errorf("only %d of the %d members that %s would have left are healthy, so none is removed; repair the masters first", len(q.healthy), len(voters), name)
	}
	// etcd refuses for the first seconds after any change, and a reply can be lost.
	return q.RetryFor(ctx, task.APITimeout, name+" to remove the member at "+member.Address.String(), func() error {
		members, err := store.Members(ctx)
		if err != nil || !slices.ContainsFunc(members, func(m engine.Member) bool { return m.ID == member.ID }) {
			return err
		}
		return store.Remove(ctx, member)
	})
}

// handOver spares the cluster an election. If it fails, there is one.
func (q quorum) handOver(ctx context.Context, master spec.Node, member engine.Member) {
	// To a master that is not about to go itself, where there is one.
	youngest := slices.MaxFunc(q.healthy, func(a, b spec.Node) int { return q.Born(a).Compare(q.Born(b)) })
	if next, found := q.memberOn(youngest); found && q.leader == member.ID {
		if err := q.api.Store(master.Name).HandOver(ctx, next); err != nil {
			q.Log(ctx, "The leader did not hand over", map[string]any{"error": err.Error()})
		}
	}
}

// expelLost awaits the quorum, and removes the members whose masters have no server. One that someone else added stays.
func expelLost(ctx context.Context, e *task.Env, excused map[string]bool, except spec.Node) error {
	q, err := awaitQuorum(ctx, e, excused, except)
	if err != nil {
		return err
	}
	for _, member := range slices.Clone(q.members) {
		node, _ := e.Spec.Settings.NodeNamed(member.Name)
		hosted := e.Present().Masters().Where(e.HasServer).Any(func(n spec.Node) bool { return q.isOn(member, n) })
		if hosted || (member.Name != "" && !node.Master()) {
			continue
		}
		if err := q.expel(ctx, member); err != nil {
			return err
		}
		q.members = slices.DeleteFunc(q.members, func(m engine.Member) bool { return m.ID == member.ID })
	}
	return nil
}

// expelFailed leaves the server for its console. As a member, it could take the quorum with it when someone deletes it.
func expelFailed(ctx context.Context, e *task.Env, master spec.Node) error {
	if !e.HasServer(master) {
		return nil
	}
	caution := fmt.Errorf("\nIt may have joined %s, so do not stop or delete %s yourself. The next apply goes on with it, or removes it safely", e.Spec.Traits().StoreName, master.Name)
	if !e.Failed(master) {
		return caution
	}
	q, err := awaitQuorum(ctx, e, nil, master)
	if member, found := q.memberOn(master); err == nil && found {
		err = q.expel(ctx, member)
	}
	if err != nil {
		return fmt.Errorf("%w. It could not be taken out now: %w", caution, err)
	}
	return nil
}
