package provider

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/service"
)

// loadService returns the record with the last observation, if there still is one.
func loadService(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) (record *service.Record, observed bool) {
	record = &service.Record{}
	loadRecord(ctx, state, service.StateFormat, &record.State, diags)
	return record, loadObservation(ctx, private, &record.Observed)
}

// listenerModel takes one line for each member, as a plan prints the whole tree.
type listenerModel struct {
	Name            string            `tfsdk:"name"`
	OperatingStatus *string           `tfsdk:"operating_status"`
	Members         map[string]string `tfsdk:"members"`
}

// serviceOutputsOf returns a value for each of serviceOutputs.
func serviceOutputsOf(record *service.Record, diags *diag.Diagnostics) map[string]any {
	lb, tree := record.Observed.Balancer(), map[string]listenerModel{}
	for _, l := range lb.Tree.Listeners {
		pool, members := lb.Tree.Pool(l.PoolID), map[string]string{}
		routed := lo.FlatMap(l.Policies, func(p cloud.Policy, _ int) []cloud.Member { return lb.Tree.Pool(p.PoolID).Members })
		for _, m := range append(routed, pool.Members...) {
			members[m.Target().String()] = m.OperatingStatus
		}
		tree[fmt.Sprintf("%d/%s", l.Port, l.Protocol)] = listenerModel{Name: l.Name, OperatingStatus: orNull(pool.OperatingStatus), Members: members}
	}
	return map[string]any{
		"id":                 record.Owner.ID,
		"loadbalancer_id":    orNull(lb.ID),
		"vip_address":        addressOrNull(record.VIP),
		"ipv6_address":       addressOrNull(record.IPv6()),
		"floating_ip":        addressOrNull(record.Observed.FloatingIP().Address),
		"endpoint_addresses": addressTexts(record.Endpoints()),
		"changes":            []string{},
		disruptionsAttribute: []string{},
		"operating_status":   orNull(lb.OperatingStatus),
		"status_tree":        tree,
		recordAttribute:      toJSON(record.State, diags),
	}
}

func addressTexts(addresses []netip.Addr) []string {
	return lo.Map(addresses, func(address netip.Addr, _ int) string { return address.String() })
}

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
	manager, summary := r.serviceManager(ctx, serviceArguments{Region: target.Region}, diags), "Cannot import service "+target.ID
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
