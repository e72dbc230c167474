package swarm

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Drain implements engine.API. Swarm has no disruption budgets, so it also waits for the tasks
// that take over: otherwise a rolling update could stop a service's next replica before the last is back.
func (a *api) Drain(ctx context.Context, name string, ready bool, pause time.Duration) (unmanaged []string, err error) {
	before, err := a.tasks(ctx, "")
	if err != nil {
		return nil, err
	}
	n, err := a.edit(ctx, name, func(s *nodeSpec) {
		if s.Availability == active || (s.Availability == paused && s.Labels[cordonedLabel] == "") {
			s.Labels[cordonedLabel] = s.Availability
		}
		s.Availability = drained
	})
	if err != nil || n.ID == "" {
		return nil, err
	}
	unmanaged, err = a.taskNames(ctx, slices.DeleteFunc(before, func(t task) bool {
		return t.NodeID != n.ID || t.over() || !t.replicated() || t.Spec.RestartPolicy.Condition != "none"
	}))
	if err != nil {
		return nil, err
	}
	return unmanaged, await(ctx, pause, func() error {
		tasks, err := a.tasks(ctx, "")
		if left := unfinished(tasks, n.ID, ready); len(left) > 0 {
			return fmt.Errorf("%d of the tasks of %s have not moved", len(left), name)
		}
		return err
	})
}

// Holdouts implements engine.API.
func (a *api) Holdouts(ctx context.Context, name string) ([]string, error) {
	nodes, err := a.list(ctx)
	n, found := byName(nodes)[name]
	if err != nil || !found {
		return nil, err
	}
	tasks, err := a.tasks(ctx, "")
	if err != nil {
		return nil, err
	}
	left := unfinished(tasks, n.ID, n.ready())
	holdouts, err := a.taskNames(ctx, left)
	for i, task := range holdouts {
		if holdouts[i] = "task " + task + " has not stopped"; left[i].NodeID != n.ID {
			holdouts[i] = fmt.Sprintf("task %s has not started on another node: its state is %s", task, left[i].Status.State)
		}
	}
	return holdouts, err
}

// unfinished lists what a node's drain waits for: its own tasks, unless it cannot say
// that they have stopped, and those that follow them elsewhere. One start that fails
// ends the wait for a slot, or a service that was broken already would hold every drain.
func unfinished(tasks []task, nodeID string, ready bool) (left []task) {
	for _, t := range tasks {
		if t.NodeID != nodeID {
			continue
		}
		if ready && !t.over() {
			left = append(left, t)
			continue
		}
		later := slices.DeleteFunc(slices.Clone(tasks), func(other task) bool {
			return !t.replicated() || other.ServiceID != t.ServiceID || other.Slot != t.Slot || !other.CreatedAt.After(t.CreatedAt)
		})
		if len(later) > 0 && !slices.ContainsFunc(later, func(other task) bool { return !other.underWay() || other.NodeID == nodeID }) {
			left = append(left, later[0])
		}
	}
	return left
}
