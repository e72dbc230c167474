package provider

import (
	"context"
	"fmt"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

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
