package provider

import (
	"context"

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
	validated[T]
	name, description string
	// fields go into the spec. They are all optional there, so that a spec written
	// by an older release stays valid.
	fields attributes
	// own has arguments that are not in the spec, and fields that the resource requires.
	own attributes
	// idField is the field that id repeats.
	idField string
	// private are fields that the spec has under privateField.
	private []string
}

// specAttributes returns the attributes of a spec that is made from fields, of which some are private.
func specAttributes(fields attributes, private ...string) attributes {
	apart := lo.Assign(lo.PickByKeys(fields, private), attributes{textsField: labelsAttribute("")})
	return lo.Assign(fields, attributes{"version": optionalNumber("Format of the spec."), privateField: schema.SingleNestedAttribute{Optional: true, Attributes: apart}})
}

// computedAs returns an output of an argument's type.
func computedAs(argument schema.Attribute, sensitive bool) schema.Attribute {
	switch kind := argument.GetType().(type) {
	case types.ListType:
		return schema.ListAttribute{Computed: true, Sensitive: sensitive, ElementType: kind.ElemType}
	case types.MapType:
		return schema.MapAttribute{Computed: true, Sensitive: sensitive, ElementType: kind.ElemType}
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
	computed := func(all attributes, sensitive bool) attributes {
		return lo.MapValues(all, func(field schema.Attribute, _ string) schema.Attribute { return computedAs(field, sensitive) })
	}
	declared := specAttributes(r.fields, r.private...)
	fields := computed(declared, false)
	fields[privateField] = schema.SingleNestedAttribute{Computed: true, Attributes: computed(keysOf(declared[privateField]), true)}
	return schema.SingleNestedAttribute{
		Computed: true, Attributes: fields,
		MarkdownDescription: "The arguments as one plain object, known at plan time. It survives JSON, so it can cross module and Terragrunt boundaries. " +
			"Files, commands, the `*_options` labels and a manifest with a Secret are sensitive in it, so an output of one that has any needs `sensitive = true`.",
	}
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
	fields := lo.PickByKeys(arguments, lo.Keys(r.fields))
	foldPrivate(fields, r.private, kind.AttributeTypes[privateField])
	all := attributesOf(state)
	all["spec"], all["id"] = tftypes.NewValue(kind, fields), arguments[r.idField]
	return tftypes.NewValue(state.Type(), all)
}

func (valueResource[T]) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (valueResource[T]) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (valueResource[T]) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (valueResource[T]) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
