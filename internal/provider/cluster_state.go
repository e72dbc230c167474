package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/local/terraform-provider-bay/internal/cluster"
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
func loadCluster(ctx context.Context, state tfsdk.State, private privateState, diags *diag.Diagnostics) (record *cluster.Record, observed bool) {
	record = &cluster.Record{Seen: &cluster.Inventory{}}
	loadRecord(ctx, state, cluster.RecordFormat, record, diags)
	seen := &cluster.Inventory{}
	if observed = loadObservation(ctx, private, seen); observed {
		record.Saw(seen)
	}
	return record, observed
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
		node := nodeModel{Name: n.Name, Group: n.Group, ServerID: orNull(n.ServerID), PrivateAddress: n.Private.String(), FloatingIP: addressOrNull(n.Floating)}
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
		recordAttribute:            toJSON(record, diags),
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
