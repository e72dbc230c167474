package provider

import (
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/local/terraform-provider-bay/internal/audit"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ action.ActionWithConfigure      = (*clusterAction)(nil)
	_ action.ActionWithValidateConfig = (*clusterAction)(nil)
)

// clusterAction is something that is done to a cluster on demand.
type clusterAction struct {
	cloud connected

	name, description string
	// doing is for the summary of an error.
	doing      string
	attributes map[string]schema.Attribute
	run        func(context.Context, cluster.Manager, *model.Cluster, actionArguments) error
}

type actionArguments struct {
	Record      string   `json:"record"`
	APIProxyURL string   `json:"api_proxy_url"`
	Directory   string   `json:"directory"`
	Node        string   `json:"node"`
	Replace     []string `json:"replace"`
}

func newRepairAction() action.Action {
	return &clusterAction{
		name: "cluster_repair", doing: "repair",
		description: "Repairs a cluster's drift now, also with `repair = false`.",
		attributes: map[string]schema.Attribute{"replace": schema.ListAttribute{
			Optional: true, ElementType: types.StringType,
			MarkdownDescription: "The nodes that it may replace, if they have failed. If it would have to replace another, it changes nothing and names that one.",
		}},
		run: func(ctx context.Context, m cluster.Manager, c *model.Cluster, args actionArguments) error {
			return m.Repair(ctx, c, args.Replace)
		},
	}
}

func newRestartAction() action.Action {
	return &clusterAction{
		name: "node_restart", doing: "restart a node of",
		description: "Drains a node, stops and starts its server, and waits until it is Ready. A master waits until the others are healthy; with only one, the API is down meanwhile.",
		attributes:  map[string]schema.Attribute{"node": schema.StringAttribute{Required: true, MarkdownDescription: "Name of the node."}},
		run: func(ctx context.Context, m cluster.Manager, c *model.Cluster, args actionArguments) error {
			return m.Restart(ctx, c, args.Node)
		},
	}
}

func newSnapshotAction() action.Action {
	return &clusterAction{
		name: "cluster_snapshot", doing: "take a snapshot of",
		description: "Saves a snapshot of a cluster's etcd to a new file where Terraform runs, and prints its path and checksum.",
		attributes:  map[string]schema.Attribute{"directory": schema.StringAttribute{Required: true, MarkdownDescription: "Where the file goes. It is made if it is missing."}},
		run: func(ctx context.Context, m cluster.Manager, c *model.Cluster, args actionArguments) error {
			if c.Spec.Settings.Engine != spec.Kubernetes {
				return errors.New("only Kubernetes has an etcd to save; keep the stacks' files instead")
			}
			authority := certs.AuthorityOf(c)
			if !authority.Keys.CanSign() && !authority.Barbican {
				return errors.New("an action cannot be given the cluster's keys; use the resource bay_cluster_snapshot with keys_wo")
			}
			keys, err := authority.Unlock(ctx, engine.CAs{}, func(context.Context, string) (*cloud.Client, error) { return m.Cloud, nil })
			if err != nil {
				return err
			}
			snapshot, err := saveSnapshot(ctx, authority, keys, args.APIProxyURL, args.Directory)
			if err == nil {
				m.Log(ctx, "Saved "+snapshot.Path+", with the sha256 "+snapshot.SHA256)
			}
			return err
		},
	}
}

func (a *clusterAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + a.name
}

func (a *clusterAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	// The framework refuses write-only arguments in an action, so there is no keys_wo.
	resp.Schema = schema.Schema{MarkdownDescription: a.description, Attributes: map[string]schema.Attribute{
		"record":        schema.StringAttribute{Required: true, MarkdownDescription: "The `record` of a `bay_cluster`."},
		"api_proxy_url": schema.StringAttribute{Optional: true, MarkdownDescription: apiProxySchema.GetMarkdownDescription()},
	}}
	maps.Copy(resp.Schema.Attributes, a.attributes)
}

func (a *clusterAction) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.cloud.connection, _ = req.ProviderData.(*connection) // nil during validation
}

func (a *clusterAction) ValidateConfig(_ context.Context, req action.ValidateConfigRequest, resp *action.ValidateConfigResponse) {
	args, unknown := decode[actionArguments](req.Config.Raw, &resp.Diagnostics)
	_, problems := args.cluster(unknown)
	if a.attributes["directory"] != nil {
		problems.Require(spec.Path{"directory"}, args.Directory, unknown)
	}
	report(problems, req.Config.Raw, &resp.Diagnostics)
}

func (a actionArguments) cluster(unknown spec.Unknowns) (record *model.Cluster, problems spec.Problems) {
	var state model.State
	if at := (spec.Path{recordAttribute}); unknown.Known(at) {
		if decodeRecord([]byte(a.Record), model.StateFormat, &state) != nil || state.Owner.Kind != model.Kind || state.Applied.Settings.Name == "" {
			problems.Errorf(at, "Invalid value", "This is not the record of a cluster, or it is from a later release of the provider. Write `record = bay_cluster.<name>.record`.")
		}
	}
	checkProxyURL(a.APIProxyURL, &problems)
	return model.New(state), problems
}

func (a *clusterAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	diags := &resp.Diagnostics
	args, _ := decode[actionArguments](req.Config.Raw, diags)
	record, problems := args.cluster(nil)
	report(problems, req.Config.Raw, diags)
	ctx, cancel := withFixedTimeout(ctx, timeToReplace(len(args.Replace), record.Spec.Settings))
	defer cancel()
	manager := a.cloud.clusterManager(ctx, clusterArguments{Region: record.State.Region, APIProxyURL: args.APIProxyURL}, diags)
	tee(&manager.Pace, func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: message}) })
	defer a.cloud.connection.track(manager.Cloud, &manager.Pace, audit.Update, &record.State.Owner, diags)()
	if !diags.HasError() {
		failed(diags, "Cannot "+a.doing+" cluster "+record.State.Owner.Name, a.run(ctx, manager, record, args))
	}
}
