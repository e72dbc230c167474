package provider

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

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
		for _, m := range pool.Members {
			members[m.Target().String()] = m.OperatingStatus
		}
		tree[fmt.Sprintf("%d/%s", l.Port, l.Protocol)] = listenerModel{Name: l.Name, OperatingStatus: orNull(pool.OperatingStatus), Members: members}
	}
	return map[string]any{
		"id":                 record.Owner.ID,
		"loadbalancer_id":    orNull(lb.ID),
		"vip_address":        addressOrNull(record.VIP),
		"floating_ip":        addressOrNull(record.Observed.FloatingIP().Address),
		"endpoint_addresses": addressTexts(record.Applied.Addresses),
		"changes":            []string{},
		disruptionsAttribute: []string{},
		"operating_status":   orNull(lb.OperatingStatus),
		"status_tree":        tree,
		recordAttribute:      toJSON(record.State, diags),
	}
}

func addressTexts(addresses []netip.Addr) []string {
	texts := []string{}
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return texts
}
