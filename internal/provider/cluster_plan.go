package provider

import (
	"context"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/phrase"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// ownArguments say how the provider is to work, and have no bearing on what it does.
var ownArguments = []string{"timeouts", "create_timeout", "wait_for_ready", "api_proxy_url", "deletion_protection", "delete_volumes", "allow_replace"}

type clusterPlan struct {
	planning
	args clusterArguments
	// record is nil for a new cluster.
	record *model.Cluster
}

// ModifyPlan compares the configuration with what Read last saw. It asks the
// cloud only whether names that are new to the cluster exist, and how its quotas stand.
func (r *clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	p, observed := clusterPlan{planning: planning{connected: &r.connected, req: req, resp: resp, diags: &resp.Diagnostics}}, false
	if !req.State.Raw.IsNull() {
		p.record, observed = loadCluster(ctx, req.State, req.Private, p.diags)
		was, _ := decodeCluster(req.State.Raw, p.diags)
		r.connection.holders.set(placeOf(p.record), holder{cluster: p.record, protected: was.Protected})
		p.tellSuccessor(ctx, p.record.State.Owner, protectedKey, was.Protected && p.record.State.Provisioned)
	}
	if req.Plan.Raw.IsNull() {
		forgetSuccessor(ctx, resp.Private, p.diags)
		// Now and not only in Delete, which comes after all that depends on the cluster is gone.
		r.connection.holders.get(placeOf(p.record)).checkUnprotected(p.diags)
		r.connection.noteMove(placeOf(p.record), leaving, p.diags)
		return
	}
	p.edited = planStrict(req, resp)
	if p.args, p.unknown = decodeCluster(req.Config.Raw, p.diags); p.diags.HasError() {
		return
	}
	ctx, cancel := withTimeout(ctx, "read", p.args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	if p.unknown = concerning(p.unknown, ownArguments...); p.record == nil {
		p.planCreate(ctx)
	} else {
		p.planUpdate(ctx, observed)
	}
}

func placeOf(record *model.Cluster) place {
	return place{model.Kind, record.State.Region, record.State.Owner.Name}
}

func (p clusterPlan) title() string { return "cluster " + p.args.Name }

func (p clusterPlan) planUpdate(ctx context.Context, observed bool) {
	if !p.canAsk() {
		p.planInPart(ctx, nil)
		return
	}
	manager := p.clusterManager(ctx, p.args, p.diags)
	want, problems := resolveCluster(ctx, manager, p.args, p.unknown, p.record, p.diags)
	if p.diags.HasError() {
		return
	}
	if passMocks(problems, p.req, nil, p.diags) {
		p.planInPart(ctx, nil)
		return
	}
	if report(problems, p.req.Config.Raw, p.diags); p.diags.HasError() {
		return
	}
	switch edits := planner.IdentityChanges(p.record.State, manager.Cloud.Region, p.args.Cluster, p.unknown, want); {
	case len(edits) > 0:
		p.planReplacement(ctx, manager, edits)
	case !observed:
		p.planInPart(ctx, nil)
	case len(p.unknown) > 0:
		p.planInPart(ctx, &manager)
	default:
		p.planWhole(ctx, manager, want)
	}
}

// planInPart is for an update that cannot be compared whole yet. With a manager, it says what it can.
func (p clusterPlan) planInPart(ctx context.Context, manager *cluster.Manager) {
	p.planOutputs(ctx, true, p.args.forecast(p.unknown, p.record))
	var changes reconcile.Changes
	if manager != nil {
		// What is wrong with values that are only assumed is left to the second plan.
		var faults diag.Diagnostics
		assumed := decodeAssuming[clusterArguments](p.req.Config.Raw, p.req.State.Raw, &faults).settled(nil)
		if problems := assumed.Validate(nil); !problems.HasError() {
			if want, problems := resolveCluster(ctx, *manager, assumed, nil, p.record, &faults); !faults.HasError() && !problems.HasError() {
				plan := planner.Update(p.record, want)
				if changes = plan.Changes(); p.knowsNodes() && plan.KnowsNodes() && len(plan.Errors) == 0 && p.record.State.Created() {
					p.planNodes(ctx, plan.Outlook())
				}
			}
		}
	}
	planDisruptions(ctx, p.resp, changes)
	announce(changes, p.title(), p.diags)
	leaveMemo(ctx, p.record.State.Owner.ID, p.req.Private, changes)
}

func (p clusterPlan) planWhole(ctx context.Context, manager cluster.Manager, want model.Spec) {
	plan := planner.Update(p.record, want)
	p.reportPlan(plan)
	memo, repeated := takeMemo(ctx, p.record.State.Owner.ID, p.req.Private, p.connection.refreshed.get(p.record.State.Owner.ID))
	if repeated && !p.diags.HasError() {
		memo.holdTo(plan.Changes(), p.title(), p.diags)
	}
	warnOfQuotas(manager.CheckQuotas(ctx, plan), p.title(), p.diags)
	if !repeated {
		p.warnOfRemovedAPIs(ctx, manager, want)
	}
	var status string
	p.diags.Append(p.req.State.GetAttribute(ctx, path.Root("status"), &status)...)
	acts := len(plan.Changes()) > 0 || (status != statusCreated && status != statusUpdated)
	if !acts && !p.edited && !repeated {
		p.resp.Plan.Raw = p.req.State.Raw
		return
	}
	p.planOutputs(ctx, acts, plan.Forecast)
	if p.record.State.Created() && !plan.NewAuthority {
		p.set(ctx, oidcOutput, oidcKubeconfig(p.record.With(want), p.diags))
	}
	planDisruptions(ctx, p.resp, plan.Changes())
	if !acts {
		return
	}
	planChanges(ctx, p.req, p.resp, plan.Changes(), p.title())
	if plan.KnowsNodes() {
		p.planNodes(ctx, plan.Outlook())
	}
	if !p.record.State.Provisioned {
		p.planNewNodes(ctx)
	}
	// Known in advance, as other resources choose their own versions by it.
	version := want.Settings.Labels[spec.KubeTag]
	if len(plan.Blocked) > 0 {
		version = p.record.Version()
	}
	p.set(ctx, "coe_version", orNull(version))
}

func (p clusterPlan) warnOfRemovedAPIs(ctx context.Context, manager cluster.Manager, want model.Spec) {
	release := want.Settings.Labels[spec.KubeTag]
	apis, err := manager.RemovedAPIs(ctx, p.record, want)
	if len(apis) > 0 {
		p.diags.AddWarning("Clients of "+p.title()+" use APIs that "+release+" does not serve",
			"Since the API servers last started, they have been asked for:"+phrase.Bullets(apis)+"\n\nUpdate those clients first. The audit log marks their requests with k8s.io/removed-release.")
	}
	if err != nil {
		p.diags.AddWarning("Cannot tell whether clients use APIs that "+release+" does not serve", sentence(err))
	}
}

func (p clusterPlan) reportPlan(plan planner.Result) {
	if len(plan.Warnings) > 0 {
		p.diags.AddWarning("Cluster "+p.args.Name+" needs attention", strings.Join(plan.Warnings, "\n\n"))
	}
	for _, refusal := range plan.Errors {
		if p.edited {
			p.diags.AddError("This edit cannot be applied to "+p.title(), refusal)
		} else {
			// A failed edit is undone. A destroy begins with this plan, so only the apply refuses.
			p.diags.AddWarning("The last edit of "+p.title()+" cannot be undone", refusal+"\n\nAn apply will refuse it. Make that edit again, and finish it.")
		}
	}
}
