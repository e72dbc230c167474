package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// strictSchemaVersion is that of the resources which have strict arguments. In version 1 those were typed.
const strictSchemaVersion = 2

// upgraded is the part of such a resource that reads its earlier states.
type upgraded struct{}

func (upgraded) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{1: {
		StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			failed(&resp.Diagnostics, "Cannot read the state", fillFromJSON(ctx, &resp.State, req.RawState.JSON))
		},
	}}
}
