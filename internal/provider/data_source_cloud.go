package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/preflight"
)

var _ datasource.DataSourceWithConfigure = (*cloudDataSource)(nil)

type cloudDataSource struct {
	lookup
}

func newCloudDataSource() datasource.DataSource { return &cloudDataSource{} }

func (d *cloudDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cloud"
}

func (d *cloudDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	names := lo.Map(preflight.Features, func(f *preflight.Feature, _ int) string { return "`" + f.Name + "`" })
	resp.Schema = dataSourceSchema("What the cloud offers this user, as the plan of a cluster or a service finds it. It writes nothing. "+
		"See [Requirements of the cloud](../guides/clouds.md).", attributes{
		"region":    optionalString(lookupRegionHelp),
		"subnet_id": optionalString("Name or ID of a subnet that exists. It adds the features whose names begin with `subnet_`, other than `subnet_pools`."),
		"features": schema.MapNestedAttribute{
			Computed: true, MarkdownDescription: "A finding for each of " + strings.Join(names, ", ") + ".",
			NestedObject: schema.NestedAttributeObject{Attributes: attributes{
				"available": schema.BoolAttribute{Computed: true, MarkdownDescription: "`false` if the cloud is known to lack it."},
				"detail":    computedString("What is lacking and the remedy, or null."),
			}},
		},
		"load_balancer_providers": computedStrings("Octavia's providers, sorted. OpenStack does not say which is the default."),
		"external_networks":       computedStrings("IDs of the networks that floating IPs can come from, sorted."),
		"dns_servers":             computedStrings("The IPv4 name servers of the subnets that the project sees, sorted: candidates for a template's `dns_nameserver`."),
	})
}

type findingModel struct {
	Available bool    `tfsdk:"available"`
	Detail    *string `tfsdk:"detail"`
}

func (d *cloudDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	args, _ := decode[struct {
		Region string `json:"region"`
		Subnet string `json:"subnet_id"`
	}](req.Config.Raw, diags)
	client := d.clusterManager(ctx, args.Region, diags).Cloud
	if diags.HasError() {
		return
	}
	report, err := preflight.Survey(ctx, client, args.Subnet)
	if failed(diags, "Cannot check the cloud", err) {
		return
	}
	for _, err := range report.Unchecked {
		diags.AddWarning("Cannot check a service of the cloud", "Its features count as available: "+err.Error())
	}
	setAll(ctx, &resp.State, map[string]any{
		"features": lo.MapValues(report.Findings, func(f preflight.Finding, _ string) findingModel {
			return findingModel{f.Available, orNull(f.Detail)}
		}),
		"load_balancer_providers": report.Providers, "external_networks": report.ExternalNetworks, "dns_servers": report.DNSServers,
	}, diags)
}
