package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Magnum's words for how an operation ended.
const (
	statusCreated      = "CREATE_COMPLETE"
	statusCreateFailed = "CREATE_FAILED"
	statusUpdated      = "UPDATE_COMPLETE"
	statusUpdateFailed = "UPDATE_FAILED"
)

// loadCluster returns the record with the last observation, if there still is one.
func loadCluster(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) (record *model.Cluster, observed bool) {
	var stored model.State
	loadRecord(ctx, state, model.StateFormat, &stored, diags)
	record, last := model.New(stored), &model.Observed{}
	if observed = loadObservation(ctx, private, last); observed {
		record.SetObserved(last)
	}
	return record, observed
}

type dockerClientModel struct {
	Host        string  `tfsdk:"host"`
	Authority   string  `tfsdk:"ca_certificate"`
	Certificate *string `tfsdk:"client_certificate"`
	Key         *string `tfsdk:"client_key"`
}

// outputsOf returns a value for each of clusterOutputs.
func outputsOf(record *model.Cluster, status string, diags *diag.Diagnostics) map[string]any {
	summary := record.Summary()
	nodes := lo.Map(summary.Nodes, func(node model.NodeSummary, _ int) planner.NodeOutlook {
		return planner.NodeOutlook{NodeSummary: node}
	})
	values := map[string]any{
		"id":                       record.State.Owner.ID,
		recordAttribute:            toJSON(record.State, diags),
		"project_id":               record.State.ProjectID,
		"status":                   status,
		"health_status":            string(record.Health()),
		"changes":                  []string{},
		disruptionsAttribute:       []string{},
		"coe_version":              orNull(record.Version()),
		"api_address":              orNull(summary.APIURL),
		"api_ipv6_address":         orNull(record.IPv6URL()),
		"network_id":               orNull(summary.NetworkID),
		"subnet_id":                orNull(summary.SubnetID),
		"router_id":                orNull(summary.RouterID),
		"master_security_group_id": orNull(summary.MasterGroupID),
		"worker_security_group_id": orNull(summary.WorkerGroupID),
		"ca_certificate":           orNull(record.State.Keys.Bundle()),
		oidcOutput:                 oidcKubeconfig(record, diags),
		"authority":                toJSON(certs.AuthorityOf(record), diags),
	}
	maps.Copy(values, nodeOutputs(nodes))
	maps.Copy(values, credentialsOf(record, record.State.Keys, diags))
	return values
}

const oidcOutput = "oidc_kubeconfig"

func oidcKubeconfig(record *model.Cluster, diags *diag.Diagnostics) *string {
	text, err := kubernetes.OIDCKubeconfig(record.State.Keys, record.Spec.Settings, record.APIURL())
	failed(diags, "Cannot write the kubeconfig", err)
	return orNull(text)
}

// credentialsOf returns the outputs for clients, given those keys. What
// the state lacks is null and not absent, or a reference to it would fail an import.
func credentialsOf(record *model.Cluster, keys engine.Keys, diags *diag.Diagnostics) map[string]any {
	var kubeconfig, etcdClient map[string]*string
	var dockerClient *dockerClientModel
	summary, name := record.Summary(), record.State.Owner.Name
	switch {
	case summary.APIURL == "":
	case record.Spec.Settings.Engine == spec.Swarm:
		dockerClient = &dockerClientModel{summary.APIURL, keys.Bundle(), orNull(keys.Admin.Public), orNull(keys.Admin.Private)}
	default:
		kubeconfig = map[string]*string{
			"raw_config": nil, "host": &summary.APIURL, "cluster_ca_certificate": new(keys.Bundle()),
			"client_certificate": orNull(keys.Admin.Public), "client_key": orNull(keys.Admin.Private),
		}
		if keys.Admin.Private != "" {
			raw, err := kubernetes.Kubeconfig(keys, name, summary.APIURL, name+"-admin", keys.Admin)
			failed(diags, "Cannot write the kubeconfig", err)
			kubeconfig["raw_config"] = &raw
		}
	}
	if summary.EtcdURL != "" {
		etcdClient = map[string]*string{
			"host": &summary.EtcdURL, "ca_certificate": new(keys.EtcdBundle()),
			"client_certificate": orNull(keys.EtcdClient.Public), "client_key": orNull(keys.EtcdClient.Private),
		}
	}
	return map[string]any{"kubeconfig": kubeconfig, "docker_client": dockerClient, "etcd_client": etcdClient}
}

// refreshedOutputs returns the outputs that a refresh is to write. before is the record as it was loaded.
// The changes are emptied, or the next plan would show them as removed, and hide those that it repeats.
func refreshedOutputs(ctx context.Context, state tfsdk.State, record *model.Cluster, before string, diags *diag.Diagnostics) map[string]any {
	values := outputsOf(record, "", diags)
	delete(values, "status")
	// Nothing brings these back, and a null would fail the plan, and so the destroy, of what refers to them.
	if record.Summary().SubnetID == "" {
		delete(values, "subnet_id")
		delete(values, "network_id")
	}
	// A later release may word the same record and kubeconfig differently.
	if values[recordAttribute] == before {
		delete(values, recordAttribute)
		delete(values, "authority")
	}
	var kubeconfig map[string]types.String
	diags.Append(state.GetAttribute(ctx, path.Root("kubeconfig"), &kubeconfig)...)
	if record.State.Created() && kubeconfig["client_certificate"].ValueString() == record.State.Keys.Admin.Public && kubeconfig["cluster_ca_certificate"].ValueString() == record.State.Keys.Bundle() {
		delete(values, "kubeconfig")
	}
	return values
}
