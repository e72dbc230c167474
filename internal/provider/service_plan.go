package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// routeArguments cannot change the load balancer's ID or addresses, so those stay
// known while these are not, as when a cluster is given more nodes.
var routeArguments = []string{"endpoints", "ports", "health_check", "source_ranges", "timeouts"}

// servicePlan is one call of ModifyPlan.
type servicePlan struct {
	req    resource.ModifyPlanRequest
	resp   *resource.ModifyPlanResponse
	record *service.Record
}

// ModifyPlan compares the configuration with what Read last saw. It asks the
// cloud only whether names that are new to the service exist.
func (r *serviceResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	defer hintAtDestroy(&resp.Diagnostics)
	diags, p, observed := &resp.Diagnostics, servicePlan{req: req, resp: resp}, true
	args, unknown := decode[serviceArguments](req.Config.Raw, diags)
	if !req.State.Raw.IsNull() {
		p.record, observed = loadService(ctx, req.State, req.Private, diags)
	}
	if diags.HasError() {
		return
	}
	everything := service.Plan{NewBalancer: true, NewVIP: true, NewFloatingIP: true}
	if !r.connection.known || slices.ContainsFunc(unknown, func(at spec.Path) bool { return !slices.Contains(routeArguments, at[0]) }) {
		p.outputs(ctx, everything, true, true)
		// The old subnet may be about to go, and cannot while the load balancer is on it.
		if p.record != nil && !p.record.Applied.Headless && !unknown.Known(spec.Path{"subnet_id"}, spec.Path{"region"}) {
			replace(ctx, resp)
		}
		return
	}
	// Half-known routes are left out, as they would fail checks that they may yet pass.
	if len(unknown) > 0 {
		args.Ports, args.HealthCheck, args.SourceRanges, args.ProxyProtocol = nil, nil, nil, ""
		unknown = append(unknown, spec.Path{"ports"})
	}

	ctx, cancel := withTimeout(ctx, "read", args.Timeouts.Read, defaultReadTimeout)
	defer cancel()
	manager := r.manager(ctx, args.Region, diags)
	request := resolveService(ctx, manager, args, unknown, req.Config.Raw, p.record, diags)
	if diags.HasError() {
		return
	}
	if p.record != nil && p.record.MustMove(manager.Cloud.Region, request.Desired) {
		replace(ctx, resp)
		return
	}
	plan := service.Compare(p.record, request.Desired)
	switch {
	case !observed:
		p.outputs(ctx, everything, true, true)
	case len(unknown) > 0:
		p.outputs(ctx, plan, true, true)
	default:
		p.known(ctx, plan, request.Desired)
	}
}

// known plans a service of which every argument is known.
func (p servicePlan) known(ctx context.Context, plan service.Plan, want service.Desired) {
	diags := &p.resp.Diagnostics
	for _, fault := range plan.Faults {
		diags.AddWarning("Service "+want.Name+" cannot get its floating IP", fault)
	}
	if plan.Outage != "" {
		diags.AddWarning("The load balancer of "+want.Name+" will be rebuilt",
			"Octavia cannot change this in place ("+plan.Outage+"), so the service is down until the new one is up. It keeps its floating IP.")
	}
	acts := p.record == nil || len(plan.Changes)+len(plan.Faults) > 0
	if !acts && want.Equal(p.record.Applied) {
		p.keepSpelling(ctx)
	}
	p.outputs(ctx, plan, acts, acts || !want.Equal(p.record.Applied))
	diags.Append(p.resp.Plan.SetAttribute(ctx, path.Root("endpoint_addresses"), addressTexts(want.Addresses))...)
	if acts {
		diags.Append(p.resp.Plan.SetAttribute(ctx, path.Root("changes"), append([]string{}, plan.Changes...))...)
	}
	// Any other edit is written to the record too.
	if p.record != nil && !p.resp.Plan.Raw.Equal(p.req.State.Raw) {
		planOutput(ctx, p.req.State, &p.resp.Plan, recordAttribute, func(attr.Value) bool { return true }, diags)
	}
}

// keepSpelling plans no change for a service that is only written differently,
// such as a manifest in another order, or a name for the ID that an import found.
func (p servicePlan) keepSpelling(ctx context.Context) {
	for name := range serviceInputs {
		var was, now attr.Value
		p.resp.Diagnostics.Append(p.req.State.GetAttribute(ctx, path.Root(name), &was)...)
		p.resp.Diagnostics.Append(p.req.Config.GetAttribute(ctx, path.Root(name), &now)...)
		if was != nil && now != nil && !was.IsNull() && !now.IsNull() {
			p.resp.Diagnostics.Append(p.resp.Plan.SetAttribute(ctx, path.Root(name), was)...)
		}
	}
}

// outputs plans each output as it is, or as unknown if the apply may change it.
func (p servicePlan) outputs(ctx context.Context, plan service.Plan, acts, differs bool) {
	if p.record == nil {
		return
	}
	changing := map[string]bool{
		"loadbalancer_id": acts && plan.NewBalancer, "vip_address": acts && plan.NewVIP, "floating_ip": acts && plan.NewFloatingIP,
		"changes": acts, "operating_status": acts, "status_tree": acts, "endpoint_addresses": differs, recordAttribute: differs,
	}
	for name := range serviceOutputs {
		var given attr.Value
		if p.resp.Diagnostics.Append(p.req.Config.GetAttribute(ctx, path.Root(name), &given)...); given != nil && given.IsNull() {
			planOutput(ctx, p.req.State, &p.resp.Plan, name, func(attr.Value) bool { return changing[name] }, &p.resp.Diagnostics)
		}
	}
}
