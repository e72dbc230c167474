package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// AwaitServers waits until the nodes' servers, of which some may be yet to be created, are built. Once one is, its config
// drive has the sealing key, so the key is taken out of Nova, where the metadata service would show it to pods.
func AwaitServers(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	return e.PollEvery(ctx, reconcile.ByBacklog(func() int { return len(nodes) }), func() (string, error) {
		built, err := builtServers(ctx, e, nodes.Where(e.HasServer))
		if err != nil {
			return "", err
		}
		var unsealing errgroup.Group
		var failures []error
		nodes = nodes.Except(func(node spec.Node) bool {
			server, isBuilt := built[node.Name]
			switch {
			case !isBuilt:
			case server.ID == "":
				failures = append(failures, deletedError(node))
			case server.Status == cloud.ServerFailed:
				failures = append(failures, serverError(node, server))
			case server.Metadata[boot.KeyName] != "":
				if e.WaitForReady {
					e.SetBoot(server.ID, model.BootRunning)
				}
				unsealing.Go(func() error { return unseal(ctx, e, node) })
			}
			return isBuilt
		})
		return phrase.Pending(len(nodes), "server", "to be ACTIVE"), errors.Join(append(failures, unsealing.Wait())...)
	})
}

// UnsealRest is for the servers that a failed apply has made. They boot on, and would run pods with the key in Nova.
func UnsealRest(ctx context.Context, e *task.Env, awaitBuilds bool) {
	sealed := func(n spec.Node) bool { return e.Sealed(n) && e.Server(n).Status != cloud.ServerFailed }
	_ = AwaitServers(ctx, e, e.Present().Where(func(n spec.Node) bool { // what is left is named below
		return sealed(n) && (awaitBuilds || e.Server(n).Status != cloud.ServerBuilding)
	}))
	if left := e.Present().Where(sealed); len(left) > 0 {
		e.Warn("Servers still have their sealing keys", "Until the next apply takes those out of their metadata, a pod on the host's network can open the user-data of:"+phrase.Bullets(left.Names()))
	}
}

// unseal keeps the old status: ACTIVE beside a port that was last seen unbound would count as a lost port.
func unseal(ctx context.Context, e *task.Env, node spec.Node) error {
	// As soon as there is a master to hold it, so that a Create which is killed can be finished.
	if !e.State.Provisioned && node.Master() && node.Index == 0 {
		WriteImportMetadata(ctx, e, node)
	}
	server := e.Server(node)
	server.Metadata = maps.Clone(server.Metadata)
	delete(server.Metadata, boot.KeyName)
	return e.Observed.Servers.Keep(server, e.Cloud.DeleteMetadata(ctx, server, boot.KeyName))
}

// WriteImportMetadata only warns if it fails, as the cluster works without.
func WriteImportMetadata(ctx context.Context, e *task.Env, masters ...spec.Node) {
	// Also after a timeout or an interrupt, when the masters may be new.
	ctx, cancel := reconcile.Afterwards(ctx)
	defer cancel()
	var items map[string]string
	var err error
	e.Update(func() {
		items, err = model.ImportMetadata{At: e.Now(), State: *e.State, Arguments: e.Arguments}.Items()
	})
	if err == nil {
		for _, master := range masters {
			err = errors.Join(err, e.Cloud.SetMetadata(ctx, e.Server(master), items))
		}
	}
	if err != nil {
		e.Warn("The cluster may not be importable", "The import metadata could not be written to every master: "+err.Error())
	}
}

// builtServers returns, by node name, the servers that Nova has finished with, well or badly. One that is gone has no ID.
func builtServers(ctx context.Context, e *task.Env, nodes model.Nodes) (map[string]cloud.Server, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	building, err := e.Cloud.ServersIn(ctx, e.State.Owner, cloud.ServerBuilding)
	if nodes = nodes.Except(func(n spec.Node) bool { return building[e.Server(n).ID] }); err != nil || len(nodes) == 0 {
		return nil, err
	}
	active, err := e.Cloud.ServersIn(ctx, e.State.Owner, cloud.ServerActive)
	if err != nil {
		return nil, err
	}
	built := map[string]cloud.Server{}
	for _, node := range nodes {
		server := e.Server(node)
		if active[server.ID] {
			server.Status = cloud.ServerActive
		} else if server, err = e.Cloud.GetServer(ctx, server.ID); err != nil {
			return nil, err
		}
		if server.Status != cloud.ServerBuilding {
			built[node.Name] = server
		}
	}
	return built, nil
}

func deletedError(node spec.Node) error {
	return fmt.Errorf("the server of %s was deleted by someone else; apply again", node.Name)
}

func serverError(node spec.Node, server cloud.Server) error {
	hint := "Try another flavor or zone, or give the cloud's operator that ID"
	if node.Master() {
		hint += ". With the label " + spec.ServerGroupPolicy + " = \"anti-affinity\", each master needs a host of its own"
	}
	return fmt.Errorf("the server of %s (%s) went to ERROR. Nova says: %s\n\n%s", node.Name, server.ID, server.Fault.Message, hint)
}
