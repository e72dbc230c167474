package provider

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// validator is a resource's arguments.
type validator interface {
	Validate(spec.Unknowns) spec.Problems
}

func validate[T validator](config tftypes.Value, diags *diag.Diagnostics) {
	if args, unknown := decode[T](config, diags); !diags.HasError() {
		report(args.Validate(unknown), config, diags)
	}
}

// validated is the part of a resource that checks its arguments.
type validated[T validator] struct{}

func (validated[T]) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	validate[T](req.Config.Raw, &resp.Diagnostics)
}

// report turns problems into diagnostics at their attributes in config.
func report(problems spec.Problems, config tftypes.Value, diags *diag.Diagnostics) {
	for _, p := range joinWarnings(problems) {
		if at := attributePath(p.Path, config); p.Warning {
			diags.AddAttributeWarning(at, p.Summary, p.Detail)
		} else {
			diags.AddAttributeError(at, p.Summary, p.Detail)
		}
	}
}

// joinWarnings makes one of those with one summary, of which Terraform would show only the first.
func joinWarnings(problems spec.Problems) (joined spec.Problems) {
	for _, p := range problems {
		if i := slices.IndexFunc(joined, func(first spec.Problem) bool { return p.Warning && first.Warning && first.Summary == p.Summary }); i >= 0 {
			joined[i].Detail += "\n\n" + p.Detail
		} else {
			joined = append(joined, p)
		}
	}
	return joined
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
		diags.AddWarning("Not enough quota for "+of, sentence(report.Short)+" Otherwise the apply stops before it builds anything.")
	}
	if report.Unread != nil {
		diags.AddWarning("Cannot check the quota for "+of, "The apply goes ahead, and may meet a limit halfway. "+sentence(report.Unread))
	}
}

const resumeHint = "\n\nWhat was built is in the state, marked as tainted. Fix the cause, and apply again. `terraform destroy` removes it."
