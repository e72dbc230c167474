package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// awaitServers waits until the nodes' servers, of which some may be yet to be created, are built. Once one is, its config
// drive has the sealing key, so the key is taken out of Nova, where the metadata
// service would show it to pods.
func (r *run) awaitServers(ctx context.Context, nodes []spec.Node) error {
	nodes = slices.Clone(nodes)
	return r.PollEvery(ctx, converge.ByBacklog(func() int { return len(nodes) }), func() (string, error) {
		built, err := r.builtServers(ctx, nodes)
		if err != nil {
			return "", err
		}
		var unsealing errgroup.Group
		var failures []error
		nodes = slices.DeleteFunc(nodes, func(node spec.Node) bool {
			server, isBuilt := built[node.Name]
			switch {
			case !isBuilt:
			case server.ID == "":
				failures = append(failures, fmt.Errorf("the server of %s was deleted by someone else; apply again", node.Name))
			case server.Status == cloud.ServerFailed:
				failures = append(failures, serverError(node, server))
			case server.Metadata[boot.KeyName] != "":
				// The key's presence is what says that nobody has seen this server boot.
				if r.WaitForReady {
					r.setBoot(server.ID, bootRunning)
				}
				unsealing.Go(func() error {
					r.noteFirstMaster(ctx, node)
					return r.unseal(ctx, r.server(node))
				})
			}
			return isBuilt
		})
		return wordsIf(len(nodes), "%s to be ACTIVE", "server"), errors.Join(append(failures, unsealing.Wait())...)
	})
}

// unsealRest is for the servers that a failed apply has made. They boot on, and would run pods with the key in Nova.
func (r *run) unsealRest(ctx context.Context, awaitBuilds bool) {
	sealed := func(n spec.Node) bool {
		return r.server(n).Metadata[boot.KeyName] != "" && r.server(n).Status != cloud.ServerFailed
	}
	_ = r.awaitServers(ctx, where(r.present(), func(n spec.Node) bool { // what is left is named below
		return sealed(n) && (awaitBuilds || r.server(n).Status != cloud.ServerBuilding)
	}))
	if left := where(r.present(), sealed); len(left) > 0 {
		r.Warn("Servers still have their sealing keys", "Until the next apply takes those out of their metadata, a pod on the host's network can open the user-data of:"+bullets(names(left)))
	}
}

// unseal keeps the old status: ACTIVE beside a port that was last seen unbound would count as a lost port.
func (r *run) unseal(ctx context.Context, server cloud.Server) error {
	server.Metadata = maps.Clone(server.Metadata)
	delete(server.Metadata, boot.KeyName)
	return r.seen.Servers.Keep(server, r.Cloud.DeleteMetadata(ctx, server, boot.KeyName))
}

// builtServers returns, by node name, the servers that Nova has finished with, well or badly. One that is gone has no ID.
func (r *run) builtServers(ctx context.Context, nodes []spec.Node) (map[string]cloud.Server, error) {
	if nodes = where(nodes, func(n spec.Node) bool { return r.server(n).ID != "" }); len(nodes) == 0 {
		return nil, nil
	}
	building, err := r.Cloud.ServersIn(ctx, r.record.Owner, cloud.ServerBuilding)
	if nodes = where(nodes, func(n spec.Node) bool { return !building[r.server(n).ID] }); err != nil || len(nodes) == 0 {
		return nil, err
	}
	active, err := r.Cloud.ServersIn(ctx, r.record.Owner, cloud.ServerActive)
	if err != nil {
		return nil, err
	}
	built := map[string]cloud.Server{}
	for _, node := range nodes {
		server := r.server(node)
		if active[server.ID] {
			server.Status = cloud.ServerActive
		} else if server, err = r.Cloud.GetServer(ctx, server.ID); err != nil {
			return nil, err
		}
		if server.Status != cloud.ServerBuilding {
			built[node.Name] = server
		}
	}
	return built, nil
}

func serverError(node spec.Node, server cloud.Server) error {
	hint := "Try another flavor or zone, or give the cloud's operator that ID"
	if node.Master() {
		hint += ". With the label " + spec.ServerGroupPolicy + " = \"anti-affinity\", each master needs a host of its own"
	}
	return fmt.Errorf("the server of %s (%s) went to ERROR. Nova says: %s\n\n%s", node.Name, server.ID, server.Fault.Message, hint)
}
