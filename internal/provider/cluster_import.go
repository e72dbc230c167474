package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func (r *clusterResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags, summary := &resp.Diagnostics, "Cannot import cluster "+req.ID
	ctx, cancel := withTimeout(ctx, "read", "", defaultReadTimeout)
	defer cancel()
	manager := r.manager(ctx, clusterArguments{}, diags)
	if diags.HasError() {
		return
	}
	record, arguments, err := manager.Import(ctx, req.ID)
	if failed(diags, summary, err) {
		return
	}
	lenient := tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}}
	resp.State.Raw, err = tfprotov6.RawState{JSON: arguments}.UnmarshalWithOpts(resp.State.Schema.Type().TerraformType(ctx), lenient)
	if failed(diags, summary, err) {
		return
	}
	status := statusUpdated
	if record.Unfinished {
		status = statusUpdateFailed
	}
	setAll(ctx, &resp.State, outputsOf(record, status, diags), diags)
	saveObservation(ctx, resp.Private, record.Seen, diags)
}

// importable returns a cluster's arguments as Terraform's state has them in JSON,
// less those that may hold a secret.
func importable(value tftypes.Value, diags *diag.Diagnostics) json.RawMessage {
	var d decoder
	arguments, _ := d.plain(nil, value).(map[string]any)
	for name := range arguments {
		if input, ok := clusterArgumentSchemas[name]; name != "timeouts" && (!ok || input.IsSensitive() || name == "restore") {
			delete(arguments, name)
		}
	}
	template, _ := arguments["template"].(map[string]any)
	for _, name := range []string{"files", "pre_join_commands", "post_join_commands", "extra_ca_bundle"} {
		delete(template, name)
	}
	if groups, ok := arguments["node_groups"]; ok {
		// An untyped argument is stored with the type that it has turned out to have.
		arguments["node_groups"] = map[string]any{"value": groups, "type": as[map[string]tftypes.Value](&d, value)["node_groups"].Type()}
	}
	return json.RawMessage(toJSON(arguments, diags))
}
