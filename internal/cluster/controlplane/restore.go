package controlplane

import (
	"context"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const etcdData reconcile.Kind = "etcd data"

// Check guards etcd: nothing is built around a control plane that is gone, unless the
// user gives a snapshot of it. It reports whether anything may be planned, and whether that is a restore.
func Check(p *task.Plan) (ok, restore bool) {
	masters, traits := p.Present().Masters().Where(p.HasServer), p.Spec.Traits()
	// One that was to start from a snapshot and never answered has no data.
	failedRestore := func(master spec.Node) bool {
		neverBooted := p.Server(master).Status == cloud.ServerFailed && p.Sealed(master)
		return p.Server(master).Metadata[model.RestoredKey] != "" && p.Observed.API == nil && (neverBooted || p.Boot(master) == model.BootFailedEarly)
	}
	switch snapshot := p.Spec.Settings.Restore.Once(); {
	case p.SubnetID() == "" || p.NetworkID() == "":
		p.Warnf("The cluster's network or subnet cannot be found, so nothing is changed. If its description was edited, set it back to %q.", p.TagFor("<network or subnet>"))
	case len(masters.Except(failedRestore)) > 0:
		// The state of an apply that was killed does not know of its restore.
		begun := masters.Any(func(n spec.Node) bool { return p.Server(n).Metadata[model.RestoredKey] == snapshot })
		if snapshot != "" && snapshot != p.State.Applied.Settings.Restore.ID() && !begun {
			p.Refuse("restore a snapshot while a master has a server", "Its data would be lost. If that is what you want, delete every master's server first.")
		}
		return true, false
	case p.Spec.Settings.Restore.Backup == spec.LatestBackup:
		return true, true
	case snapshot == "" && p.Spec.Settings.HasAddon(addon.BackupName):
		p.Warnf(`Every master is gone, and etcd's data with them, so nothing is changed. To bring back the last backup, set restore = { backup = "latest" }.`)
	case snapshot == "":
		p.Warnf("Every master is gone, and %s's data with them. A new control plane would be an empty cluster, so nothing is changed. "+
			"%s To start afresh, taint the cluster.", traits.StoreName, traits.Recovery)
	case snapshot == p.State.Restored && len(masters) == 0:
		p.Warnf("Every master is gone, and the snapshot in restore has been used before, so nothing is changed. " +
			"Give a later one. To use this one again, remove restore, apply, and put it back.")
	default:
		return true, true
	}
	edited := p.Spec
	if edited.Settings.Restore = p.State.Applied.Settings.Restore; !edited.Equal(p.State.Applied) {
		p.Refuse("edit a cluster whose control plane is gone", "Undo the edit, or bring the control plane back first.")
	}
	return false, false
}

// planRestore starts one master from the snapshot. The others join it as at
// the cluster's creation, since the snapshot's members are left behind.
func planRestore(p *task.Plan, in *machine.Inventory) {
	masters, surplus := in.Staying.Masters(), in.LeavingMasters()
	if len(masters) == 0 {
		return
	}
	machine.GiveServers(p, p.Present().Masters()...)
	machine.TakeServers(p, masters...)
	p.Departing = append(p.Departing, surplus...)
	first := machine.Creation(masters[0])
	if p.HasServer(masters[0]) {
		first = in.Replacement(masters[0], "its restore failed")
	}
	restoration := etcdData.Update(p.Spec.Settings.Restore.ID()).With(reconcile.Destructive).As("restore etcd from the snapshot {name}")
	p.Then(reconcile.Changes{restoration, first}, func(ctx context.Context, e *task.Env) error {
		if err := machine.Discard(ctx, withoutAPI(*e), e.Present().Masters()...); err != nil {
			return err
		}
		if err := infra.DeletePortsAndIPs(ctx, e, surplus...); err != nil {
			return err
		}
		e.State.Rewritten = "" // the snapshot may be from before a rotation
		e.State.Restores++
		if err := machine.CreateServer(ctx, e, masters[0], true); err != nil {
			return err
		}
		if err := machine.AwaitServers(ctx, e, masters[:1]); err != nil {
			return err
		}
		return machine.AwaitNodes(ctx, e, masters[:1])
	})
	if others := masters[1:]; len(others) > 0 {
		p.Then(reconcile.Each(others, machine.Creation), func(ctx context.Context, e *task.Env) error { return machine.BringUp(ctx, withoutAPI(*e), others) })
	}
}

// withoutAPI is for a step that must work in a private cluster too.
func withoutAPI(e task.Env) *task.Env {
	e.ReachesAPI = false
	return &e
}
