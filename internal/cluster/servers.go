package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// failedDeletePolls is how long a server may sit in ERROR after Nova took its deletion.
const failedDeletePolls = 20

const shutdownTicks = 30

// serversAtOnce bounds the user-data that is in memory, and leaves the throttle room for other calls.
const serversAtOnce = 6

func (r *run) createServer(ctx context.Context, node spec.Node, first bool) error {
	if err := r.creatingServers.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("waiting to create server %s: %w", node.Name, context.Cause(ctx))
	}
	defer r.creatingServers.Release(1)
	role, s := nodeRole(node), r.want.Settings
	port, endpoints := r.seen.Ports.Get(role), r.endpoints()
	// A cluster that has served is never initialised again, except on a snapshot of it.
	restore := first && r.record.Served
	cluster := r.want.told(r.keys(), endpoints)
	cluster.Published = r.published()
	for _, master := range r.presentMasters() {
		cluster.Masters = append(cluster.Masters, r.seen.Ports.Get(nodeRole(master)).Address())
	}
	userData, key, err := r.want.engine().UserData(cluster, engine.Node{Node: node, Address: port.Address(), First: first, Restore: restore}, r.now())
	if err != nil {
		return fmt.Errorf("preparing node %s: %w", node.Name, err)
	}
	keyName, err := r.keyName()
	if err != nil {
		return err
	}
	server := cloud.NewServer{
		Mark: r.mark(role), Name: node.Name, Zone: node.Zone, PortID: port.ID, KeyName: keyName,
		ImageID: r.want.Images[node.Image], FlavorID: r.want.Flavors[node.Flavor],
		Volumes:  newVolumes(s.Volumes(node.Group)),
		Metadata: r.stamps(node, r.now()), UserData: userData,
	}
	server.Metadata[boot.KeyName] = key
	if restore {
		server.Metadata[restoredKey] = s.Restore.SHA256
	}
	if node.Master() {
		server.GroupID = r.seen.ServerGroups.Get(roleMasters).ID
	}
	if first && !restore {
		r.mu.Lock()
		r.record.retire()
		r.record.Endpoints, r.record.Installed = endpoints, engine.Installed{}
		r.mu.Unlock()
	}
	return r.seen.Servers.Keep(r.Cloud.CreateServer(ctx, server))
}

func newVolumes(volumes []spec.Volume) (made []cloud.NewVolume) {
	for _, v := range volumes {
		volume := cloud.NewVolume{SizeGiB: v.SizeGiB, Type: v.Type}
		if v.For != spec.BootVolume {
			volume.Tag = v.For
		}
		made = append(made, volume)
	}
	return made
}

// told is what all nodes are told.
func (d Desired) told(keys engine.Keys, e Endpoints) engine.Cluster {
	return engine.Cluster{
		Settings: d.Settings, Keys: keys, SSHKey: d.SSHKey, Subnet: d.subnetCIDR(),
		API: netip.AddrPortFrom(e.API, uint16(d.Settings.APIPort)), PublicAPI: e.PublicAPI, Etcd: e.Etcd,
	}
}

// usableKeypair returns the keypair's name if the signed-in user has that key.
// A keypair is its user's alone, so for a colleague the key travels in the user-data only.
func (r *run) usableKeypair(ctx context.Context) (string, error) {
	name := r.want.Settings.Keypair
	if name == "" {
		return "", nil
	}
	key, err := r.Cloud.PublicKey(ctx, name)
	if cloud.Unresolved(err) || (err == nil && key != r.want.SSHKey) {
		return "", nil
	}
	return name, err
}

// broken shadows the view's, as other changes may be noting boots meanwhile.
func (r *run) broken(node spec.Node) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view.broken(node)
}

func (r *run) setBoot(serverID string, state Boot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.setBoot(serverID, state)
}

// shutDown makes a master close its connections. Deleted as it runs, it would just fall
// silent, and kubelets take so long to notice that their nodes can turn NotReady.
// The server is about to be deleted, so a failure is no reason to stop.
func (r *run) shutDown(ctx context.Context, server cloud.Server) {
	if server.Status != cloud.ServerActive || r.Cloud.StopServer(ctx, server) != nil {
		return
	}
	_ = r.insist(ctx, shutdownTicks, server.Name+" to shut down", func() error {
		if now, err := r.Cloud.GetServer(ctx, server.ID); err != nil || now.Status == cloud.ServerActive {
			return cmp.Or(err, errors.New("it still runs"))
		}
		return nil
	})
}

// deleteServers returns once they are gone, and their ports are free.
func (r *run) deleteServers(ctx context.Context, doomed []cloud.Server) error {
	return r.deleteServersWith(ctx, doomed, r.Cloud.DeleteServer)
}

func (r *run) deleteServersWith(ctx context.Context, doomed []cloud.Server, start func(context.Context, cloud.Server) error) error {
	if err := deleteEach(doomed, func(s cloud.Server) error { return start(ctx, s) }); err != nil {
		return err
	}
	isDoomed := map[string]bool{}
	for _, server := range doomed {
		isDoomed[server.ID] = true
	}
	var left []cloud.Server
	stuck := map[string]int{}
	err := r.PollEvery(ctx, converge.ByBacklog(func() int { return len(left) }), func() (_ string, err error) {
		left, err = r.Cloud.ListServers(ctx, r.record.Owner)
		left = slices.DeleteFunc(left, func(s cloud.Server) bool { return !isDoomed[s.ID] })
		for _, s := range left {
			if s.Status == cloud.ServerFailed && !s.Deleting() {
				if stuck[s.ID]++; stuck[s.ID] == failedDeletePolls {
					err = errors.Join(err, fmt.Errorf("server %s (%s) cannot be deleted. Nova says: %s\n\nHave the cloud's operator reset its state, and try again", s.Name, s.ID, s.Fault.Message))
				}
			}
		}
		return wordsIf(len(left), "%s to be deleted", "server"), err
	})
	if err == nil {
		r.seen.Servers.forget(isDoomed)
		for id := range isDoomed {
			r.setBoot(id, "")
		}
	}
	return err
}
