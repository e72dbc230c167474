package provider

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Arguments of Magnum's resources that cannot mean anything here. They are in
// the schemas so that a configuration that is moved over is told why, and what
// to do instead. A value that asks for nothing is accepted.

const (
	whyNoPlainText  = "Kubernetes serves TLS only, and Docker's API without it would give root on the masters to whoever reaches it. Remove the argument, and use the exported credentials."
	whyNoSharing    = "A template is a value in Terraform's state, and no service lists it. Remove the argument, and share `spec` through a module or an output."
	whyNoRegion     = "A template is a value and is in no region. Set `region` on the cluster or the provider."
	whyNoDistro     = "Nodes find out their distribution themselves. Remove the argument."
	whyOverlayOnly  = "containerd and Docker store images with overlayfs, and have dropped devicemapper. Remove the argument, or set it to `overlay2`."
	whyNoTemplateID = "A cluster cannot look a template up. Write `template = bay_cluster_template.<name>.spec`."
	whyNoDiscovery  = "etcd's members join through kubeadm, with no discovery service. Remove the argument."

	magnumOnly = "Magnum's, and refused here. "
)

var (
	magnumTemplateAttributes = attributes{
		"tls_disabled":          optionalBool(magnumOnly + whyNoPlainText),
		"public":                optionalBool(magnumOnly + whyNoSharing),
		"hidden":                optionalBool(magnumOnly + whyNoSharing),
		"region":                optionalString(magnumOnly + whyNoRegion),
		"cluster_distro":        optionalString(magnumOnly + whyNoDistro),
		"docker_storage_driver": optionalString("Only `overlay2` or `overlay`, which is how nodes store images. Any other is refused."),
	}
	magnumClusterAttributes = attributes{
		"cluster_template_id": optionalString(magnumOnly + whyNoTemplateID),
		"discovery_url":       optionalString(magnumOnly + whyNoDiscovery),
	}
)

type magnumTemplateArguments struct {
	TLSDisabled         bool   `json:"tls_disabled"`
	Public              bool   `json:"public"`
	Hidden              bool   `json:"hidden"`
	Region              string `json:"region"`
	ClusterDistro       string `json:"cluster_distro"`
	DockerStorageDriver string `json:"docker_storage_driver"`
}

func (a magnumTemplateArguments) refusals() spec.Problems {
	var p spec.Problems
	refuse(&p, "tls_disabled", a.TLSDisabled, whyNoPlainText)
	refuse(&p, "public", a.Public, whyNoSharing)
	refuse(&p, "hidden", a.Hidden, whyNoSharing)
	refuse(&p, "region", a.Region != "", whyNoRegion)
	refuse(&p, "cluster_distro", a.ClusterDistro != "", whyNoDistro)
	refuse(&p, "docker_storage_driver", !slices.Contains([]string{"", "overlay", "overlay2"}, a.DockerStorageDriver), whyOverlayOnly)
	return p
}

type magnumClusterArguments struct {
	TemplateID   string `json:"cluster_template_id"`
	DiscoveryURL string `json:"discovery_url"`
}

func (a magnumClusterArguments) refusals(unknown spec.Unknowns) spec.Problems {
	var p spec.Problems
	refuse(&p, "cluster_template_id", a.TemplateID != "" || !unknown.Known(spec.Path{"cluster_template_id"}), whyNoTemplateID)
	refuse(&p, "discovery_url", a.DiscoveryURL != "", whyNoDiscovery)
	return p
}

func refuse(problems *spec.Problems, name string, asked bool, why string) {
	if asked {
		problems.Errorf(spec.Path{name}, "Unsupported Magnum argument", "%s cannot be honoured. %s", name, why)
	}
}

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
