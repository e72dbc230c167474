package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
)

var (
	_ resource.ResourceWithImportState = (*clusterResource)(nil)
	_ resource.ResourceWithIdentity    = (*clusterResource)(nil)
	_ list.ListResourceWithConfigure   = (*clusterResource)(nil)
)

func (r *clusterResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	if record := r.rebuildState(ctx, importTarget(req, diags), &resp.State, diags); !diags.HasError() {
		identify(ctx, resp.Identity, record.Owner, record.Region, diags)
		saveObservation(ctx, resp.Private, record.Seen, diags)
	}
}

func (r *clusterResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = querySchema("Finds the project's clusters, whichever state holds them, so that they can be imported. Those whose creation was never finished are left out.")
}

func (r *clusterResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	owners := func(ctx context.Context, client *cloud.Client) ([]cloud.Owner, error) {
		return cluster.Manager{Cloud: client}.Importable(ctx)
	}
	stream.Results = r.query(ctx, req, owners, func(target identity, state *tfsdk.State, diags *diag.Diagnostics) {
		r.rebuildState(ctx, target, state, diags)
	})
}

// rebuildState makes a cluster's state from the cloud alone.
func (r *clusterResource) rebuildState(ctx context.Context, target identity, state *tfsdk.State, diags *diag.Diagnostics) *cluster.Record {
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	manager, summary := r.clusterManager(ctx, clusterArguments{Region: target.Region}, diags), "Cannot import cluster "+target.ID
	if diags.HasError() {
		return nil
	}
	record, arguments, err := manager.Import(ctx, target.ID)
	if failed(diags, summary, err) || failed(diags, summary, fillFromJSON(ctx, state, arguments)) {
		return nil
	}
	setAll(ctx, state, outputsOf(record, statusOfFound(record), diags), diags)
	r.pinRegion(ctx, state, record.Region, diags)
	return record
}

// statusOfFound is for a cluster that is known only by its note.
func statusOfFound(record *cluster.Record) string {
	if !record.Created() {
		return statusCreateFailed
	}
	if record.Midway {
		return statusUpdateFailed
	}
	return statusUpdated
}

// noteArguments returns a cluster's arguments as Terraform's state has them in JSON,
// less those that may hold a secret. cluster.Record leaves the same out of its own part of the note.
func noteArguments(value tftypes.Value, diags *diag.Diagnostics) json.RawMessage {
	arguments, _ := plainAttributes(value, diags)
	for name := range arguments {
		if input, ok := clusterArgumentSchemas[name]; name != "timeouts" && (!ok || input.IsSensitive() || input.IsWriteOnly() || name == "restore" || name == "grafana") {
			delete(arguments, name)
		}
	}
	template, _ := arguments["template"].(map[string]any)
	for _, name := range append([]string{privateField, "extra_ca_bundle"}, templateTexts...) {
		delete(template, name)
	}
	driver, _ := template["network_driver_spec"].(map[string]any)
	declared, _ := driver["custom"].(map[string]any)
	for _, name := range []string{"manifest", "manifest_url", "cni_config"} {
		delete(declared, name)
	}
	if groups, ok := arguments["node_groups"]; ok {
		// An untyped argument is stored with the type that it has turned out to have.
		arguments["node_groups"] = map[string]any{"value": groups, "type": attributesOf(value)["node_groups"].Type()}
	}
	return json.RawMessage(toJSON(arguments, diags))
}
