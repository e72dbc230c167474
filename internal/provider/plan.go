package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// planning is one call of ModifyPlan.
type planning struct {
	*connected
	req     resource.ModifyPlanRequest
	resp    *resource.ModifyPlanResponse
	diags   *diag.Diagnostics
	unknown spec.Unknowns
	// edited says whether the arguments differ from the state's.
	edited bool
}

// canAsk reports whether it is known which cloud the resource is in.
func (p planning) canAsk() bool { return p.connection.known && p.unknown.Known(spec.Path{"region"}) }

// set plans an attribute.
func (p planning) set(ctx context.Context, name string, value any) {
	setIfChanged(ctx, &p.resp.Plan, name, value, p.diags)
}

// stateFromPlan makes the plan the state, with values for what it left open. What it
// promised stays, even if the cloud has moved on since: the next refresh sees to that.
func stateFromPlan(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, values map[string]any, diags *diag.Diagnostics) {
	state.Raw = plan.Raw
	planned := attributesOf(plan.Raw)
	maps.DeleteFunc(values, func(name string, _ any) bool { return planned[name].IsFullyKnown() })
	setAll(ctx, state, values, diags)
	actual := attributesOf(state.Raw)
	for name := range values {
		actual[name] = fillIn(planned[name], actual[name])
	}
	state.Raw = tftypes.NewValue(state.Raw.Type(), actual)
}

// fillIn takes from actual what planned leaves unknown. Only lists and objects are ever known in part.
func fillIn(planned, actual tftypes.Value) tftypes.Value {
	var items, actualItems []tftypes.Value
	switch {
	case planned.IsFullyKnown():
		return planned
	case !planned.IsKnown():
		return actual
	case planned.As(&items) == nil:
		_ = actual.As(&actualItems) // it has the same type
		items = slices.Clone(items)
		for i, item := range items {
			found := tftypes.NewValue(item.Type(), nil)
			if i < len(actualItems) {
				found = actualItems[i]
			}
			items[i] = fillIn(item, found)
		}
		return tftypes.NewValue(planned.Type(), items)
	}
	fields, actualFields := attributesOf(planned), attributesOf(actual)
	for name, field := range fields {
		found, ok := actualFields[name]
		if !ok {
			found = tftypes.NewValue(field.Type(), nil)
		}
		fields[name] = fillIn(field, found)
	}
	return tftypes.NewValue(planned.Type(), fields)
}

// planChanges shows what an apply will do. Terraform folds away the lines that the state
// has too, as it may if the refresh was skipped, so then a warning has them.
func planChanges(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse, changes reconcile.Changes, of string) {
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("changes"), changes.Lines())...)
	var before []tftypes.Value
	if !req.State.Raw.IsNull() && attributesOf(req.State.Raw)["changes"].As(&before) == nil && len(before) > 0 {
		announce(changes, of, &resp.Diagnostics)
	}
}

func planDisruptions(ctx context.Context, resp *resource.ModifyPlanResponse, changes reconcile.Changes) {
	setIfChanged(ctx, &resp.Plan, disruptionsAttribute, changes.Disruptions().Summaries(), &resp.Diagnostics)
}

func plannedUnknown(ctx context.Context, plan tfsdk.Plan, name string, diags *diag.Diagnostics) bool {
	var planned attr.Value
	diags.Append(plan.GetAttribute(ctx, path.Root(name), &planned)...)
	return planned != nil && planned.IsUnknown()
}

// planOutput plans an attribute as it is in the state, or as unknown if changes says so of that value.
func planOutput(ctx context.Context, state tfsdk.State, plan *tfsdk.Plan, name string, changes func(attr.Value) bool, diags *diag.Diagnostics) {
	var value attr.Value
	if diags.Append(state.GetAttribute(ctx, path.Root(name), &value)...); value == nil {
		return
	}
	if changes(value) {
		var err error
		kind := value.Type(ctx)
		value, err = kind.ValueFromTerraform(ctx, tftypes.NewValue(kind.TerraformType(ctx), tftypes.UnknownValue))
		if failed(diags, "Cannot plan "+name, err) {
			return
		}
	}
	setIfChanged(ctx, plan, name, value, diags)
}

// requireReplacement plans a replacement. Terraform heeds only a path whose value changes,
// and an edit can come by way of several arguments. The ID always does.
func requireReplacement(ctx context.Context, resp *resource.ModifyPlanResponse) {
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("id"), types.StringUnknown())...)
	resp.RequiresReplace.Append(path.Root("id"))
}

// passMocks reports whether the plan can go ahead although references are mocks, and then warns of them. The
// apply will refuse them, so it must destroy nothing first: the caller plans no replacement, and one that Terraform
// has decided on shows in a plan without a state for something that exists.
func passMocks(problems spec.Problems, req resource.ModifyPlanRequest, exists func() (bool, error), diags *diag.Diagnostics) bool {
	if !problems.OnlyMocks() {
		return false
	}
	if req.State.Raw.IsNull() {
		if replacing, err := exists(); failed(diags, "Cannot search the project", err) || replacing {
			return false
		}
	}
	report(problems.AsWarnings(), req.Config.Raw, diags)
	return true
}
