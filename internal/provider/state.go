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
	"github.com/samber/lo"
)

const (
	// schemaVersion is that of a resource without strict arguments. Adding an attribute needs no new one; any other
	// change does, with an UpgradeState for each earlier one.
	schemaVersion = 1
	// What cannot be made again is in an attribute. Private state will not do for
	// that: Terraform withholds it from the Delete of a tainted resource, and then drops it.
	recordAttribute      = "record"
	disruptionsAttribute = "disruptions"
	// The last look at the cloud is in private state, where a refresh can change it unseen.
	observationKey = "observation"
)

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

var (
	changesSchema = computedStrings("In a plan, what the apply will do in the cloud, and why. The next refresh empties it.")

	disruptionsSchema = schema.SetAttribute{
		Computed: true, ElementType: types.StringType,
		MarkdownDescription: "In the plan of an update, those changes that delete or replace something, or alter who may connect. " +
			"It is always known, and the apply makes no others. The next refresh empties it.",
	}
)

func recordSchema(of string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: "The provider's internal data about the " + of + ". Its format may change, so do not look into it."}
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
		return fmt.Errorf("the record is missing or corrupt (%w); restore the state from a backup", err)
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

func orNull(value string) *string { return lo.EmptyableToPtr(value) }

func addressOrNull(address netip.Addr) *string {
	return lo.Ternary(address.IsValid(), new(address.String()), nil)
}

// attributeHolder is a state or a plan.
type attributeHolder interface {
	GetAttribute(ctx context.Context, at path.Path, target any) diag.Diagnostics
	SetAttribute(ctx context.Context, at path.Path, value any) diag.Diagnostics
}

// setIfChanged writes only what differs, as each write copies the whole state, with every node or member.
func setIfChanged(ctx context.Context, in attributeHolder, name string, value any, diags *diag.Diagnostics) {
	var was, now attr.Value
	if diags.Append(in.GetAttribute(ctx, path.Root(name), &was)...); was != nil {
		diags.Append(tfsdk.ValueFrom(ctx, value, was.Type(ctx), &now)...)
	}
	if now != nil && !now.Equal(was) {
		diags.Append(in.SetAttribute(ctx, path.Root(name), now)...)
	}
}

func setAll(ctx context.Context, state attributeHolder, values map[string]any, diags *diag.Diagnostics) {
	for name, value := range values {
		setIfChanged(ctx, state, name, value, diags)
	}
}

// strictSchemaVersion is that of the resources which have strict arguments. In version 1 those were typed.
const strictSchemaVersion = 2

// upgraded is the part of such a resource that reads its earlier states.
type upgraded struct{}

func (upgraded) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{1: {
		StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			failed(&resp.Diagnostics, "Cannot read the state", fillFromJSON(ctx, &resp.State, req.RawState.JSON))
		},
	}}
}
