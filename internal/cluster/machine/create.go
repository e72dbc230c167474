package machine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/pki"

	"golang.org/x/sync/errgroup"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	sealingKey reconcile.Kind = "sealing key"
	bootKind   reconcile.Kind = "boot"
)

// AfterBoot matches the wait for new nodes.
var AfterBoot = task.After{bootKind.Any()}

// PlanServer plans a server that boots as soon as all that it needs is there.
func PlanServer(p *task.Plan, change reconcile.Change, node spec.Node, first bool) {
	TakeServers(p, node)
	p.Add(change, infra.BeforeServer(p, node), func(ctx context.Context, e *task.Env) error { return CreateServer(ctx, e, node, first) })
}

// PlanWaits sees servers through their first boot: the fresh ones, and
// those among the kept ones that an earlier apply has not waited for.
func PlanWaits(p *task.Plan, kept, fresh model.Nodes) {
	sealed := kept.Where(func(n spec.Node) bool { return p.Server(n).Status == cloud.ServerBuilding || p.Sealed(n) })
	booting := kept.Where(func(n spec.Node) bool { return p.Boot(n) == model.BootRunning })
	shownFor := func(resumed model.Nodes, change reconcile.Change) reconcile.Change {
		if len(resumed) == 0 {
			return change.Hidden()
		}
		return change
	}
	after := infra.AfterTags
	if len(fresh) > 0 {
		after = infra.BeforeServers(p) // not after the last, by when the first may be running pods
	}
	if len(fresh)+len(sealed) > 0 {
		change := sealingKey.Update(phrase.Count(len(sealed), "server")).As("take the sealing key out of the metadata of {name}")
		p.Add(shownFor(sealed, change), after, func(ctx context.Context, e *task.Env) error {
			return AwaitServers(ctx, e, slices.Concat(sealed, fresh))
		})
	}
	if len(fresh)+len(sealed)+len(booting) > 0 {
		change := bootKind.Wait(phrase.Count(len(booting), "node")).As("wait for {name} to finish booting")
		// After the way to the API too, or a slow one would pass for an API that is out of reach.
		p.Add(shownFor(booting, change), append(infra.AfterAPI(p), infra.Master.Any(), infra.Worker.Any(), sealingKey.Any()), func(ctx context.Context, e *task.Env) error {
			return AwaitNodes(ctx, e, slices.Concat(kept, fresh))
		})
	}
}

// BringUp boots nodes that have no server, and returns when they are ready.
func BringUp(ctx context.Context, e *task.Env, nodes model.Nodes) error {
	if err := Forget(ctx, e, nodes...); err != nil {
		return err
	}
	if unplugged := nodes.Except(e.HasPort); len(unplugged) > 0 {
		if err := infra.CreatePorts(ctx, e, unplugged); err != nil {
			return err
		}
	}
	var creating errgroup.Group
	for _, node := range nodes {
		creating.Go(func() error {
			if err := infra.UpdatePort(ctx, e, node); err != nil {
				return err
			}
			return CreateServer(ctx, e, node, false)
		})
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	if err := AwaitServers(ctx, e, nodes); err != nil {
		return err
	}
	return AwaitNodes(ctx, e, nodes)
}

// Launch is the start of BringUp for one worker, with its floating IP. It returns once Nova has taken the request.
func Launch(ctx context.Context, e *task.Env, node spec.Node) error {
	if err := Forget(ctx, e, node); err != nil {
		return err
	}
	if !e.HasPort(node) {
		if err := infra.CreatePorts(ctx, e, model.Nodes{node}); err != nil {
			return err
		}
	}
	if err := infra.UpdatePort(ctx, e, node); err != nil {
		return err
	}
	if err := infra.GiveFloatingIP(ctx, e, node); err != nil {
		return err
	}
	return CreateServer(ctx, e, node, false)
}

// CreateServer returns once Nova has taken the request. The first master starts the cluster, and the others join it.
func CreateServer(ctx context.Context, e *task.Env, node spec.Node, first bool) error {
	if err := e.CreatingServers.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("waiting to create server %s: %w", node.Name, context.Cause(ctx))
	}
	defer e.CreatingServers.Release(1)
	s, port, endpoints := e.Spec.Settings, e.Port(node), e.Endpoints()
	// A provisioned cluster is never initialised again, except on a snapshot of it.
	restore := first && e.State.Provisioned
	told, own := tell(e.Cluster, node)
	own.First, own.Restore = first, restore
	if e.Resident != nil {
		own.Claimed = e.Elastic().Has(node)
		told.Issuer = func(request pki.Request) (pki.Pair, error) { return e.Resident.Issue(ctx, request) }
	}
	var err error
	if first {
		told.Addons, err = e.AddonsAtBoot(restore)
	}
	if err == nil && restore && s.Restore.Backup != "" {
		told.Fetcher, err = fetcher(ctx, e)
	}
	if err != nil {
		return err
	}
	userData, key, err := e.Spec.Engine().UserData(told, own, e.Now())
	if err != nil {
		return fmt.Errorf("preparing node %s: %w", node.Name, err)
	}
	server := cloud.NewServer{
		OwnerTag: e.TagFor(model.NodeRole(node)), Name: node.Name, Zone: node.Zone, PortID: port.ID,
		ImageID: e.Spec.Images[node.Image], FlavorID: e.Spec.Flavors[node.Flavor], UserData: userData,
		Metadata: lo.Assign(s.Group(node.Group).ServerMetadata, metadataOf(e.Cluster, node, e.Now())), Tags: s.Group(node.Group).ServerTags,
	}
	if server.KeyName, err = usableKeypair(e); err != nil {
		return err
	}
	if server.MorePortIDs, err = infra.PrepareAttachments(ctx, e, node); err != nil {
		return err
	}
	for _, v := range s.Volumes(node.Group) {
		volume := cloud.NewVolume{SizeGiB: v.SizeGiB, Type: v.Type}
		if v.For != spec.BootVolume {
			volume.Tag = v.For
		}
		server.Volumes = append(server.Volumes, volume)
	}
	if server.Metadata[boot.KeyName] = key; restore {
		server.Metadata[model.RestoredKey] = s.Restore.ID()
	}
	if first && !restore {
		e.Update(func() {
			e.State.RetireCredentials(engine.Holders...)
			e.State.Endpoints, e.State.Installed = endpoints, engine.Installed{}
			for _, a := range told.Addons {
				e.State.Installed.Addons = lo.Assign(e.State.Installed.Addons, map[string]string{a.Name: a.SpecHash})
			}
		})
	}
	made, err := infra.CreateInGroup(ctx, e, node, server)
	// The port may be held by a server that someone else has deleted.
	if cloud.HasStatus(err, http.StatusConflict) {
		former := func(s cloud.Server) bool { return s.Ownership().Role == model.NodeRole(node) }
		if purged, err := infra.PurgeServers(ctx, e, former); err != nil || purged {
			return cmp.Or(err, reconcile.ErrLookAgain)
		}
	}
	made.Flavor.Name = own.FlavorName
	return e.Observed.Servers.Keep(made, err)
}

// tell returns what the engine is to know of the cluster, and of one node.
func tell(c *model.Cluster, node spec.Node) (engine.Cluster, engine.Node) {
	told := c.Spec.ForNodes(c.Keys(), c.Endpoints())
	told.Published, told.Region, told.Created = Published(c), c.State.Region, c.State.Created()
	// Not from Present, which would take time for every node of the cluster.
	for _, master := range model.Nodes(c.Spec.Settings.PossibleMasters()).Where(c.HasPort).Sorted() {
		told.Masters = append(told.Masters, c.Port(master).Address())
	}
	told.Subnets = append(told.Subnets, c.IPv6CIDRs()...)
	ipv6 := c.IPv6Subnet(node.Group)
	return told, engine.Node{
		Node: node, Address: c.Port(node).Address(), FlavorName: c.Spec.FlavorName(node),
		IPv6: netip.PrefixFrom(c.IPv6Of(node), ipv6.CIDR.Bits()), IPv6Gateway: ipv6.Gateway,
	}
}

// fetcher gets a credential of its own, as the cluster's was lost with etcd. Having the cluster's tag, it is revoked once the restore is over.
func fetcher(ctx context.Context, e *task.Env) (_ engine.Fetcher, err error) {
	s := e.Spec.Settings
	credential := engine.Credential{ID: s.CredentialID, Secret: e.Spec.WriteOnly.CredentialSecret}
	if s.Labels[addon.BackupStorageLabel] == addon.Swift && credential.ID == "" {
		if credential.ID, credential.Secret, err = e.Cloud.CreateCredential(ctx, e.TagFor(model.RoleCredential)); err != nil {
			return engine.Fetcher{}, err
		}
	}
	return e.Fetcher(credential)
}

// usableKeypair returns the keypair's name if the signed-in user has that key.
// A keypair is its user's alone, so for a colleague the key travels in the user-data only.
func usableKeypair(e *task.Env) (string, error) {
	if e.Spec.Settings.Keypair == "" {
		return "", nil
	}
	key, err := e.UsersKey()
	if cloud.Unresolved(err) || (err == nil && key != e.Spec.SSHKey) {
		return "", nil
	}
	return e.Spec.Settings.Keypair, err
}
