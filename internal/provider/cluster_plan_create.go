package provider

import (
	"context"
	"encoding/json"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file plans a new cluster, which may take the place of one that Terraform destroys first.

func (p clusterPlan) planCreate(ctx context.Context) {
	next := successor{Name: p.args.Name, AllowReplace: p.args.AllowReplace}
	defer func() { next.save(ctx, p.resp.Private, p.diags) }()
	planDisruptions(ctx, p.resp, nil)
	if p.canAsk() {
		p.expectResume(ctx)
	}
	if name := p.predecessor(ctx, protectedKey); name != "" {
		refuseProtected(name, p.diags)
	}
	if p.planNewNodes(ctx); p.diags.HasError() || !p.canAsk() {
		return
	}
	manager := p.clusterManager(ctx, p.args, p.diags)
	want, problems := resolveCluster(ctx, manager, p.args, p.unknown, nil, p.diags)
	if p.diags.HasError() {
		return
	}
	at := place{model.Kind, manager.Cloud.Region, p.args.Name}
	old := p.connection.holders.get(at)
	next.Region = at.region
	left := p.connection.unfinished.get(at)
	if left.Nodes != nil {
		p.planNodeNames(ctx, left.Nodes)
	}
	exists := func() (bool, error) {
		namesake, err := manager.Namesake(ctx, p.args.Name)
		return namesake.Created, err
	}
	switch {
	case passMocks(problems, p.req, exists, p.diags):
		return
	case left.record != nil || (old.cluster != nil && !old.cluster.State.Created()):
		// The remains of a failed Create are planned as a new cluster, even by a destroy.
		// Their image may be gone by now, so the apply is left to refuse.
		report(problems.AsWarnings(), p.req.Config.Raw, p.diags)
	default:
		report(problems, p.req.Config.Raw, p.diags)
	}
	if problems.HasError() {
		return
	}
	if p.unknown.Known(spec.Path{"name"}) {
		p.connection.noteMove(at, arriving, p.diags)
	}

	plan := planner.Create(want)
	switch {
	case old.cluster == nil:
		p.checkNamesake(ctx, manager, at)
	case old.cluster.State.Provisioned && !old.cluster.State.Created() && p.planResume(ctx, manager, old.cluster, &next):
		return
	default:
		next.Anew = old.cluster.State.Provisioned
		p.checkSuccession(ctx, manager, old, want)
		plan.Replacing(old.cluster)
	}
	if len(p.unknown) == 0 && !p.diags.HasError() {
		p.reportPlan(plan)
		warnOfQuotas(manager.CheckQuotas(ctx, plan), p.title(), p.diags)
		planChanges(ctx, p.req, p.resp, plan.Changes(), p.title())
		p.set(ctx, "coe_version", orNull(want.Settings.Labels[spec.KubeTag]))
	}
}

// expectResume ends the wait for an unfinished cluster in this place. It is tainted too, but its successor finishes it.
func (p clusterPlan) expectResume(ctx context.Context) {
	if client := p.signIn(ctx, p.args.Region, p.diags); client != nil {
		if old := p.connection.holders.get(place{model.Kind, client.Region, p.args.Name}).cluster; old != nil && !old.State.Created() {
			p.connection.planArrived(old.State.Owner)
		}
	}
}

// planResume reports whether the apply is to finish an unfinished cluster, and says so. Otherwise the edit asks for another.
func (p clusterPlan) planResume(ctx context.Context, manager cluster.Manager, old *model.Cluster, next *successor) bool {
	want, problems := resolveCluster(ctx, manager, p.args, p.unknown, old, p.diags)
	if edits := planner.IdentityChanges(old.State, old.State.Region, p.args.Cluster, p.unknown, want); len(edits) > 0 {
		p.reportIdentityChanges(edits, true)
		return false
	}
	detail := "Terraform calls this a replacement, because the create has failed. But the cluster's API has come up, so the apply keeps it with its etcd, and finishes it. " +
		"Only a destroy deletes it."
	if len(p.unknown) == 0 && !problems.HasError() && !p.diags.HasError() {
		plan := planner.Update(old, want)
		next.Disruptions = plan.Changes().Disruptions().Keys()
		for _, node := range plan.Outlook() {
			next.Nodes = append(next.Nodes, node.Node)
		}
		if next.Nodes != nil {
			p.planNodeNames(ctx, next.Nodes)
		}
		if lines := plan.Changes().Lines(); len(lines) > 0 {
			detail += " Beside replacing any worker that is still booting, the apply will:" + bullets(lines)
		}
	}
	p.diags.AddWarning("Cluster "+p.args.Name+" will be finished, and not destroyed", detail)
	return true
}

// checkSuccession fails the plan of a replacement that the apply would refuse only after Terraform has destroyed something.
func (p clusterPlan) checkSuccession(ctx context.Context, manager cluster.Manager, old holder, want model.Spec) {
	if !old.cluster.Spec.Settings.ExistingNetwork() {
		p.connection.doomedSubnets.set(old.cluster.Summary().SubnetID, true)
	}
	if old.checkUnprotected(p.diags); old.cluster.State.Provisioned && len(p.unknown) == 0 && !p.diags.HasError() {
		failed(p.diags, "Cluster "+old.cluster.State.Owner.Name+" cannot be replaced", manager.CheckSuccessor(ctx, old.cluster, want))
	}
}

// checkNamesake is for a name that the state does not have, unless the refresh was skipped.
func (p clusterPlan) checkNamesake(ctx context.Context, manager cluster.Manager, at place) {
	if !p.unknown.Known(spec.Path{"name"}) || p.connection.unfinished.get(at).record != nil {
		return
	}
	namesake, err := manager.Namesake(ctx, at.name)
	if failed(p.diags, "Cannot search the project", err) || namesake.ID == "" {
		return
	}
	if !namesake.Created {
		p.diags.AddWarning("The project has an unfinished "+p.title(), "Unless another apply is at work on it, this one takes it over. "+
			"If its API has come up, it is finished with its etcd, and nodes that have failed or differ are replaced. If not, it is built anew.")
		return
	}
	var noted struct {
		Protected bool `json:"deletion_protection"`
	}
	const remedy = "If it is not in this state, import it or choose another name."
	if _, arguments, err := manager.Import(ctx, namesake.ID); err == nil && json.Unmarshal(arguments, &noted) == nil && noted.Protected {
		p.diags.AddError("Cluster "+at.name+" is protected", "The project already has a cluster of that name, with deletion_protection = true, so no plan may replace it. "+remedy)
	} else {
		p.diags.AddWarning("The project already has a "+p.title(), "The apply will not touch it, unless this plan replaces it. "+remedy)
	}
}

// planReplacement is for an edit that only a new cluster can follow.
func (p clusterPlan) planReplacement(ctx context.Context, manager cluster.Manager, edits []planner.IdentityChange) {
	// Without a refresh this is the apply of a plan that showed an update, or -refresh=false.
	p.reportIdentityChanges(edits, p.connection.refreshed.get(p.record.State.Owner.ID))
	old := p.connection.holders.get(placeOf(p.record))
	if p.args.AllowReplace {
		old.checkUnprotected(p.diags)
	}
	// Terraform now plans the new cluster, but under another name that plan cannot tell what it replaces.
	if want, problems := resolveCluster(ctx, manager, p.args, p.unknown, nil, p.diags); !p.diags.HasError() && !problems.HasError() {
		p.checkSuccession(ctx, manager, old, want)
	}
	requireReplacement(ctx, p.resp)
}

func (p clusterPlan) reportIdentityChanges(edits []planner.IdentityChange, refreshed bool) {
	for _, edit := range edits {
		at, effect := attributePath(edit.Path, p.req.Config.Raw), "Changing "+edit.Words+" destroys the cluster and all that is in it."
		switch {
		case !p.args.AllowReplace:
			p.diags.AddAttributeError(at, "This edit needs a new cluster", effect+" Undo the edit, or set allow_replace = true if that is what you want.")
		case !refreshed:
			p.diags.AddAttributeError(at, "This edit needs a new plan",
				effect+" The plan did not show that, as the value was not known yet or the refresh was skipped. Plan again, with a refresh.")
		default:
			p.diags.AddAttributeWarning(at, "Cluster "+p.args.Name+" will be replaced", effect)
		}
	}
}
