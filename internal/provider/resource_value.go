package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithValidateConfig = valueResource[spec.Driver]{}
	_ resource.ResourceWithModifyPlan     = valueResource[spec.Driver]{}
	_ resource.ResourceWithUpgradeState   = valueResource[spec.Driver]{}
)

// valueResource is a resource with nothing in the cloud. It checks its arguments
// and hands them on as one object, spec, since no resource can read another's state.
type valueResource[T validator] struct {
	upgraded
	name, description string
	// fields go into the spec. They are all optional there, so that a spec written
	// by an older release stays valid.
	fields attributes
	// own has arguments that are not in the spec, and fields that the resource requires.
	own attributes
	// idField is the field that id repeats.
	idField string
	// private are fields that the spec has apart, in an object that is null if they all are.
	private []string
}

// specAttributes returns the attributes of a spec that is made from fields.
func specAttributes(fields attributes) attributes {
	return lo.Assign(fields, attributes{"version": optionalNumber("Format of the spec.")})
}

// privateField has what a user may have marked as sensitive. Terraform does not tell a provider that,
// nor carry that over to a spec. Being null when it is empty, it makes no other spec sensitive.
const privateField = "private"

func privateSchema(fields attributes, names []string) schema.Attribute {
	return schema.SingleNestedAttribute{Optional: true, Attributes: lo.PickByKeys(fields, names)}
}

// computedAs returns an output of an argument's type.
func computedAs(argument schema.Attribute, sensitive bool) schema.Attribute {
	switch kind := argument.GetType().(type) {
	case types.ListType:
		return schema.ListAttribute{Computed: true, Sensitive: sensitive, ElementType: kind.ElemType}
	case types.MapType:
		return schema.MapAttribute{Computed: true, ElementType: kind.ElemType}
	case types.ObjectType:
		return schema.ObjectAttribute{Computed: true, AttributeTypes: kind.AttrTypes}
	case basetypes.BoolType:
		return schema.BoolAttribute{Computed: true}
	case basetypes.Int64Type:
		return schema.Int64Attribute{Computed: true}
	default:
		return schema.StringAttribute{Computed: true}
	}
}

func (r valueResource[T]) specSchema() schema.Attribute {
	fields, private := attributes{}, attributes{}
	for name, field := range specAttributes(r.fields) {
		if fields[name] = computedAs(field, false); slices.Contains(r.private, name) {
			private[name] = computedAs(field, true)
		}
	}
	description := "The arguments as one plain object, known at plan time. It survives JSON, so it can cross module and Terragrunt boundaries."
	if len(private) > 0 {
		fields[privateField] = schema.SingleNestedAttribute{Computed: true, Attributes: private}
		description += " Files and commands are sensitive in it, so an output of one that has any needs `sensitive = true`."
	}
	return schema.SingleNestedAttribute{Computed: true, Attributes: fields, MarkdownDescription: description}
}

func (r valueResource[T]) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + r.name
}

func (r valueResource[T]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             strictSchemaVersion,
		MarkdownDescription: r.description,
		Attributes:          published(lo.Assign(r.fields, r.own, attributes{"id": computedString("The same as `" + r.idField + "`."), "spec": r.specSchema()})),
	}
}

func (r valueResource[T]) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	validate[T](req.Config.Raw, &resp.Diagnostics)
}

func (r valueResource[T]) ModifyPlan(_ context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	switch {
	case req.Plan.Raw.IsNull():
	case planStrict(req, resp) || len(lateArguments(req)) > 0:
		resp.Plan.Raw = r.derive(resp.Plan.Raw, &resp.Diagnostics)
	default:
		resp.Plan.Raw = req.State.Raw
	}
}

// derive sets spec and id from the arguments beside them.
func (r valueResource[T]) derive(state tftypes.Value, diags *diag.Diagnostics) tftypes.Value {
	arguments, kind := typedAttributes(state, diags), terraformType(r.specSchema()).(tftypes.Object)
	fields, private := map[string]tftypes.Value{"version": tftypes.NewValue(tftypes.Number, spec.PlainVersion)}, map[string]tftypes.Value{}
	for name := range r.fields {
		if fields[name] = arguments[name]; slices.Contains(r.private, name) {
			private[name], fields[name] = arguments[name], tftypes.NewValue(arguments[name].Type(), nil)
		}
	}
	if values := slices.Collect(maps.Values(private)); len(values) > 0 {
		var texts any
		var version any = spec.PlainVersion
		if slices.ContainsFunc(values, func(v tftypes.Value) bool { return v.IsKnown() && !isEmpty(v) }) {
			texts, version = private, spec.Version
		} else if slices.ContainsFunc(values, func(v tftypes.Value) bool { return !v.IsKnown() }) {
			texts, version = tftypes.UnknownValue, tftypes.UnknownValue
		}
		fields[privateField], fields["version"] = tftypes.NewValue(kind.AttributeTypes[privateField], texts), tftypes.NewValue(tftypes.Number, version)
	}
	all := attributesOf(state)
	all["spec"], all["id"] = tftypes.NewValue(kind, fields), arguments[r.idField]
	return tftypes.NewValue(state.Type(), all)
}

// isEmpty holds for null too.
func isEmpty(list tftypes.Value) bool {
	var items []tftypes.Value
	return list.As(&items) == nil && len(items) == 0
}

func (valueResource[T]) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (valueResource[T]) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (valueResource[T]) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (valueResource[T]) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
