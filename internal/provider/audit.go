package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// audit records that an operation begins, and fails it if that cannot be noted. The
// function that it returns records the outcome, as diags and target have it by then, with the changes that pace has reported.
func (c *connection) audit(client *cloud.Client, pace *reconcile.Pace, action audit.Action, target *cloud.Owner, diags *diag.Diagnostics) (end func()) {
	if c.auditFile == "" || client == nil {
		return func() {}
	}
	activity := audit.Activity{
		File: c.auditFile, Action: action,
		Initiator: audit.Resource{TypeURI: audit.UserType, ID: client.UserID, Name: client.UserName, ProjectID: client.ProjectID},
		Target:    audit.Resource{TypeURI: "service/bay/" + target.Kind, ID: target.ID, Name: target.Name, ProjectID: client.ProjectID, Region: client.Region},
		Observer:  audit.Resource{TypeURI: "service/bay", ID: Address, Name: "terraform-provider-bay " + c.version},
	}
	if err := activity.Begin(); err != nil {
		diags.AddError("Cannot write the audit log", "Nothing was changed: "+err.Error()+". Set the provider's audit_log to a file that can be written, in a directory that exists.")
		return func() {}
	}
	pace.Report = activity.Record
	return func() {
		failure := ""
		if errs := diags.Errors(); len(errs) > 0 {
			// Further lines can hold a node's output.
			failure, _, _ = strings.Cut(errs[0].Summary()+": "+errs[0].Detail(), "\n")
		}
		activity.Target.ID = target.ID
		// An error would taint a cluster that is sound.
		if err := activity.End(failure); err != nil {
			diags.AddWarning("The audit log lacks an outcome", sentence(err))
		}
	}
}
