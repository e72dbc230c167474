package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

const (
	// schemaVersion is that of every resource. Adding an attribute needs no new one; any other
	// change does, with an UpgradeState for each earlier one.
	schemaVersion = 1
	// What cannot be made again is in an attribute. Private state will not do for
	// that: Terraform withholds it from the Delete of a tainted resource, and then drops it.
	recordAttribute = "record"
	// The last look at the cloud is in private state, where a refresh can change it unseen.
	observationKey = "observation"
)

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

var changesSchema = computedStrings("In a plan, what the apply will do in the cloud; afterwards, what it set out to do.")

func recordSchema(of string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The provider's own notes on the " + of + ". Not for use in a configuration."}
}

func loadRecord(ctx context.Context, state tfsdk.State, newestFormat int, into any, diags *diag.Diagnostics) {
	var text types.String
	diags.Append(state.GetAttribute(ctx, path.Root(recordAttribute), &text)...)
	failed(diags, "Cannot read the state", decodeRecord([]byte(text.ValueString()), newestFormat, into))
}

// decodeRecord reads a record written by this release or an earlier one.
func decodeRecord(data []byte, newestFormat int, into any) error {
	// The format is read alone first, as a newer record may not fit the struct.
	var header struct{ Format int }
	err := json.Unmarshal(data, &header)
	if header.Format > newestFormat {
		return fmt.Errorf("the record has format %d, and this release reads formats up to %d; upgrade the provider", header.Format, newestFormat)
	}
	if err = cmp.Or(err, json.Unmarshal(data, into)); err != nil {
		return fmt.Errorf("the record is missing or damaged (%w); restore the state from a backup", err)
	}
	return nil
}

// loadObservation reports false for one that is missing or unreadable, as the next refresh makes another.
func loadObservation(ctx context.Context, private privateState, into any) bool {
	data, diags := private.GetKey(ctx, observationKey)
	return !diags.HasError() && json.Unmarshal(data, into) == nil
}

func saveObservation(ctx context.Context, private privateState, seen any, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, observationKey, []byte(toJSON(seen, diags)))...)
}

func toJSON(value any, diags *diag.Diagnostics) string {
	text, err := json.Marshal(value)
	failed(diags, "Cannot write the state", err)
	return string(text)
}

func orNull(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

func addressOrNull(address netip.Addr) *string {
	if !address.IsValid() {
		return nil
	}
	return new(address.String())
}

// fillFromJSON is the inverse of decode. It passes over names that the schema lacks.
func fillFromJSON(ctx context.Context, state *tfsdk.State, text []byte) (err error) {
	lenient := tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}}
	state.Raw, err = tfprotov6.RawState{JSON: text}.UnmarshalWithOpts(state.Schema.Type().TerraformType(ctx), lenient)
	return err
}

func setAll(ctx context.Context, state *tfsdk.State, values map[string]any, diags *diag.Diagnostics) {
	for name, value := range values {
		diags.Append(state.SetAttribute(ctx, path.Root(name), value)...)
	}
}

// finish makes the plan the state, with values for what it left open. What it
// promised stays, even if the cloud has moved on since: the next refresh sees to that.
func finish(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, values map[string]any, diags *diag.Diagnostics) {
	state.Raw = plan.Raw
	for name := range values {
		if !plannedUnknown(ctx, plan, name, diags) {
			delete(values, name)
		}
	}
	setAll(ctx, state, values, diags)
}

func plannedUnknown(ctx context.Context, plan tfsdk.Plan, name string, diags *diag.Diagnostics) bool {
	var planned attr.Value
	diags.Append(plan.GetAttribute(ctx, path.Root(name), &planned)...)
	return planned != nil && planned.IsUnknown()
}

// approved returns the changes that the plan has shown.
func approved(ctx context.Context, plan tfsdk.Plan, diags *diag.Diagnostics) (changes []string) {
	if !plannedUnknown(ctx, plan, "changes", diags) {
		diags.Append(plan.GetAttribute(ctx, path.Root("changes"), &changes)...)
	}
	return changes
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
	diags.Append(plan.SetAttribute(ctx, path.Root(name), value)...)
}

// replace plans a replacement. Terraform heeds only a path whose value changes,
// and an edit can come by way of several arguments. The ID always does.
func replace(ctx context.Context, resp *resource.ModifyPlanResponse) {
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("id"), types.StringUnknown())...)
	resp.RequiresReplace.Append(path.Root("id"))
}
