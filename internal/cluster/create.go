package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/addons"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A Create can fail, or be killed, after the API has come up. The next one then finishes that
// cluster. For that the first master has import metadata from the start, and Barbican a copy of the keys.

// Create builds a cluster. Once anything may have been made, it returns the cluster
// even with an error, so that it can be destroyed or finished.
func (m Manager) Create(ctx context.Context, want model.Spec) (*model.Cluster, error) {
	keys, err := certs.New(want, m.Now())
	if err != nil {
		return nil, err
	}
	c := m.owned(cloud.Owner{Kind: model.Kind, Name: want.Settings.Name, ID: uuid.NewString()}, rand.Text(), want)
	c.State.SetKeys(keys)
	c.State.Creating, c.State.LabelDefaults = true, spec.NewDefaults(want.Settings.Labels[spec.KubeTag])
	// That default depends on the cloud.
	if binding := want.Settings.Labels[netdriver.NeutronBinding]; binding != "" {
		c.State.LabelDefaults[netdriver.NeutronBinding] = binding
	}
	c.State.Rewritten = keys.DataKeyInUse
	if wrote, err := m.reserveName(ctx, c); err != nil {
		if !wrote {
			c = nil
		}
		return c, err
	}
	if c.State.Provisioned {
		return c, m.Resume(ctx, c, want, nil)
	}
	e := m.Env(ctx, c)
	if err := addons.MakeAhead(ctx, e); err != nil {
		if m.Delete(ctx, c) == nil {
			c = nil
		}
		return c, err
	}
	defer addons.RevokeUnused(ctx, e)
	certs.Escrow(ctx, e)
	// The plan has shown a new cluster, and so whatever that takes.
	return c, m.apply(ctx, c, planner.Update(c, want), func(reconcile.Changes) error { return nil })
}

// owned returns a cluster in the signed-in project of which only its identity is known.
func (m Manager) owned(owner cloud.Owner, holder string, want model.Spec) *model.Cluster {
	applied := want
	applied.WriteOnly = model.WriteOnly{}
	return model.New(model.State{Format: model.PlainFormat, Owner: owner, Holder: holder, ProjectID: m.Cloud.ProjectID, Region: m.Cloud.Region, Applied: applied}).With(want)
}

// Resume is Create for a cluster that is provisioned and was never finished. It takes no
// working node away but by those changes, which its plan has shown.
func (m Manager) Resume(ctx context.Context, c *model.Cluster, want model.Spec, shown []reconcile.Key) error {
	if err := checkResumable(c.State, want); err != nil {
		return err
	}
	c.Spec.WriteOnly = want.WriteOnly
	if err := m.Retry(ctx, func(ctx context.Context) error { return m.Refresh(ctx, c) }); err != nil {
		return err
	}
	// It may be what the last apply was ended for, and it has nothing to lose.
	for _, node := range c.Present().Workers().Where(c.Booting) {
		c.SetBoot(c.Server(node).ID, model.BootFailedEarly)
	}
	return m.apply(ctx, c, planner.Update(c, want), func(changes reconcile.Changes) error {
		working := c.Present().Where(c.MayRunPods).NameSet()
		more := changes.Disruptions().Beyond(shown).Where(func(change reconcile.Change) bool {
			return (change.Kind == infra.Master || change.Kind == infra.Worker) && working[change.Name]
		})
		if len(more) > 0 {
			return fmt.Errorf("the cluster is provisioned, so it is kept, and finishing it needs a new plan. The apply would also:%s", phrase.Bullets(more.Lines()))
		}
		return nil
	})
}

func checkResumable(state *model.State, want model.Spec) error {
	var edits []string
	for _, edit := range planner.IdentityChanges(state, state.Region, spec.Cluster{}, nil, want) {
		edits = append(edits, edit.Words)
	}
	if len(edits) == 0 {
		return nil
	}
	return fmt.Errorf("an unfinished cluster of this name is provisioned, so it is kept, and it cannot change %s. "+
		"Undo that edit, or destroy the cluster first; if it is in no state, import it for that", strings.Join(edits, ", "))
}

// worthKeeping returns an abandoned cluster that is provisioned, or nil if it is known not to be.
func (m Manager) worthKeeping(ctx context.Context, lock cloud.OwnerTag, want model.Spec) (*model.Cluster, error) {
	// An observation finds a server by its port too, and so does not hang on one list.
	remains := m.owned(lock.Owner, lock.Holder, want)
	if err := m.observe(ctx, remains); err != nil {
		return nil, err
	}
	var masters []cloud.Server
	for _, master := range remains.Present().Masters().Where(remains.HasServer) {
		server, err := m.Cloud.GetServer(ctx, remains.Server(master).ID) // with its import metadata
		if err != nil {
			return nil, err
		}
		masters = append(masters, server)
	}
	c, _, err := m.importFrom(ctx, lock, masters)
	if errors.Is(err, errNeverFinished) {
		return nil, m.checkNeverProvisioned(ctx, masters, want)
	} else if err != nil {
		return nil, err
	}
	c.Spec.WriteOnly = want.WriteOnly
	if err := m.Refresh(ctx, c); err != nil {
		return nil, err
	} else if !c.State.Provisioned {
		return nil, m.checkNeverProvisioned(ctx, masters, want)
	}
	if !c.Keys().CanSign() {
		return nil, fmt.Errorf("an unfinished cluster of this name is provisioned, so it was not touched, and its keys went with the apply that began it.%s "+
			"Import it by its ID, %s. Then destroy it, or give it the keys from a master's disk in keys_wo", c.Observed.SecretsError, lock.ID)
	}
	return c, checkResumable(c.State, want)
}

// checkNeverProvisioned needs each master to be one that no apply has seen ACTIVE, or to say that it has got no further than a failed init.
func (m Manager) checkNeverProvisioned(ctx context.Context, masters []cloud.Server, want model.Spec) error {
	for _, server := range masters {
		if server.ID == "" || server.Metadata[boot.KeyName] != "" {
			continue
		}
		console, err := m.Cloud.Console(ctx, server)
		if report := boot.ReadConsole(console); err != nil || report.Step == "" || machine.MayHaveServed(want, report) {
			return errors.Join(fmt.Errorf("an unfinished cluster of this name may be provisioned, so it was not touched, and it cannot be finished from here. "+
				"If %s is still booting, apply again later. If the cluster holds nothing that you need, delete its masters' servers, and apply again", server.Name), err)
		}
	}
	return nil
}

// finish ends a Create that has nothing left to do.
func (m Manager) finish(ctx context.Context, c *model.Cluster) error {
	e, state := m.Env(ctx, c), c.State
	if state.Provisioned && c.Observed.API == nil && len(c.Spec.Settings.Addons()) > 0 && !c.InFlight.SkipsAddons {
		addons.Skip(e)
	}
	if stuck := task.Explain(planner.Update(c, c.Spec).Blocked); len(stuck) > 0 {
		return fmt.Errorf("the cluster is provisioned, so it is kept, but it cannot be finished. %s\n\nTo start afresh, destroy it", strings.Join(stuck, "\n\n"))
	}
	if err := m.editLock(ctx, c.LockGroup().ID, state.Holder, func(ownerTag *cloud.OwnerTag) error { ownerTag.Created = true; return nil }); err != nil {
		return err
	}
	state.Provisioned, state.Creating = true, true
	if err := certs.EndEscrow(ctx, e); err != nil {
		return err
	}
	state.Creating, state.Midway, state.Previous = false, false, nil
	m.WriteImportMetadata(ctx, c, m.Arguments)
	return nil
}
