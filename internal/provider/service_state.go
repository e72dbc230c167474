package provider

import (
	"context"
	"net/netip"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// loadService returns the record with the last observation, if there still is one.
func loadService(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) (record *service.Record, observed bool) {
	record = &service.Record{}
	loadRecord(ctx, state, service.RecordFormat, record, diags)
	return record, loadObservation(ctx, private, &record.Seen)
}

type listenerModel struct {
	Name            string        `tfsdk:"name"`
	Protocol        string        `tfsdk:"protocol"`
	Port            int           `tfsdk:"port"`
	OperatingStatus *string       `tfsdk:"operating_status"`
	Members         []memberModel `tfsdk:"members"`
}

type memberModel struct {
	Address         string `tfsdk:"address"`
	Port            int    `tfsdk:"port"`
	OperatingStatus string `tfsdk:"operating_status"`
}

// serviceOutputsOf returns a value for each of serviceOutputs.
func serviceOutputsOf(record *service.Record, diags *diag.Diagnostics) map[string]any {
	lb, tree := record.Seen.Balancer(), []listenerModel{}
	for _, l := range lb.Tree.Listeners {
		pool, members := lb.Tree.Pool(l.PoolID), []memberModel{}
		for _, m := range pool.Members {
			members = append(members, memberModel{Address: m.Address.String(), Port: int(m.Port), OperatingStatus: m.OperatingStatus})
		}
		tree = append(tree, listenerModel{Name: l.Name, Protocol: l.Protocol, Port: l.Port, OperatingStatus: orNull(pool.OperatingStatus), Members: members})
	}
	return map[string]any{
		"id":                 record.Owner.ID,
		"loadbalancer_id":    orNull(lb.ID),
		"vip_address":        addressOrNull(record.VIP),
		"floating_ip":        addressOrNull(record.Seen.FloatingIP().Address),
		"endpoint_addresses": addressTexts(record.Applied.Addresses),
		"changes":            []string{},
		"operating_status":   orNull(lb.OperatingStatus),
		"status_tree":        tree,
		recordAttribute:      toJSON(record, diags),
	}
}

func addressTexts(addresses []netip.Addr) []string {
	texts := []string{}
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return texts
}
