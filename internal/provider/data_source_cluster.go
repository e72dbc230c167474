package provider

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ datasource.DataSourceWithConfigure      = (*clusterDataSource)(nil)
	_ datasource.DataSourceWithValidateConfig = (*clusterDataSource)(nil)
)

type clusterDataSource struct {
	lookup
}

func newClusterDataSource() datasource.DataSource { return &clusterDataSource{} }

func (d *clusterDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

// briefAttributes are what a list of clusters says of each.
var briefAttributes = attributes{
	"status":       computedString("`UPDATE_FAILED` if the last apply has not succeeded, and otherwise `UPDATE_COMPLETE`."),
	"coe_version":  clusterOutputs["coe_version"],
	"master_count": schema.Int64Attribute{Computed: true, MarkdownDescription: "Number of masters that the last apply asked for."},
	"node_count":   schema.Int64Attribute{Computed: true, MarkdownDescription: "Number of workers that it asked for, in all groups."},
}

type briefModel struct {
	Status      *string `tfsdk:"status"`
	Version     *string `tfsdk:"coe_version"`
	MasterCount *int    `tfsdk:"master_count"`
	NodeCount   *int    `tfsdk:"node_count"`
}

func briefOf(state *model.State) briefModel {
	s := state.Applied.Settings
	masters := s.Group(spec.MasterGroup).Count
	return briefModel{new(statusOfFound(state)), orNull(s.Labels[spec.KubeTag]), &masters, new(s.NodeCount() - masters)}
}

func clusterLookupAttributes() attributes {
	all := lo.Assign(clusterOutputs, briefAttributes, attributes{
		"name":   schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: "Name of the cluster. Give this or `id`."},
		"id":     schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: "ID of the cluster."},
		"region": optionalString(lookupRegionHelp),
		"labels": schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The labels in effect, with their defaults."},
		"authority": schema.StringAttribute{
			Computed: true, Sensitive: true,
			MarkdownDescription: "For `bay_cluster_kubeconfig`, `bay_cluster_certificate` and `bay_cluster_snapshot`. It has no keys, so they need `keys_wo` unless the keys are in Barbican.",
		},
	})
	// These need the keys, or the state.
	for _, name := range []string{"kubeconfig", "docker_client", "etcd_client", "health_status", "changes", disruptionsAttribute, recordAttribute} {
		delete(all, name)
	}
	return all
}

func (d *clusterDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = dataSourceSchema("A cluster of the project, as the cloud has it now, whichever state holds it.", clusterLookupAttributes())
}

type clusterLookupArguments struct {
	identity
	Name string `json:"name"`
}

func (d *clusterDataSource) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	args, unknown := decode[clusterLookupArguments](req.Config.Raw, &resp.Diagnostics)
	if (args.Name == "") == (args.ID == "") && unknown.Known(spec.Path{"name"}, spec.Path{"id"}) {
		resp.Diagnostics.AddError("Which cluster?", "Set exactly one of name and id.")
	}
}

func (d *clusterDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	args, _ := decode[clusterLookupArguments](req.Config.Raw, diags)
	manager, reference := d.clusterManager(ctx, args.Region, diags), cmp.Or(args.Name, args.ID)
	if diags.HasError() {
		return
	}
	record, _, err := manager.Import(ctx, reference)
	if err == nil && !record.State.Created() {
		err = errors.New("its creation was never finished")
	}
	if failed(diags, "Cannot read cluster "+reference, err) {
		return
	}
	values, brief, attributesOfLookup := outputsOf(record, statusOfFound(record.State), diags), briefOf(record.State), clusterLookupAttributes()
	maps.DeleteFunc(values, func(name string, _ any) bool { return attributesOfLookup[name] == nil })
	values["name"], values["labels"] = record.State.Owner.Name, record.Spec.Settings.Labels
	values["master_count"], values["node_count"] = brief.MasterCount, brief.NodeCount
	setAll(ctx, &resp.State, values, diags)
}

// dataSourceSchema takes a resource's attributes, so that what both have is described once.
func dataSourceSchema(description string, all attributes) schema.Schema {
	s := schema.Schema{MarkdownDescription: description, Attributes: map[string]schema.Attribute{}}
	for name, attribute := range all {
		s.Attributes[name] = attribute
	}
	return s
}

// lookup is the part of a data source that reaches the cloud.
type lookup struct {
	cloud connected
}

func (l *lookup) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	l.cloud.connection, _ = req.ProviderData.(*connection) // nil during validation
}

// clusterManager refuses to go by the environment alone, which may lead to another project than the provider's arguments will.
func (l *lookup) clusterManager(ctx context.Context, region string, diags *diag.Diagnostics) cluster.Manager {
	if !l.cloud.connection.known {
		diags.AddError("The provider's arguments are not known yet", "Add what they come from to this data source's depends_on, so that it is read during the apply.")
	}
	return l.cloud.clusterManager(ctx, clusterArguments{Region: region}, diags)
}
