package provider

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

var (
	_ resource.ResourceWithImportState = (*clusterResource)(nil)
	_ resource.ResourceWithIdentity    = (*clusterResource)(nil)
	_ list.ListResourceWithConfigure   = (*clusterResource)(nil)
)

func (r *clusterResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	diags := &resp.Diagnostics
	if record := r.rebuildState(ctx, importTarget(req, diags), &resp.State, diags); !diags.HasError() {
		identify(ctx, resp.Identity, record.State.Owner, record.State.Region, diags)
		saveObservation(ctx, resp.Private, record.Observed, diags)
		if record.Spec.Settings.KeyStorage == spec.KeysInState && !record.State.Keys.CanSign() {
			diags.AddWarning("The cluster is imported without its keys", "They were in its state. Until you give them in keys_wo, there is no kubeconfig, no snapshot and no new node. See the guide \"Import a cluster or service\".")
		}
	}
}

func (r *clusterResource) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = querySchema("Finds the project's clusters, whichever state holds them, so that they can be imported. Those whose creation was never finished are left out.")
}

func (r *clusterResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	owners := func(ctx context.Context, client *cloud.Client) ([]cloud.Owner, error) {
		entries, err := cluster.Manager{Options: task.Options{Cloud: client}}.List(ctx)
		return lo.FilterMap(entries, func(entry cluster.Entry, _ int) (cloud.Owner, bool) { return entry.Owner, entry.Created }), err
	}
	stream.Results = r.query(ctx, req, owners, func(target identity, state *tfsdk.State, diags *diag.Diagnostics) {
		r.rebuildState(ctx, target, state, diags)
	})
}

// rebuildState makes a cluster's state from the cloud alone.
func (r *clusterResource) rebuildState(ctx context.Context, target identity, state *tfsdk.State, diags *diag.Diagnostics) *model.Cluster {
	ctx, cancel := withFixedTimeout(ctx, defaultReadTimeout)
	defer cancel()
	manager, summary := r.clusterManager(ctx, clusterArguments{Region: target.Region}, diags), "Cannot import cluster "+target.ID
	if diags.HasError() {
		return nil
	}
	record, arguments, err := manager.Import(ctx, target.ID)
	if failed(diags, summary, err) || failed(diags, summary, fillFromJSON(ctx, state, arguments)) {
		return nil
	}
	setAll(ctx, state, outputsOf(record, statusOfFound(record.State), diags), diags)
	r.pinRegion(ctx, state, record.State.Region, diags)
	return record
}

// statusOfFound is for a cluster that is known only by its import metadata.
func statusOfFound(state *model.State) string {
	switch {
	case !state.Created():
		return statusCreateFailed
	case state.Midway:
		return statusUpdateFailed
	}
	return statusUpdated
}

const publicOfGroups = "node_count min_node_count max_node_count alternative_flavors flavor image availability_zones docker_volume_size labels node_labels node_taints subnet security_groups rollout server_metadata server_tags"

// publicArguments are those that an import brings back. Pods on a master can read them, so never list what may hold a secret.
var publicArguments = model.Allow(`name region master_count node_count node_labels node_taints flavor master_flavor docker_volume_size keypair
	fixed_network fixed_subnet floating_ip_enabled master_lb_enabled api_floating_ip security_groups labels merge_labels wait_for_ready allow_replace
	create_timeout timeouts rollout rebuild nodes_to_remove repair deletion_protection delete_volumes key_storage ca_rotation credential_rotation
	cluster_template_id discovery_url server_metadata server_tags secrets_key_rotation admin_rotation`).
	And("s3_credential", model.Allow("access_key_id secret_access_key_wo_version")).
	And("application_credential", model.Allow("id")).
	And("node_groups", model.AllowList{"*": model.Allow(publicOfGroups + " volumes networks")}).And(groupBlock, model.Allow(publicOfGroups+" name volume network")).
	And("template", model.Allow(`version name coe image flavor master_flavor keypair_id server_type external_network_id fixed_network fixed_subnet dns_nameserver
		network_driver floating_ip_enabled master_lb_enabled apiserver_port http_proxy https_proxy no_proxy insecure_registry docker_volume_size
		volume_driver registry_enabled labels`).And("network_driver_spec", model.Allow("version driver labels").And("custom", model.PublicDriver)).
		And(privateField, model.AllowList{textsField: model.Allow(strings.Join(spec.OptionLabels, " "))}))

// importArguments returns the public ones as Terraform's state has them in JSON.
func importArguments(value tftypes.Value, diags *diag.Diagnostics) json.RawMessage {
	all, _ := plainAttributes(value, diags)
	arguments := publicArguments.Filter(all).(map[string]any)
	// With a part of its private field, a spec would pass for whole.
	if public, ok := arguments["template"].(map[string]any); ok && !reflect.DeepEqual(public[privateField], all["template"].(map[string]any)[privateField]) {
		delete(public, privateField)
	}
	if groups, ok := arguments["node_groups"]; ok {
		// An untyped argument is stored with the type that it has turned out to have.
		arguments["node_groups"] = map[string]any{"value": groups, "type": attributesOf(value)["node_groups"].Type()}
	}
	return json.RawMessage(toJSON(arguments, diags))
}
