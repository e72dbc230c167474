package provider

import (
	"slices"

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
	if values := lo.Values(private); slices.ContainsFunc(values, func(v tftypes.Value) bool { return v.IsKnown() && !isEmpty(v) }) {
		apart, version = private, spec.Version
	} else if !lo.EveryBy(values, tftypes.Value.IsKnown) {
		apart, version = tftypes.UnknownValue, tftypes.UnknownValue
	}
	fields[privateField], fields["version"] = tftypes.NewValue(kind, apart), tftypes.NewValue(tftypes.Number, version)
}

// takeTexts leaves spec.Folded in the place of each free text, and returns them by name. If one is not known, none is.
func takeTexts(fields map[string]tftypes.Value) any {
	texts, known := map[string]tftypes.Value{}, true
	replace := func(with any) {
		for name, field := range fields {
			fields[name], _ = tftypes.Transform(field, func(at *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
				var text string
				key := lastKey(at)
				mayHaveText := spec.Foldable(key) || v.Type().Is(tftypes.Map{}) || v.Type().Is(tftypes.Object{})
				known = known && (v.IsKnown() || !mayHaveText)
				if v.As(&text) != nil || (text != spec.Folded && !spec.Folds(key, text)) {
					return v, nil
				}
				// One that merge has laid over a driver's spec wins.
				if _, taken := texts[key]; text != spec.Folded && (!taken || at.NextStep() != tftypes.AttributeName(privateField)) {
					texts[key] = v
				}
				return tftypes.NewValue(tftypes.String, with), nil
			})
		}
	}
	if replace(spec.Folded); !known {
		replace(tftypes.UnknownValue)
		return tftypes.UnknownValue
	}
	return lo.Ternary[any](len(texts) > 0, texts, nil)
}

func lastKey(at *tftypes.AttributePath) string {
	name, _ := at.LastStep().(tftypes.AttributeName)
	key, _ := at.LastStep().(tftypes.ElementKeyString)
	return string(name) + string(key)
}

// isEmpty holds for null too.
func isEmpty(list tftypes.Value) bool {
	var items []tftypes.Value
	return list.As(&items) == nil && len(items) == 0
}
