package provider

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// decode reads a configuration, plan or state into a plain struct whose JSON
// names are the attributes'. Unknown values read as unset and are listed, so
// that the checks in other packages can do their work on whatever is known,
// with no Terraform types in them.
func decode[T any](value tftypes.Value, diags *diag.Diagnostics) (T, spec.Unknowns) {
	plain, unknown := foldedAttributes(value, diags)
	return fromPlain[T](plain, diags), unknown
}

func foldedAttributes(value tftypes.Value, diags *diag.Diagnostics) (map[string]any, spec.Unknowns) {
	plain, unknown := plainAttributes(value, diags)
	return plain, foldGroups(plain, unknown, diags)
}

func plainAttributes(value tftypes.Value, diags *diag.Diagnostics) (map[string]any, spec.Unknowns) {
	var d decoder
	if !value.IsKnown() {
		return nil, spec.Unknowns{nil}
	}
	plain := d.fields(nil, typedAttributes(value, diags))
	failed(diags, "Cannot read the configuration", d.err)
	return plain, d.unknown
}

func fromPlain[T any](plain map[string]any, diags *diag.Diagnostics) (result T) {
	text, err := json.Marshal(plain)
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	failed(diags, "Cannot read the configuration", err)
	return result
}

type decoder struct {
	unknown spec.Unknowns
	err     error
}

func (d *decoder) plain(at spec.Path, value tftypes.Value) any {
	switch kind := value.Type(); {
	case !value.IsKnown():
		d.unknown = append(d.unknown, at)
		return nil
	case value.IsNull():
		return nil
	case kind.Is(tftypes.String):
		return as[string](d, value)
	case kind.Is(tftypes.Bool):
		return as[bool](d, value)
	case kind.Is(tftypes.Number):
		number := as[big.Float](d, value)
		return json.Number(number.Text('f', -1))
	case kind.Is(tftypes.List{}), kind.Is(tftypes.Set{}), kind.Is(tftypes.Tuple{}):
		items := []any{}
		for i, item := range as[[]tftypes.Value](d, value) {
			items = append(items, d.plain(at.At(strconv.Itoa(i)), item))
		}
		return items
	default:
		return d.fields(at, as[map[string]tftypes.Value](d, value))
	}
}

func (d *decoder) fields(at spec.Path, values map[string]tftypes.Value) map[string]any {
	fields := map[string]any{}
	for name, field := range values {
		// A null is left out, which is what `big = var.wanted ? {...} : null` means.
		if !field.IsNull() {
			fields[name] = d.plain(at.At(name), field)
		}
	}
	return fields
}

func as[T any](d *decoder, value tftypes.Value) T {
	var result T
	d.err = errors.Join(d.err, value.As(&result))
	return result
}

// fillFromJSON is the inverse of decode. It passes over names that the schema lacks.
func fillFromJSON(ctx context.Context, state *tfsdk.State, text []byte) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(text, &values); err != nil {
		return err
	}
	stored := map[string]any{}
	for name, value := range values {
		// A dynamic attribute is stored with its type.
		if stored[name] = value; strictArguments[name] != nil && !strictArguments[name].IsSensitive() && string(value) != "null" {
			stored[name] = map[string]any{"value": value, "type": terraformType(strictArguments[name])}
		}
	}
	stored["changes"], stored[disruptionsAttribute] = []string{}, []string{}
	text, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	lenient := tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}}
	state.Raw, err = tfprotov6.RawState{JSON: text}.UnmarshalWithOpts(state.Schema.Type().TerraformType(ctx), lenient)
	return err
}
