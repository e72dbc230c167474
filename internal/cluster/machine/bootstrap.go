package machine

import (
	"cmp"
	"context"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// This file plans the servers of a cluster that was never provisioned. They all boot
// at once, and any of them can go without a drain.

// MustStartOver holds if a master that may have joined etcd must go, or an
// address in the certificates. All servers then go.
func MustStartOver(in *Inventory) bool {
	if in.Observed.Servers.Len() == 0 {
		return false
	}
	masters := in.Staying.Masters()
	for i, master := range masters {
		neverBooted := !in.HasServer(master) || in.Server(master).Status == cloud.ServerFailed
		if (i == 0 || !neverBooted) && (in.Failed(master) || in.Outdated(master) != "") {
			return true
		}
	}
	return in.HasServer(in.Spec.Settings.Node(spec.MasterGroup, len(masters))) || in.APIFloatingIP().Address != in.State.Endpoints.PublicAPI
}

// whyAnew says why a node needs a server, or nothing if it has one that will do.
func whyAnew(p *task.Plan, in *Inventory, node spec.Node) string {
	reason := cmp.Or(in.Failure(node), in.Outdated(node))
	if p.StartingOver {
		return cmp.Or(reason, "the unfinished control plane is started anew")
	}
	return reason
}

// PlanClearing deletes the servers, ports and floating IPs that are not wanted, and the servers that are to be replaced.
func PlanClearing(p *task.Plan, in *Inventory) {
	wanted := in.Staying.NameSet()
	var doomed []cloud.Server
	var changes reconcile.Changes
	for _, server := range p.Observed.Servers.All() {
		node, _ := p.Spec.Settings.NodeNamed(model.NodeName(server))
		change := infra.Server.Delete(server.Name).As("delete the server of {name}")
		if wanted[node.Name] {
			if whyAnew(p, in, node) == "" {
				continue
			}
			change = change.Hidden()
		}
		doomed, changes = append(doomed, server), append(changes, change)
		p.Quota.Give(infra.ServerHolds(p.Cluster, server))
	}
	if len(doomed) > 0 {
		p.AddAll(changes, infra.AfterTags, func(ctx context.Context, e *task.Env) error { return infra.DeleteServers(ctx, e, doomed...) })
	}
	infra.PlanSurplusFloatingIPs(p, in.Staying)
	for _, port := range p.Observed.Ports.All() {
		if node, _ := p.Spec.Settings.NodeNamed(model.NodeName(port)); !wanted[node.Name] {
			p.Departing = append(p.Departing, node)
			infra.PlanSurplusPort(p, port)
		}
	}
}

// PlanBootstrap gives every node a server that will do.
func PlanBootstrap(p *task.Plan, in *Inventory) {
	var kept, fresh model.Nodes
	for i, node := range in.Staying {
		if reason := whyAnew(p, in, node); reason != "" {
			PlanServer(p, in.Replacement(node, reason), node, i == 0)
			fresh = append(fresh, node)
		} else {
			kept = append(kept, node)
		}
	}
	PlanStart(p, kept)
	PlanWaits(p, kept, fresh)
}
