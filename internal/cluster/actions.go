package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/controlplane"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// What is done on demand saves no state. To the next apply it is like one that was killed, or like drift.

// takeUp observes a cluster, and makes sure that its state is the latest, or an edit would be undone.
func (m *Manager) takeUp(ctx context.Context, c *model.Cluster) error {
	if !c.State.Created() || c.State.Midway {
		return errors.New("its last apply has not succeeded; apply until one does")
	}
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.Refresh(ctx, c) }); err != nil {
		return err
	}
	found, arguments, err := m.Import(ctx, c.State.Owner.ID)
	if m.Arguments = arguments; err == nil && (found.State.Midway || !found.State.Applied.SamePublicly(c.State.Applied)) {
		return errors.New("an apply has changed it since this record was made; apply, and give the latest record")
	}
	return err
}

// Repair does what an apply without an edit would, also with repair = false. Of the nodes, it replaces or removes only those named.
func (m Manager) Repair(ctx context.Context, c *model.Cluster, nodes []string) error {
	if err := m.takeUp(ctx, c); err != nil {
		return err
	}
	applied, want := c.State.Applied, c.Spec
	want.Settings.NoRepair = false
	plan := planner.Update(c, want)
	if unnamed := plan.Changes().Where(func(change reconcile.Change) bool {
		return change.Impact == reconcile.Destructive && !slices.Contains(nodes, change.Name)
	}); len(unnamed) > 0 {
		return fmt.Errorf("nothing was changed, as the repair would:%s\n\nName such nodes in replace. For anything else, plan and apply with repair = true", phrase.Bullets(unnamed.Lines()))
	}
	if len(plan.Warnings) > 0 {
		m.Warn("Cluster "+c.State.Owner.Name+" needs attention", strings.Join(plan.Warnings, "\n\n"))
	}
	if len(plan.Steps) == 0 {
		m.Log(ctx, "Nothing needs repair")
		return nil
	}
	err := m.Apply(ctx, c, want)
	// A new master has been told of this repair, which no state will know.
	c.State.Applied, c.State.Midway, c.State.Previous = applied, false, nil
	m.WriteImportMetadata(ctx, c, m.Arguments)
	return err
}

// Restart restarts one node, and returns when it is Ready and takes pods again.
func (m Manager) Restart(ctx context.Context, c *model.Cluster, name string) error {
	if err := m.takeUp(ctx, c); err != nil {
		return err
	}
	node, _ := c.Spec.Settings.NodeNamed(name)
	switch {
	case !c.Present().Has(node):
		return fmt.Errorf("it has no node %s; name one of %s", name, phrase.Some(c.Present().Names()))
	case c.Server(node).Status != cloud.ServerActive || !c.MayRunPods(node):
		return fmt.Errorf("the server of %s is not running; repair the cluster instead", name)
	case node.Master() && !c.Keys().CanSign():
		return errors.New("the masters' health cannot be checked without the cluster's keys; name the master in rebuild instead")
	case c.Observed.API == nil:
		return fmt.Errorf("its API does not answer here. %s", task.BringInReach)
	}
	return m.locked(ctx, c, c.LockGroup().OwnerTag, func(ctx context.Context, disturbed bool) error {
		if disturbed {
			return errBusy
		}
		e := m.Env(ctx, c)
		if e.ReachesAPI = true; node.Master() {
			return controlplane.Restart(ctx, e, node)
		}
		return machine.Restart(ctx, e, node)
	})
}
