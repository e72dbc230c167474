package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// routeArguments cannot change the load balancer's ID or addresses, so those stay
// planKnown while these are not, as when a cluster is given more nodes.
var routeArguments = []string{"endpoints", "ports", "health_check", "source_ranges", "timeouts"}

// servicePlan is one call of ModifyPlan.
type servicePlan struct {
	req    resource.ModifyPlanRequest
	resp   *resource.ModifyPlanResponse
	record *service.Record
	// refreshed is false in the plan that Terraform repeats during an apply.
	refreshed bool
}

// ModifyPlan compares the configuration with what Read last saw. It asks the
// cloud only whether names that are new to the service exist, and how its quotas stand.
func (r *serviceResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	defer hintAtDestroy(&resp.Diagnostics)
	diags, p, observed := &resp.Diagnostics, servicePlan{req: req, resp: resp}, true
	args, unknown := decode[serviceArguments](req.Config.Raw, diags)
	if !req.State.Raw.IsNull() {
		p.record, observed = loadService(ctx, req.State, req.Private, diags)
		_, p.refreshed = r.connection.lastRefresh(p.record.Region, p.record.Owner.ID)
	}
	if diags.HasError() {
		return
	}
	p.keepManifest(ctx, args.Manifest)
	if !r.connection.known || slices.ContainsFunc(unknown, func(at spec.Path) bool { return !slices.Contains(routeArguments, at[0]) }) {
		p.allUnknown(ctx)
		// The old subnet may be about to go, and cannot while the load balancer is on it.
		if p.record != nil && !p.record.Applied.Headless && !unknown.Known(spec.Path{"subnet_id"}, spec.Path{"region"}) {
			requireReplacement(ctx, resp)
		}
		return
	}
	// Half-known routes are left out, as they would fail checks that they may yet pass.
	if len(unknown) > 0 {
		args.Ports, args.HealthCheck, args.SourceRanges = nil, nil, nil
		unknown = append(unknown, spec.Path{"ports"}, spec.Path{"health_check"}, spec.Path{"source_ranges"})
	}

	ctx, cancel := withTimeout(ctx, "read", args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	manager := r.manager(ctx, args, diags)
	request, problems := resolveService(ctx, manager, args, unknown, p.record, diags)
	if passMocks(problems, req, func() (bool, error) { return manager.Has(ctx, request.Name) }, diags) {
		p.allUnknown(ctx)
		return
	}
	if report(problems, req.Config.Raw, diags); diags.HasError() {
		return
	}
	if p.record != nil && p.record.MustMove(manager.Cloud.Region, request.Desired) {
		requireReplacement(ctx, resp)
		return
	}
	plan := service.Compare(p.record, request.Desired)
	if observed {
		warnOfQuotas(manager.Cloud.CheckQuotas(ctx, plan.Need), "service "+request.Name, diags)
	}
	switch {
	case !observed:
		p.allUnknown(ctx)
	case len(unknown) > 0:
		p.warn(plan, request.Name)
		p.planOutputs(ctx, plan, outlook{acts: true, differs: true})
	default:
		p.warn(plan, request.Name)
		p.planKnown(ctx, plan, request.Desired)
	}
}

func (p servicePlan) warn(plan service.Plan, name string) {
	diags := &p.resp.Diagnostics
	for _, fault := range plan.Faults {
		diags.AddWarning("Service "+name+" cannot get its floating IP", fault)
	}
	if plan.Outage != "" {
		diags.AddWarning("The load balancer of "+name+" will be rebuilt",
			"Octavia cannot change this in place ("+plan.Outage+"), so the service is down until the new one is up. It keeps its floating IP.")
	}
}

// planKnown plans a service of which every argument is known.
func (p servicePlan) planKnown(ctx context.Context, plan service.Plan, want service.Desired) {
	diags := &p.resp.Diagnostics
	acts := p.record == nil || len(plan.Changes)+len(plan.Faults) > 0 || want.Headless != p.record.Applied.Headless
	differs := acts || !p.record.Holds(want)
	p.planOutputs(ctx, plan, outlook{acts: acts, differs: differs})
	setIfChanged(ctx, &p.resp.Plan, "endpoint_addresses", addressTexts(want.Addresses), diags)
	if acts {
		diags.Append(p.resp.Plan.SetAttribute(ctx, path.Root("changes"), append([]string{}, plan.Changes...))...)
	}
	if !differs && p.refreshed {
		p.keepSpelling(ctx)
	}
	// Any other edit is written to the record too.
	if p.record != nil && !p.resp.Plan.Raw.Equal(p.req.State.Raw) {
		planOutput(ctx, p.req.State, &p.resp.Plan, recordAttribute, func(attr.Value) bool { return true }, diags)
	}
}

// keepManifest plans the old text for one that means the same. Terraform takes an
// argument's old value in place of the configured one, but wants the same answer
// again during the apply. So this depends on nothing that may be unknown now.
func (p servicePlan) keepManifest(ctx context.Context, now *string) {
	if p.record == nil || now == nil {
		return
	}
	var was *string
	p.resp.Diagnostics.Append(p.req.State.GetAttribute(ctx, path.Root("manifest"), &was)...)
	if was != nil && *was != *now && manifest.Same(*was, *now) {
		p.resp.Diagnostics.Append(p.resp.Plan.SetAttribute(ctx, path.Root("manifest"), was)...)
	}
}

// keepSpelling does the same for other arguments, such as a name for the ID that an
// import found. That depends on all of them, so it is done only if it leaves no apply.
func (p servicePlan) keepSpelling(ctx context.Context) {
	respelled := p.resp.Plan
	for name := range merge(serviceInputs, serviceOutputs) {
		var was, now attr.Value
		p.resp.Diagnostics.Append(p.req.State.GetAttribute(ctx, path.Root(name), &was)...)
		p.resp.Diagnostics.Append(p.req.Config.GetAttribute(ctx, path.Root(name), &now)...)
		if was != nil && now != nil && !was.IsNull() && !now.IsNull() {
			setIfChanged(ctx, &respelled, name, was, &p.resp.Diagnostics)
		}
	}
	if respelled.Raw.Equal(p.req.State.Raw) {
		p.resp.Plan = respelled
	}
}

func (p servicePlan) allUnknown(ctx context.Context) {
	p.planOutputs(ctx, service.Plan{NewBalancer: true, NewVIP: true, NewFloatingIP: true}, outlook{acts: true, differs: true})
}

// outlook says whether an apply acts in the cloud, and whether it differs from the last in any way.
type outlook struct{ acts, differs bool }

// planOutputs plans each output as it is, or as unknown if the apply may change it.
func (p servicePlan) planOutputs(ctx context.Context, plan service.Plan, o outlook) {
	if p.record == nil {
		return
	}
	changing := map[string]bool{
		"loadbalancer_id": o.acts && plan.NewBalancer, "vip_address": o.acts && plan.NewVIP, "floating_ip": o.acts && plan.NewFloatingIP,
		"changes": o.acts, "operating_status": o.acts, "status_tree": o.acts, "endpoint_addresses": o.differs, recordAttribute: o.differs,
	}
	for name := range serviceOutputs {
		var given attr.Value
		if p.resp.Diagnostics.Append(p.req.Config.GetAttribute(ctx, path.Root(name), &given)...); given != nil && given.IsNull() {
			planOutput(ctx, p.req.State, &p.resp.Plan, name, func(attr.Value) bool { return changing[name] }, &p.resp.Diagnostics)
		}
	}
}
