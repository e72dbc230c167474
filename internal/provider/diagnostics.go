package provider

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// report turns problems into diagnostics at their attributes in config.
func report(problems spec.Problems, config tftypes.Value, diags *diag.Diagnostics) {
	for _, p := range problems {
		if at := attributePath(p.Path, config); p.Warning {
			diags.AddAttributeWarning(at, p.Summary, p.Detail)
		} else {
			diags.AddAttributeError(at, p.Summary, p.Detail)
		}
	}
}

// attributePath goes no deeper than an argument and its key. Given more,
// Terraform shows the resource's first line instead of the argument's.
func attributePath(steps spec.Path, config tftypes.Value) path.Path {
	at := path.Root(steps[0])
	if object, ok := config.Type().(tftypes.Object); ok && len(steps) > 1 && object.AttributeTypes[steps[0]].Is(tftypes.Map{}) {
		return at.AtMapKey(steps[1])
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
	text := strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")
	first, size := utf8.DecodeRuneInString(text)
	if last, _ := utf8.DecodeLastRuneInString(text); last != '.' && !unicode.IsDigit(last) {
		text += "."
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// warnOfQuotas does not fail a plan, whose other changes may free what is lacking.
func warnOfQuotas(report cloud.QuotaReport, of string, diags *diag.Diagnostics) {
	if report.Short != nil {
		diags.AddWarning("Not enough quota for "+of, sentence(report.Short)+" Otherwise the apply stops before it builds anything. What is to be replaced is destroyed by then.")
	}
	if report.Unread != nil {
		diags.AddWarning("Cannot check the quota for "+of, "The apply goes ahead, and may meet a limit halfway. "+sentence(report.Unread))
	}
}

// hintAtDestroy is for a failed plan. Terraform begins a destroy with an ordinary
// one, and does not tell the provider.
func hintAtDestroy(diags *diag.Diagnostics) {
	if diags.HasError() {
		diags.AddWarning("If you meant to destroy", "`terraform destroy -refresh=false` skips the checks that have failed here.")
	}
}

const resumeHint = "\n\nWhat was built is in the state, marked as tainted. `terraform destroy` removes it, and `terraform apply` rebuilds it. " +
	"To go on from here instead, mend the cause, run `terraform untaint` on this resource, and apply."
