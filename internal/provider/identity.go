package provider

import (
	"context"
	"fmt"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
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

const lookupRegionHelp = "Region to look in. Default: the provider's."

type regionArguments struct {
	Region string `json:"region"`
}

func querySchema(description string) schema.Schema {
	return schema.Schema{
		MarkdownDescription: description,
		Attributes:          map[string]schema.Attribute{"region": schema.StringAttribute{Optional: true, MarkdownDescription: lookupRegionHelp}},
	}
}

// query answers "terraform query" with the owners that find returns.
func (c *connected) query(ctx context.Context, req list.ListRequest,
	find func(context.Context, *cloud.Client) ([]cloud.Owner, error), rebuildState func(identity, *tfsdk.State, *diag.Diagnostics),
) iter.Seq[list.ListResult] {
	var diags diag.Diagnostics
	var owners []cloud.Owner
	args, _ := decode[regionArguments](req.Config.Raw, &diags)
	client := c.signIn(ctx, args.Region, &diags)
	if !diags.HasError() {
		var err error
		owners, err = find(ctx, client)
		failed(&diags, "Cannot search the project", err)
	}
	if diags.HasError() {
		return list.ListResultsStreamDiagnostics(diags)
	}
	return func(yield func(list.ListResult) bool) {
		shown := owners[:min(int64(len(owners)), req.Limit)]
		if len(shown) < len(owners) && !yield(warning("The list is cut short", fmt.Sprintf("The project has %d. Raise the list block's limit.", len(owners)))) {
			return
		}
		for _, owner := range shown {
			result := req.NewListResult(ctx)
			result.DisplayName = owner.Name
			identify(ctx, result.Identity, owner, client.Region, &result.Diagnostics)
			if req.IncludeResource {
				rebuildState(identity{ID: owner.ID, Region: args.Region}, (*tfsdk.State)(result.Resource), &result.Diagnostics)
			}
			// One that cannot be imported must not hide the others.
			if broken := result.Diagnostics.Errors(); len(broken) > 0 {
				result = warning(owner.Name+" is left out", broken[0].Summary()+". "+broken[0].Detail())
			}
			if !yield(result) {
				return
			}
		}
	}
}

func warning(summary, detail string) list.ListResult {
	return list.ListResult{Diagnostics: diag.Diagnostics{diag.NewWarningDiagnostic(summary, detail)}}
}
