package swarm

import (
	"context"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Engine labels are all that a worker can tell the managers of itself.
const (
	// bootedLabel has the server's ID, from the last step of its boot on.
	bootedLabel = engine.Prefix + "booted-server"
	bootIDLabel = engine.Prefix + "boot-id"
)

// tasksTimeout is for what a plan can do without.
const tasksTimeout = 4 * time.Second

// Nodes implements engine.API.
func (a *api) Nodes(ctx context.Context) (map[string]engine.NodeState, error) {
	ctx, cancel := engine.OnContact(ctx)
	defer cancel()
	nodes, err := a.list(ctx)
	if err != nil {
		return nil, err
	}
	return statesOf(nodes, nil), nil
}

// Look implements engine.API. Only the nodes must be there: on a cluster too
// large to list its tasks in time, every node counts as empty.
func (a *api) Look(ctx context.Context) (*engine.State, error) {
	ctx, cancel := engine.OnContact(ctx)
	defer cancel()
	nodes, err := a.list(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel = context.WithTimeout(ctx, tasksTimeout)
	defer cancel()
	tasks, _ := a.tasks(ctx, `{"desired-state":{"running":true}}`)
	return &engine.State{Nodes: statesOf(nodes, tasks), At: a.clock.Last()}, nil
}

func statesOf(nodes []node, tasks []task) map[string]engine.NodeState {
	movable := map[string]int{}
	for _, t := range tasks {
		if t.replicated() && !t.over() {
			movable[t.NodeID]++
		}
	}
	states := map[string]engine.NodeState{}
	for name, n := range byName(nodes) {
		own := n.Description.Engine.Labels
		states[name] = engine.NodeState{
			// Docker keeps no time for the state alone. This one is never earlier, so it never hastens a repair.
			Ready: n.ready(), Since: n.UpdatedAt,
			BootedServer: own[bootedLabel], BootID: own[bootIDLabel],
			Cordoned: n.Spec.Availability != active && n.Spec.Labels[cordonedLabel] != "", Pods: movable[n.ID],
			LabelsAndTaints: spec.LabelsAndTaints{NodeLabels: n.Spec.Labels}, Managed: strings.Fields(n.Spec.Labels[managedLabel]),
		}
	}
	return states
}
