package provider

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
)

const (
	magnumTemplateType = "openstack_containerinfra_clustertemplate_v1"
	magnumClusterType  = "openstack_containerinfra_cluster_v1"
)

var (
	_ resource.ResourceWithMoveState = templateResource{}
	_ resource.ResourceWithMoveState = (*clusterResource)(nil)
)

func (r templateResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: r.moveFromMagnum}}
}

func (r templateResource) moveFromMagnum(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
	if req.SourceTypeName != magnumTemplateType {
		return
	}
	diags, summary := &resp.Diagnostics, "Cannot move Magnum's template"
	var old map[string]any
	if failed(diags, summary, json.Unmarshal(req.SourceRawState.JSON, &old)) {
		return
	}
	if old["floating_ip_enabled"] != true {
		diags.AddWarning("The API has a floating IP by default here", "The template that is moved gives none. For the same, it must say floating_ip_enabled = false.")
	}
	maps.DeleteFunc(old, func(name string, value any) bool { return r.fields[name] == nil || standsForUnset(value) })
	if !failed(diags, summary, fillFromJSON(ctx, &resp.TargetState, []byte(toJSON(old, diags)))) {
		resp.TargetState.Raw = r.derive(resp.TargetState.Raw, diags)
	}
}

// standsForUnset holds for what the older SDK stores for an argument that was left out.
func standsForUnset(value any) bool {
	labels, isMap := value.(map[string]any)
	return value == "" || value == 0.0 || (isMap && len(labels) == 0)
}

// MoveState only explains why there is none.
func (r *clusterResource) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(_ context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		if req.SourceTypeName == magnumClusterType {
			resp.Diagnostics.AddError("A Magnum cluster cannot be adopted", "Its servers, network and keys belong to Magnum. "+
				"Remove this moved block, keep the old resource, and build a bay_cluster beside it. Move the workloads, and then destroy the old one.")
		}
	}}}
}
