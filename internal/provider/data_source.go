package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
)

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

// clusters refuses to go by the environment alone, which may lead to another project than the provider's arguments will.
func (l *lookup) clusterManager(ctx context.Context, region string, diags *diag.Diagnostics) cluster.Manager {
	if !l.cloud.connection.known {
		diags.AddError("The provider's arguments are not known yet", "Add what they come from to this data source's depends_on, so that it is read during the apply.")
	}
	return l.cloud.clusterManager(ctx, clusterArguments{Region: region}, diags)
}
