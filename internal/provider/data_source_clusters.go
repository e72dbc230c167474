package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/samber/lo"
)

var _ datasource.DataSourceWithConfigure = (*clustersDataSource)(nil)

type clustersDataSource struct {
	lookup
}

func newClustersDataSource() datasource.DataSource { return &clustersDataSource{} }

func (d *clustersDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_clusters"
}

func (d *clustersDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = dataSourceSchema("Every cluster of the project, whichever state holds it.", attributes{
		"region": optionalString(lookupRegionHelp),
		"clusters": schema.ListNestedAttribute{
			Computed: true, MarkdownDescription: "The clusters, sorted by name. One that is not `created`, or has lost all its masters, has only `created`, `id` and `name`.",
			NestedObject: schema.NestedAttributeObject{Attributes: lo.Assign(briefAttributes, attributes{
				"id":      computedString("ID of the cluster."),
				"name":    computedString("Name of the cluster."),
				"created": schema.BoolAttribute{Computed: true, MarkdownDescription: "`false` while the first apply is running, and if that apply failed or was killed."},
			})},
		},
	})
}

type entryModel struct {
	ID      string `tfsdk:"id"`
	Name    string `tfsdk:"name"`
	Created bool   `tfsdk:"created"`
	briefModel
}

func (d *clustersDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	args, _ := decode[regionArguments](req.Config.Raw, diags)
	manager := d.clusterManager(ctx, args.Region, diags)
	if diags.HasError() {
		return
	}
	entries, err := manager.Directory(ctx)
	if failed(diags, "Cannot list the clusters", err) {
		return
	}
	clusters := make([]entryModel, len(entries))
	for i, entry := range entries {
		if clusters[i] = (entryModel{ID: entry.ID, Name: entry.Name, Created: entry.Created}); entry.State != nil {
			clusters[i].briefModel = briefOf(entry.State)
		}
	}
	setAll(ctx, &resp.State, map[string]any{"clusters": clusters}, diags)
}
