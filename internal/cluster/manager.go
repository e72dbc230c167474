// Package cluster creates, changes, repairs and destroys clusters. All of that is one loop: observe
// the cloud, plan, apply. Start at [Manager.Apply]; package planner makes the plans.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/addons"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Manager carries out one operation on a cluster.
type Manager struct {
	task.Options
}

// approval stops the changes that must not be made.
type approval func(reconcile.Changes) error

// Apply brings a cluster to what is wanted. Of what disrupts, it does only what a plan
// from the last observation shows. The cluster's State is kept up to date, also when it fails.
func (m Manager) Apply(ctx context.Context, c *model.Cluster, want model.Spec) error {
	shown := planner.Update(c, want)
	return m.apply(ctx, c, shown, shown.Approve)
}

func (m Manager) apply(ctx context.Context, c *model.Cluster, shown planner.Result, approve approval) error {
	want, lockBefore, state := shown.Spec, c.LockGroup().OwnerTag, c.State
	c.Spec.WriteOnly, c.InFlight.Pinned = want.WriteOnly, pin(c, shown)
	c.InFlight.GroupSubnets = len(want.GroupSubnets)+len(state.Applied.GroupSubnets) > 0
	// What an unfinished cluster lacks may be the way to its API.
	if state.Provisioned && state.Creating && m.Env(ctx, shown.Cluster).MayReach() {
		c.InFlight.WithoutAPI, c.InFlight.ExpectsAPI = false, true
	}
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.lookAgain(ctx, c) }); err != nil {
		return err
	}
	plan := planner.Update(c, want)
	if err := vet(plan, approve); err != nil {
		return fmt.Errorf("nothing was changed. %w", err)
	}
	want, err := resolve.Again(ctx, m.Options, state, want, plan.NewServers)
	if err == nil && !c.InFlight.QuotasChecked {
		err = m.needQuotas(ctx, planner.Update(c, want)) // a flavor may have a new size
	}
	if err != nil {
		return err
	}

	begin := func() {
		if state.Provisioned {
			state.Previous, state.Midway, c.InFlight.HoldsRepairs = new(state.Baseline()), true, plan.HoldsRepairs
		}
		c.Adopt(want)
	}
	// Midway overrides repair = false, so a plan that was empty for that reason must not be made again.
	if state.Created() && len(plan.Steps) == 0 {
		begin()
	} else if err := m.carryOut(ctx, c, lockBefore, func(ctx context.Context) error {
		begin()
		return m.converge(ctx, c, plan, approve)
	}); err != nil {
		return err
	}
	if state.Midway = false; len(plan.Blocked) == 0 {
		state.Previous, state.PreviousDefaults, state.Additions = nil, nil, model.Additions{}
	}
	if e := m.Env(ctx, c); c.InFlight.WithoutAPI {
		c.SetAPIState(e.Look(ctx, m.WaitForReady && e.MayReach()))
	}
	if warning := machine.OldRuntimes(c); warning != "" {
		m.Warn("Nodes have an unsupported containerd", warning)
	}
	c.SpendSnapshot()
	return nil
}

// pin returns what the plan that the user was shown has decided.
func pin(c *model.Cluster, shown planner.Result) model.Pinned {
	existing := map[string]bool{}
	for _, port := range c.Observed.Ports.All() {
		existing[port.ID] = true
	}
	for _, credential := range addons.Revocable(c) {
		existing[credential.ID] = true
	}
	for _, secret := range c.Observed.Secrets {
		existing[secret.ID] = true
	}
	return model.Pinned{
		Leaving: shown.Leaving, NewServers: shown.NewServers, Renewed: shown.Renewed, ShortCircuited: shown.ShortCircuited, Existing: existing,
		WithoutAPI: !shown.ReachesAPI, ExpectsAPI: c.Observed.API != nil,
	}
}

func vet(plan planner.Result, approve approval) error {
	if len(plan.Errors) > 0 {
		return errors.New(strings.Join(plan.Errors, "\n\n"))
	}
	return approve(plan.Changes())
}

// carryOut runs work with the cluster's lock, and finishes a Create.
func (m Manager) carryOut(ctx context.Context, c *model.Cluster, lockBefore cloud.OwnerTag, work func(context.Context) error) error {
	began := false
	err := m.locked(ctx, c, lockBefore, func(ctx context.Context, disturbed bool) error {
		if disturbed || c.HasController() {
			if err := m.lookAgain(ctx, c); err != nil {
				return err
			}
		}
		began = true
		if err := work(ctx); err != nil || c.State.Created() {
			return err
		}
		return m.finish(ctx, c)
	})
	if err != nil && began {
		// The state should show what was made, even after a timeout or an interrupt.
		interrupted := ctx.Err() != nil
		ctx, cancel := reconcile.Afterwards(ctx)
		defer cancel()
		if m.Refresh(ctx, c) == nil { // or else the next refresh looks again
			machine.UnsealRest(ctx, m.Env(ctx, c), !interrupted)
		}
	}
	return err
}

// converge fails at any blocked change but those that the first plan has warned of.
func (m Manager) converge(ctx context.Context, c *model.Cluster, first planner.Result, approve approval) error {
	if !m.WaitForReady {
		maps.DeleteFunc(c.State.Boots, func(_ string, state model.Boot) bool { return state == model.BootRunning })
	}
	held, editDone := c.InFlight.HoldsRepairs, false
	next := func(last error) (reconcile.Steps[*task.Env], *task.Env, error) {
		e := m.Env(ctx, c)
		// Between passes, as steps read it. The security groups' rules must change with the load balancer.
		c.State.OnOVN = c.State.OnOVN || errors.Is(last, balancer.ErrDefaultIsOVN)
		// What a pass that has succeeded leaves to do is no part of the edit, except after a restore or a stop in an upgrade.
		c.InFlight.HoldsRepairs = held || (editDone && last == nil && c.State.Created())
		plan := planner.Update(c, c.Spec)
		editDone = !plan.Restoring && !plan.Passing
		// The first master may have come up since the last look.
		if plan.StartingOver {
			if machine.ObserveProvisioned(ctx, e); c.State.Provisioned {
				plan = planner.Update(c, c.Spec)
			}
		}
		plan.Judge(first.Blocked)
		plan.Attribute(first.Changes())
		// An error may have ended the last pass while it rebuilt the API's load balancer.
		if c.InFlight.ExpectsAPI && c.Observed.API == nil {
			plan, editDone = plan.WayToAPI(), false
		}
		// Nothing is taken away on the strength of a node that has not come up.
		e.WaitForReady, e.ReachesAPI = m.WaitForReady || plan.Sequential(), plan.ReachesAPI
		return plan.Steps, e, vet(plan, approve)
	}
	return reconcile.Loop[*task.Env]{Pace: m.Pace, Plan: next, Observe: func(ctx context.Context) error { return m.lookAgain(ctx, c) }}.Run(ctx)
}

// Delete removes all that has the cluster's ownership tag, and what programs in the cluster
// have made for it. It goes on past what it cannot remove, and can be run again.
func (m Manager) Delete(ctx context.Context, c *model.Cluster) error {
	err := m.destroy(ctx, c, false)
	if folder := m.Env(ctx, c).SnapshotFolder(); err == nil && folder != "" && c.State.Owner.ID != "" {
		_ = os.RemoveAll(folder) // it is only a cache
	}
	return err
}

func (m Manager) destroy(ctx context.Context, c *model.Cluster, keepName bool) error {
	c.InFlight = &model.InFlight{Destroying: true}
	defer func() { c.InFlight = &model.InFlight{} }()
	observe := func(ctx context.Context) error { return m.observe(ctx, c) }
	if err := m.Retry(ctx, observe); err != nil {
		return err
	}
	for _, u := range c.Observed.Untagged {
		if !u.ShortTagOnly {
			m.Warn("An object without its ownership tag is left alone", "The cluster made "+u.String()+", but its ownership tag was removed. Delete it yourself if it is not wanted.")
		}
	}
	if why := c.Observed.SecretsError; why != "" && !cloud.Ambiguous(c.Observed.SecretsFailure) {
		m.Warn("The cluster's keys may be left in Barbican", fmt.Sprintf("Delete the secrets named %q yourself.%s", c.TagFor(model.RoleKeys), why))
	}
	c.InFlight.NodeVolumes = infra.NodeVolumes(c)
	next := func(error) (reconcile.Steps[*task.Env], *task.Env, error) {
		return planner.Destroy(c, keepName).Steps, m.Env(ctx, c), nil
	}
	return reconcile.Loop[*task.Env]{Pace: m.Pace, OnFailure: reconcile.KeepGoing, Plan: next, Observe: observe}.Run(ctx)
}
