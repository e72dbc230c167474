package provider

import (
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// report turns problems into diagnostics at their attributes in config.
func report(problems spec.Problems, config tftypes.Value, diags *diag.Diagnostics) {
	for _, p := range problems {
		if at := attributePath(p.Path, config.Type()); p.Warning {
			diags.AddAttributeWarning(at, p.Summary, p.Detail)
		} else {
			diags.AddAttributeError(at, p.Summary, p.Detail)
		}
	}
}

// attributePath follows steps through a type, which tells a name from a key or an index.
func attributePath(steps spec.Path, kind tftypes.Type) path.Path {
	at := path.Empty()
	for _, step := range steps {
		switch parent := kind.(type) {
		case tftypes.Object:
			at, kind = at.AtName(step), parent.AttributeTypes[step]
		case tftypes.Map:
			at, kind = at.AtMapKey(step), parent.ElementType
		case tftypes.List:
			index, _ := strconv.Atoi(step)
			at, kind = at.AtListIndex(index), parent.ElementType
		}
	}
	return at
}

// failed adds an error, if there is one, and reports whether the operation must stop.
func failed(diags *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diags.AddError(summary, sentence(err))
	}
	return diags.HasError()
}

// sentence gives a Go error the capital and full stop of a diagnostic.
func sentence(err error) string {
	text := err.Error()
	first, size := utf8.DecodeRuneInString(text)
	if last, _ := utf8.DecodeLastRuneInString(text); last != '.' && !unicode.IsDigit(last) {
		text += "."
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
