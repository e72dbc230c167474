package provider

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/convert"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Given a nested attribute's type, Terraform drops a misspelt key before the provider sees it.
// So an argument with optional keys is dynamic or a map to Terraform, and gets its type here.

// strictArguments has each such argument as it is declared. No two resources mean different things by a name.
var strictArguments = attributes{
	"template":            clusterInputs["template"],
	"rollout":             clusterInputs["rollout"],
	"restore":             clusterInputs["restore"],
	"files":               templateFields["files"],
	"network_driver_spec": templateFields["network_driver_spec"],
	"custom":              driverFields["custom"],
	"ports":               serviceInputs["ports"],
	"routes":              serviceInputs["routes"],
	"health_check":        serviceInputs["health_check"],
}

// published returns a resource's attributes as Terraform is to see them.
func published(declared attributes) attributes {
	all := maps.Clone(declared)
	for name, attribute := range declared {
		// Computed only so that a value can be planned as the state spells it.
		if strictArguments[name] != nil && attribute.IsSensitive() {
			// Terraform writes a dynamic value to its debug log.
			all[name] = schema.MapAttribute{Optional: true, Computed: true, Sensitive: true, ElementType: types.StringType, MarkdownDescription: describeKeys(attribute)}
		} else if strictArguments[name] != nil {
			all[name] = schema.DynamicAttribute{Optional: true, Computed: true, MarkdownDescription: describeKeys(attribute)}
		}
	}
	return all
}

func describeKeys(attribute schema.Attribute) string {
	text, keys := attribute.GetMarkdownDescription(), keysOf(attribute)
	if keys["version"] != nil {
		return text // a spec has the arguments of its resource
	}
	if _, single := attribute.(schema.SingleNestedAttribute); single {
		text += " An object with these keys:"
	} else {
		text += " A list of objects with these keys:"
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		about := kindOf(terraformType(keys[name]))
		if keys[name].IsRequired() {
			about += ", required"
		}
		text += fmt.Sprintf("\n  - `%s` (%s) %s", name, about, keys[name].GetMarkdownDescription())
	}
	return text
}

func keysOf(attribute schema.Attribute) attributes {
	switch nested := attribute.(type) {
	case schema.SingleNestedAttribute:
		return nested.Attributes
	case schema.ListNestedAttribute:
		return nested.NestedObject.Attributes
	case schema.SetNestedAttribute:
		return nested.NestedObject.Attributes
	}
	return nil
}

func terraformType(attribute schema.Attribute) tftypes.Type {
	return attribute.GetType().TerraformType(context.Background())
}

func kindOf(kind tftypes.Type) string {
	switch kind.(type) {
	case tftypes.Object:
		return "object"
	case tftypes.Map:
		return "map"
	case tftypes.List, tftypes.Set:
		return "list"
	}
	return strings.Replace(strings.ToLower(strings.TrimPrefix(kind.String(), "tftypes.")), "number", "whole number", 1)
}

// typedAttributes returns those of a configuration, plan or state, each with its declared type.
func typedAttributes(value tftypes.Value, diags *diag.Diagnostics) map[string]tftypes.Value {
	var c conformer
	all := attributesOf(value)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if declared := strictArguments[name]; declared != nil {
			all[name] = c.conform(spec.Path{name}, all[name], terraformType(declared), keysOf(declared))
		}
	}
	report(c.Problems, value, diags)
	return all
}

// attributesOf returns a copy, which is empty for what is null or not known.
func attributesOf(value tftypes.Value) map[string]tftypes.Value {
	var all map[string]tftypes.Value
	if value.As(&all) != nil || all == nil {
		return map[string]tftypes.Value{}
	}
	return maps.Clone(all)
}

type conformer struct{ spec.Problems }

// conform converts as Terraform would, except that it refuses a key which the type lacks. keys are those of its objects.
func (c *conformer) conform(at spec.Path, value tftypes.Value, kind tftypes.Type, keys attributes) tftypes.Value {
	if !value.IsKnown() {
		return tftypes.NewValue(kind, tftypes.UnknownValue)
	}
	var converted any
	if !value.IsNull() {
		if converted = c.convert(at, value, kind, keys); converted == nil {
			c.Errorf(at, "Invalid value", "%s has the wrong type. It must be of the type %s.", at, kindOf(kind))
		}
	}
	return tftypes.NewValue(kind, converted)
}

func (c *conformer) convert(at spec.Path, value tftypes.Value, kind tftypes.Type, keys attributes) any {
	var fields map[string]tftypes.Value
	switch kind := kind.(type) {
	case tftypes.Object:
		if value.As(&fields) == nil {
			return c.object(at, fields, keys)
		}
	case tftypes.Map:
		if value.As(&fields) == nil {
			converted := map[string]tftypes.Value{}
			for name, field := range fields {
				converted[name] = c.conform(at.At(name), field, kind.ElementType, nil)
			}
			return converted
		}
	case tftypes.List:
		return c.items(at, value, kind.ElementType, keys, false)
	case tftypes.Set:
		return c.items(at, value, kind.ElementType, keys, true)
	default:
		return convertPrimitive(value, kind)
	}
	return nil
}

func (c *conformer) object(at spec.Path, fields map[string]tftypes.Value, keys attributes) map[string]tftypes.Value {
	converted, known := map[string]tftypes.Value{}, slices.Sorted(maps.Keys(keys))
	// A later release's spec is refused for its version.
	var version big.Float
	later := keys["version"] != nil && fields["version"].Type() != nil && fields["version"].As(&version) == nil && version.Cmp(big.NewFloat(spec.Version)) > 0
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if keys[name] == nil && !fields[name].IsNull() && !later {
			c.UnknownKey(at.At(name), known)
		}
	}
	for _, name := range known {
		field, given := fields[name]
		if !given {
			field = tftypes.NewValue(tftypes.DynamicPseudoType, nil)
		}
		if keys[name].IsRequired() && field.IsNull() {
			c.Errorf(at, "Missing value", "%s has no %s. Give it one.", at, name)
		}
		converted[name] = c.conform(at.At(name), field, terraformType(keys[name]), keysOf(keys[name]))
	}
	return converted
}

func (c *conformer) items(at spec.Path, value tftypes.Value, kind tftypes.Type, keys attributes, distinct bool) any {
	var items []tftypes.Value
	if value.As(&items) != nil {
		return nil
	}
	converted := []tftypes.Value{}
	for i, item := range items {
		item = c.conform(at.At(strconv.Itoa(i)), item, kind, keys)
		if !distinct || !item.IsFullyKnown() || !slices.ContainsFunc(converted, item.Equal) {
			converted = append(converted, item)
		}
	}
	return converted
}

// convertPrimitive returns nil for what cannot be converted.
func convertPrimitive(value tftypes.Value, kind tftypes.Type) any {
	var text string
	var truth bool
	var number big.Float
	var given cty.Value
	switch {
	case value.As(&text) == nil:
		given = cty.StringVal(text)
	case value.As(&truth) == nil:
		given = cty.BoolVal(truth)
	case value.As(&number) == nil:
		given = cty.NumberVal(&number)
	default:
		return nil
	}
	if v, err := convert.Convert(given, cty.String); err == nil && kind.Is(tftypes.String) {
		return v.AsString()
	}
	if v, err := convert.Convert(given, cty.Bool); err == nil && kind.Is(tftypes.Bool) {
		return v.True()
	}
	if v, err := convert.Convert(given, cty.Number); err == nil && kind.Is(tftypes.Number) && v.AsBigFloat().IsInt() {
		return v.AsBigFloat()
	}
	return nil
}
