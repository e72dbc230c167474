package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// identity leads to a cluster or a service. It is a stored format.
type identity struct {
	ID     string `tfsdk:"id" json:"id"`
	Region string `tfsdk:"region" json:"region"`
}

// identified is the part of a resource that has an identity.
type identified struct{}

func (identified) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id":     identityschema.StringAttribute{RequiredForImport: true, Description: "The resource's `id`."},
		"region": identityschema.StringAttribute{OptionalForImport: true, Description: "Its region. Default: the provider's."},
	}}
}

// identify is called by every operation, as a Terraform before 1.12 stores no identity and so passes none in.
func identify(ctx context.Context, into *tfsdk.ResourceIdentity, owner cloud.Owner, region string, diags *diag.Diagnostics) {
	diags.Append(into.Set(ctx, identity{ID: owner.ID, Region: region})...)
}

// importTarget has a name in place of the ID if the user gave that.
func importTarget(req resource.ImportStateRequest, diags *diag.Diagnostics) identity {
	if req.ID != "" {
		return identity{ID: req.ID}
	}
	target, _ := decode[identity](req.Identity.Raw, diags)
	return target
}

// pinRegion sets the argument region of an imported resource, unless that is the provider's.
func (c *connected) pinRegion(ctx context.Context, state *tfsdk.State, region string, diags *diag.Diagnostics) {
	if usual, err := c.connection.client(ctx, ""); err != nil || usual.Region != region {
		diags.Append(state.SetAttribute(ctx, path.Root("region"), region)...)
	}
}
