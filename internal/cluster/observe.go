package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cluster/addons"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// ErrTakenOver means that another state has claimed a cluster whose Create had failed.
var ErrTakenOver = errors.New("another apply has taken this unfinished cluster over, and it now belongs to that state")

// Refresh replaces the cluster's observation with what the cloud and its API say now.
func (m Manager) Refresh(ctx context.Context, c *model.Cluster) error {
	// Side by side, as an API that is out of reach takes seconds to say so. Keys in Barbican must be read first.
	var api *engine.State
	var probe sync.WaitGroup
	keys, answered := c.Keys(), c.Observed.API != nil
	early := keys.CanSign() || keys.Admin.Private != ""
	if early {
		before := c.With(c.Spec)
		before.State = new(*c.State)
		probe.Go(func() { api = m.Env(ctx, before).Look(ctx, answered) })
	}
	err := m.observe(ctx, c)
	if probe.Wait(); err != nil {
		return err
	}
	e := m.Env(ctx, c)
	if !early {
		api = e.Look(ctx, answered)
	}
	c.SetAPIState(api)
	machine.ObserveBoots(ctx, e)
	machine.ObserveProvisioned(ctx, e)
	return nil
}

// observe is Refresh without the cluster's API.
func (m Manager) observe(ctx context.Context, c *model.Cluster) error {
	if err := m.Cloud.CheckScope(c.State.ProjectID, c.State.Region); err != nil {
		return err
	}
	e, now := m.Env(ctx, c), &model.Observed{At: m.Now()}
	var calls errgroup.Group
	calls.Go(func() error { return infra.Observe(ctx, e, now) })
	calls.Go(func() error { return addons.Observe(ctx, e, now) })
	calls.Go(func() error { certs.Observe(ctx, e, now); return nil })
	if err := calls.Wait(); err != nil {
		return err
	}
	if lock := now.SecurityGroups.Get(model.RoleMasters); lock.ID != "" && lock.OwnerTag.Holder != c.State.Holder {
		if c.State.Created() || lock.OwnerTag.Holder == "" {
			return fmt.Errorf("the description of security group %s says that another state holds this cluster. If none does, set it back to %q", lock.ID, c.LockTag())
		}
		return ErrTakenOver
	}
	c.SetObserved(now)
	return nil
}

// lookAgain gives an API that has answered before the time to do so again. One that
// the plan has not seen is left to the next, or the apply would do what was not shown.
func (m Manager) lookAgain(ctx context.Context, c *model.Cluster) error {
	if c.InFlight.WithoutAPI {
		return m.observe(ctx, c)
	}
	answered := c.InFlight.ExpectsAPI || c.Observed.API != nil
	if err := m.Refresh(ctx, c); err != nil || !answered || c.Observed.API != nil {
		return err
	}
	// If it stays silent, the plan says what that stands in the way of.
	_ = m.RetryFor(ctx, task.APIGrace, "the cluster's API", func() error {
		if c.SetAPIState(m.Env(ctx, c).Look(ctx, false)); c.Observed.API == nil {
			return errors.New("no answer")
		}
		return nil
	})
	return nil
}

// Gone reports whether nothing of the cluster was left at the last observation.
func Gone(c *model.Cluster) bool {
	objects, _ := infra.Holdings(c)
	return c.Observed.SecretsError == "" && objects+len(c.Observed.Secrets)+len(c.Observed.Credentials) == 0
}
