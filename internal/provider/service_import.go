package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
)

var (
	_ resource.ResourceWithImportState = (*serviceResource)(nil)
	_ resource.ResourceWithIdentity    = (*serviceResource)(nil)
	_ list.ListResourceWithConfigure   = (*serviceResource)(nil)
)

func (r *serviceResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	if record := r.rebuildState(ctx, importTarget(req, diags), &resp.State, diags); !diags.HasError() {
		identify(ctx, resp.Identity, record.Owner, record.Region, diags)
	}
}

func (r *serviceResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = querySchema("Finds the project's services, whichever state holds them, so that they can be imported. A headless one has nothing in the cloud to find.")
}

func (r *serviceResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	owners := func(ctx context.Context, client *cloud.Client) ([]cloud.Owner, error) {
		return service.Manager{Operator: balancer.Operator{Cloud: client}}.List(ctx)
	}
	stream.Results = r.query(ctx, req, owners, func(target identity, state *tfsdk.State, diags *diag.Diagnostics) {
		r.rebuildState(ctx, target, state, diags)
	})
}

// rebuildState makes a service's state from the cloud alone.
func (r *serviceResource) rebuildState(ctx context.Context, target identity, state *tfsdk.State, diags *diag.Diagnostics) *service.Record {
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	manager, summary := r.manager(ctx, serviceArguments{Region: target.Region}, diags), "Cannot import service "+target.ID
	if diags.HasError() {
		return nil
	}
	record, args, err := manager.Import(ctx, target.ID)
	if failed(diags, summary, err) || failed(diags, summary, fillFromJSON(ctx, state, []byte(toJSON(args, diags)))) {
		return nil
	}
	setAll(ctx, state, serviceOutputsOf(record, diags), diags)
	r.pinRegion(ctx, state, record.Region, diags)
	return record
}
