package provider

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// recordKey is where a resource's private state has the cluster's record. Being
// private keeps the CAs' keys out of plans and outputs, not out of the state file.
const recordKey = "record"

// Magnum's words for how an operation ended.
const (
	statusCreated      = "CREATE_COMPLETE"
	statusCreateFailed = "CREATE_FAILED"
	statusUpdated      = "UPDATE_COMPLETE"
	statusUpdateFailed = "UPDATE_FAILED"
)

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadRecord(ctx context.Context, private privateState, diags *diag.Diagnostics) *cluster.Record {
	data, more := private.GetKey(ctx, recordKey)
	diags.Append(more...)
	record, err := cluster.DecodeRecord(data)
	failed(diags, "Cannot read the cluster's state", err)
	return record
}

func saveRecord(ctx context.Context, private privateState, record *cluster.Record, diags *diag.Diagnostics) {
	data, err := json.Marshal(record)
	if err != nil {
		failed(diags, "Cannot save the cluster's state", err)
		return
	}
	diags.Append(private.SetKey(ctx, recordKey, data)...)
}

type nodeModel struct {
	Name           string  `tfsdk:"name"`
	Group          string  `tfsdk:"group"`
	ServerID       *string `tfsdk:"server_id"`
	PrivateAddress string  `tfsdk:"private_address"`
	FloatingIP     *string `tfsdk:"floating_ip"`
}

// outputsOf returns a value for each of clusterOutputs.
func outputsOf(record *cluster.Record, status string, health cluster.Health, diags *diag.Diagnostics) map[string]any {
	summary, keys := record.Summary(), record.Keys
	nodes, masters, workers, private := []nodeModel{}, []string{}, []string{}, []string{}
	for _, n := range summary.Nodes {
		node := nodeModel{Name: n.Name, Group: n.Group, ServerID: orNull(n.ServerID), PrivateAddress: n.Private.String()}
		if n.Floating.IsValid() {
			node.FloatingIP = orNull(n.Floating.String())
		}
		nodes = append(nodes, node)
		if address := cmp.Or(n.Floating, n.Private).String(); n.Master() {
			masters = append(masters, address)
		} else {
			workers, private = append(workers, address), append(private, node.PrivateAddress)
		}
	}

	var kubeconfig, etcdClient map[string]string
	if summary.APIURL != "" {
		raw, err := keys.AdminKubeconfig(record.Owner.Name, summary.APIURL)
		failed(diags, "Cannot write the kubeconfig", err)
		kubeconfig = map[string]string{
			"raw_config": raw, "host": summary.APIURL, "cluster_ca_certificate": keys.CA.Public,
			"client_certificate": keys.Admin.Public, "client_key": keys.Admin.Private,
		}
	}
	if summary.EtcdURL != "" {
		etcdClient = map[string]string{
			"host": summary.EtcdURL, "ca_certificate": keys.EtcdCA.Public,
			"client_certificate": keys.EtcdClient.Public, "client_key": keys.EtcdClient.Private,
		}
	}
	return map[string]any{
		"id":                       record.Owner.ID,
		"project_id":               record.ProjectID,
		"status":                   status,
		"health_status":            string(health),
		"changes":                  []string{},
		"coe_version":              record.Applied.Settings.Labels[spec.KubeTag],
		"api_address":              orNull(summary.APIURL),
		"master_addresses":         masters,
		"node_addresses":           workers,
		"node_private_addresses":   private,
		"network_id":               orNull(summary.NetworkID),
		"subnet_id":                orNull(summary.SubnetID),
		"router_id":                orNull(summary.RouterID),
		"master_security_group_id": orNull(summary.MasterGroupID),
		"worker_security_group_id": orNull(summary.WorkerGroupID),
		"nodes":                    nodes,
		"kubeconfig":               kubeconfig,
		"etcd_client":              etcdClient,
	}
}

func orNull(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}

func setAll(ctx context.Context, state *tfsdk.State, values map[string]any, diags *diag.Diagnostics) {
	for name, value := range values {
		diags.Append(state.SetAttribute(ctx, path.Root(name), value)...)
	}
}

// fillUnknown sets what the plan left open. What it promised stays, even if the
// cloud has moved on since: the next refresh sees to that.
func fillUnknown(ctx context.Context, state *tfsdk.State, values map[string]any, diags *diag.Diagnostics) {
	for name := range values {
		var planned attr.Value
		diags.Append(state.GetAttribute(ctx, path.Root(name), &planned)...)
		if planned != nil && !planned.IsUnknown() {
			delete(values, name)
		}
	}
	setAll(ctx, state, values, diags)
}
