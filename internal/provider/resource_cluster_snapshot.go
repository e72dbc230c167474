package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithConfigure      = (*snapshotResource)(nil)
	_ resource.ResourceWithValidateConfig = (*snapshotResource)(nil)
)

type snapshotResource struct {
	connected
	validated[snapshotArguments]
}

func newSnapshotResource() resource.Resource { return &snapshotResource{} }

func (r *snapshotResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster_snapshot"
}

func (r *snapshotResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	output := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}}
	}
	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: "A snapshot of a cluster's etcd, in a new file where Terraform runs. The provider never overwrites or deletes one.",
		Attributes: lo.Assign(authorityInputs, attributes{
			"directory": schema.StringAttribute{
				Required: true, MarkdownDescription: "Where the file goes. It is made if it is missing.",
				PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"triggers": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: "Any values, a change of which takes a new snapshot.",
				PlanModifiers: []planmodifier.Map{mapplanmodifier.RequiresReplace()},
			},
			"api_proxy_url": apiProxySchema,
			"path":          output("The file, which only its owner may read. It holds every object of the cluster, and only Secrets are encrypted."),
			"sha256":        output("Its checksum, for the cluster's `restore`."),
		}),
	}
}

type snapshotArguments struct {
	authorityArguments
	Directory   string `json:"directory"`
	APIProxyURL string `json:"api_proxy_url"`
}

func (a snapshotArguments) Validate(unknown spec.Unknowns) (problems spec.Problems) {
	a.needKubernetes(unknown, &problems, "Only etcd can be saved, so keep the stacks' files instead.")
	checkProxyURL(a.APIProxyURL, &problems)
	problems.Require(spec.Path{"directory"}, a.Directory, unknown)
	return problems
}

func (r *snapshotResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := withFixedTimeout(ctx, defaultApplyTimeout)
	defer cancel()
	args, _ := decode[snapshotArguments](req.Config.Raw, diags)
	authority, keys := args.unlock(ctx, r.connection, diags)
	if diags.HasError() {
		return
	}
	snapshot, err := saveSnapshot(ctx, authority, keys, args.APIProxyURL, args.Directory)
	if !failed(diags, "Cannot take a snapshot of cluster "+authority.Owner.Name, err) {
		stateFromPlan(ctx, req.Plan, &resp.State, map[string]any{"path": snapshot.Path, "sha256": snapshot.SHA256}, diags)
	}
}

func saveSnapshot(ctx context.Context, authority certs.Authority, keys engine.Keys, proxy, directory string) (engine.Snapshot, error) {
	api, err := kubernetes.Connect(authority.APIURL, keys, proxyURL(proxy))
	if err != nil {
		return engine.Snapshot{}, err
	}
	return api.SaveSnapshot(ctx, directory, authority.Owner.Name)
}

// Read does not look for the file. That has often been moved to safety, and after
// a disaster, a plan must not try to take another.
func (r *snapshotResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (r *snapshotResource) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

// Delete leaves the file, which may be all that is left of the cluster.
func (r *snapshotResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {
}
