package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Terraform does not tell a provider what the user has marked as sensitive, nor carry that over to a spec.
// So what may hold a secret goes under privateField. Being null when it is empty, that makes no other spec sensitive.
const privateField, textsField = "private", "texts"

// foldPrivate moves the named fields, and the free text within the others, under privateField. It sets the version that takes.
func foldPrivate(fields map[string]tftypes.Value, names []string, kind tftypes.Type) {
	private := lo.PickByKeys(fields, names)
	for name, value := range private {
		fields[name] = tftypes.NewValue(value.Type(), nil)
	}
	private[textsField] = tftypes.NewValue(tftypes.Map{ElementType: tftypes.String}, takeTexts(fields))
	var apart any
	var version any = spec.PlainVersion
	var items []tftypes.Value
	filled := func(v tftypes.Value) bool { return v.IsKnown() && (v.As(&items) != nil || len(items) > 0) } // the map is null if empty
	if values := lo.Values(private); lo.SomeBy(values, filled) {
		apart, version = private, spec.Version
	} else if !lo.EveryBy(values, tftypes.Value.IsKnown) {
		apart, version = tftypes.UnknownValue, tftypes.UnknownValue
	}
	fields[privateField], fields["version"] = tftypes.NewValue(kind, apart), tftypes.NewValue(tftypes.Number, version)
}

// takeTexts leaves spec.Folded in the place of each free text, and returns them by name. If one is not known, none is.
func takeTexts(fields map[string]tftypes.Value) any {
	texts, known := map[string]tftypes.Value{}, true
	eachText := func(replace func(at *tftypes.AttributePath, text string) any) {
		for name, field := range fields {
			fields[name], _ = tftypes.Transform(field, func(at *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
				mayHaveText := spec.Foldable(lastKey(at)) || v.Type().Is(tftypes.Map{}) || v.Type().Is(tftypes.Object{})
				known = known && (v.IsKnown() || !mayHaveText)
				if text := ""; v.As(&text) == nil && text != "" {
					return tftypes.NewValue(tftypes.String, replace(at, text)), nil
				}
				return v, nil
			})
		}
	}
	eachText(func(at *tftypes.AttributePath, text string) any {
		key := lastKey(at)
		// One that merge has laid over a driver's spec wins.
		if _, taken := texts[key]; spec.Folds(key, text) && (!taken || at.NextStep() != tftypes.AttributeName(privateField)) {
			texts[key] = tftypes.NewValue(tftypes.String, text)
		}
		return lo.Ternary(spec.Folds(key, text), spec.Folded, text)
	})
	if !known {
		eachText(func(_ *tftypes.AttributePath, text string) any {
			return lo.Ternary[any](strings.Contains(text, spec.Folded), tftypes.UnknownValue, text)
		})
		return tftypes.UnknownValue
	}
	return lo.Ternary[any](len(texts) > 0, texts, nil)
}

func lastKey(at *tftypes.AttributePath) string {
	name, _ := at.LastStep().(tftypes.AttributeName)
	key, _ := at.LastStep().(tftypes.ElementKeyString)
	return string(name) + string(key)
}
