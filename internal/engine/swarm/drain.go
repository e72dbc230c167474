package swarm

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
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

// task is a task as Docker shows it.
type task struct {
	ServiceID, NodeID string
	// Slot is what a replica shares with the tasks before and after it.
	Slot      int
	CreatedAt time.Time
	Spec      struct{ RestartPolicy struct{ Condition string } }
	Status    struct{ State, Err string }
}

// replicated is false for the task of a global service, which belongs to its node.
func (t task) replicated() bool { return t.Slot > 0 }

func (t task) over() bool {
	return slices.Contains([]string{"complete", "shutdown", "failed", "rejected", "remove", "orphaned"}, t.Status.State)
}

// underWay is false once a task has run, has failed to, or has found no node that suits it.
func (t task) underWay() bool {
	return !t.over() && t.Status.State != "running" && (t.Status.State != "pending" || t.Status.Err == "")
}

// tasks lists those that pass a filter in Docker's JSON, or all.
func (a *api) tasks(ctx context.Context, filter string) (tasks []task, err error) {
	if err := a.call(ctx, http.MethodGet, "/tasks?filters="+url.QueryEscape(filter), nil, &tasks); err != nil {
		return nil, fmt.Errorf("listing the cluster's tasks: %w", err)
	}
	return tasks, nil
}

// taskNames names tasks as "docker service ps" does.
func (a *api) taskNames(ctx context.Context, tasks []task) (names []string, err error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	var services []struct {
		ID   string
		Spec struct{ Name string }
	}
	if err := a.call(ctx, http.MethodGet, "/services", nil, &services); err != nil {
		return nil, fmt.Errorf("listing the cluster's services: %w", err)
	}
	for _, t := range tasks {
		name := t.ServiceID
		for _, service := range services {
			if service.ID == t.ServiceID {
				name = service.Spec.Name
			}
		}
		if t.replicated() {
			name = fmt.Sprintf("%s.%d", name, t.Slot)
		}
		names = append(names, name)
	}
	return names, nil
}
