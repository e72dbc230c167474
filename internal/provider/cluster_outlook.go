package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file plans a cluster's outputs.

// volatileOutputs can change whenever an apply touches the cloud. All others stay
// known once the cluster is created, except in a change of its keys, so that providers configured from them work on.
var volatileOutputs = []string{"status", "health_status", "changes", "coe_version", "nodes", "master_addresses", "node_addresses", "node_private_addresses"}

// planOutputs plans each output as it is, or as unknown if an apply that acts may change it.
func (p clusterPlan) planOutputs(ctx context.Context, acts bool, keys certs.Forecast) {
	rotated := map[string]bool{
		"authority": keys.NewAuthority, "ca_certificate": keys.NewAuthority && keys.NewCredentials,
		"kubeconfig": keys.NewCredentials, "docker_client": keys.NewCredentials, "etcd_client": keys.NewCredentials,
	}
	for name := range clusterOutputs {
		planOutput(ctx, p.req.State, &p.resp.Plan, name, func(was attr.Value) bool {
			if name == recordAttribute {
				return acts || p.edited
			}
			if name == oidcOutput {
				settings := p.record.State.Settle(p.args.Cluster)
				return (acts || p.edited) && (!was.IsNull() || settings.Authentication() != nil || !p.unknown.Known(spec.LabelPaths...))
			}
			// The null ID of a router or a group is one that a repair brings back.
			repaired := was.IsNull() && strings.HasSuffix(name, "_id")
			return acts && name != "id" && (!p.record.State.Created() || repaired || rotated[name] || slices.Contains(volatileOutputs, name))
		}, p.diags)
	}
	if keys.Renewed != nil && p.record.State.Created() {
		setAll(ctx, &p.resp.Plan, credentialsOf(p.record, *keys.Renewed, p.diags), p.diags)
	}
}

// knowsNodes reports whether no unknown value can change which nodes there are, short of a disruption.
func (p clusterPlan) knowsNodes() bool {
	paths := []spec.Path{{"name"}, {"master_count"}, {"node_count"}, {"nodes_to_remove"}, {"repair"}, {"restore"}, {"node_groups", ""}, {"floating_ip_enabled"}, {"template", "floating_ip_enabled"}}
	for name := range p.args.NodeGroups {
		paths = append(paths, spec.Path{"node_groups", name, "node_count"})
	}
	if p.args.Settle(nil).Labels.Bool(spec.AutoScaling) {
		paths = append(append(paths, spec.LabelPaths...), spec.Path{"node_groups"})
	}
	for name := range keyInputs {
		paths = append(paths, spec.Path{name})
	}
	return p.unknown.Known(paths...)
}

type nodeModel struct {
	Name           string       `tfsdk:"name"`
	Group          string       `tfsdk:"group"`
	ServerID       types.String `tfsdk:"server_id"`
	PrivateAddress types.String `tfsdk:"private_address"`
	FloatingIP     types.String `tfsdk:"floating_ip"`
}

func (p clusterPlan) planNodes(ctx context.Context, outlook []planner.NodeOutlook) {
	setAll(ctx, &p.resp.Plan, nodeOutputs(outlook), p.diags)
}

// nodeOutputs leaves unknown only what an apply is to make.
func nodeOutputs(outlook []planner.NodeOutlook) map[string]any {
	value := func(known *string, isNew bool) types.String {
		if isNew {
			return types.StringUnknown()
		}
		return types.StringPointerValue(known)
	}
	nodes, masters, workers, private := []nodeModel{}, []types.String{}, []types.String{}, []types.String{}
	for _, n := range outlook {
		node := nodeModel{
			Name: n.Name, Group: n.Group, ServerID: value(orNull(n.ServerID), n.NewServer),
			PrivateAddress: value(addressOrNull(n.Private), n.NewPort), FloatingIP: value(addressOrNull(n.Floating), n.NewFloatingIP),
		}
		address := node.FloatingIP
		if address.IsNull() {
			address = node.PrivateAddress
		}
		if nodes = append(nodes, node); n.Master() {
			masters = append(masters, address)
		} else {
			workers, private = append(workers, address), append(private, node.PrivateAddress)
		}
	}
	return map[string]any{"nodes": nodes, "master_addresses": masters, "node_addresses": workers, "node_private_addresses": private}
}

// planNewNodes gives only the names, which is all that holds whatever the apply finds.
func (p clusterPlan) planNewNodes(ctx context.Context) {
	if p.knowsNodes() {
		p.planNodeNames(ctx, p.args.Settle(nil).Nodes())
	}
}

func (p clusterPlan) planNodeNames(ctx context.Context, nodes []spec.Node) {
	var outlook []planner.NodeOutlook
	for _, node := range nodes {
		outlook = append(outlook, planner.NodeOutlook{NodeSummary: model.NodeSummary{Node: node}, NewServer: true, NewPort: true, NewFloatingIP: true})
	}
	p.planNodes(ctx, outlook)
}
