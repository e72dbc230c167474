package infra

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Package machine plans the nodes' servers.
const (
	Master reconcile.Kind = spec.MasterGroup
	Worker reconcile.Kind = spec.DefaultGroup
	// Server is the kind of a deletion that needs no more than Nova.
	Server reconcile.Kind = "server"

	// failedDeletePolls is how long a server may sit in ERROR after Nova took its deletion.
	failedDeletePolls = 20
)

// AfterServers is what a step waits for that comes after all servers are made, or gone.
var AfterServers = task.After{Master.Any(), Worker.Any(), Server.Any()}

var servers = kind[cloud.Server]{
	noun: Server, in: cloud.Servers,
	of: func(o *model.Observed) *model.Set[cloud.Server] { return &o.Servers },
	list: func(ctx context.Context, o *observer, _ []cloud.Server) ([]cloud.Server, error) {
		listed, err := o.Cloud.ListServers(ctx, o.State.Owner)
		return withoutImportMetadata(listed), err
	},
	complete: unlistedServers, holds: ServerHolds,
	inUse: func(c *model.Cluster, s cloud.Server) bool {
		return s.ID == c.Observed.Ports.Get(s.Ownership().Role).DeviceID
	},
	idle:    func(_ *model.Cluster, s cloud.Server) bool { return s.Status == cloud.ServerFailed },
	remove:  func(ctx context.Context, e *task.Env, s cloud.Server) error { return DeleteServers(ctx, e, s) },
	destroy: destroyServers,
}

// BeforeServers is all that must be there, or gone, before any server boots.
func BeforeServers(p *task.Plan) task.After {
	return slices.Concat(AfterTags, balancerMade(p, model.RoleAPI), balancerMade(p, model.RoleEtcd),
		task.After{Server.Any(), securityGroup.Any(), route.Any(), ipv6Route.Any(), ruleKind.Every(reconcile.Create), serverGroup.Any(), masterPorts.Any(), apiAddress.Key})
}

// BeforeServer adds a node's own port.
func BeforeServer(p *task.Plan, node spec.Node) task.After {
	return append(BeforeServers(p), port.Named(node.Name))
}

// unlistedServers asks for each server that should have been listed and was not. Nova
// leaves out a cell that is down, and a server whose tags were replaced.
func unlistedServers(ctx context.Context, o *observer) (found []cloud.Server, err error) {
	expected := map[string]bool{}
	for _, s := range o.before.Servers.All() {
		expected[s.ID] = true
	}
	for _, p := range o.Observed.Ports.All() {
		expected[p.DeviceID] = true
	}
	delete(expected, "")
	for _, s := range o.Observed.Servers.All() {
		delete(expected, s.ID)
	}
	for id := range expected {
		s, err := o.Cloud.GetServer(ctx, id)
		if err != nil {
			return nil, err
		}
		if ownerTag := s.Ownership(); ownerTag.Owner == o.State.Owner && !slices.Contains(s.Tags, ownerTag.Tag()) {
			o.foundUntagged(model.Untagged{In: cloud.Servers, Object: objectOf(s), ShortTagOnly: true})
		}
		found = append(found, s)
	}
	return withoutImportMetadata(found), nil
}

// withoutImportMetadata keeps that out of the stored observation.
func withoutImportMetadata(all []cloud.Server) []cloud.Server {
	for _, s := range all {
		maps.DeleteFunc(s.Metadata, func(key, _ string) bool { return strings.HasPrefix(key, model.ImportKey) })
	}
	return all
}

// ServerHolds is what a server has of the quotas.
func ServerHolds(c *model.Cluster, s cloud.Server) cloud.Amounts {
	node, _ := c.Spec.Settings.NodeNamed(model.NodeName(s))
	amounts := BesideServer(c.State.Baseline(), node)
	amounts.Add(s.Flavor.Amounts(), 1)
	return amounts
}

// BesideServer is what a node's server takes, apart from what its flavor says.
func BesideServer(want model.Spec, node spec.Node) cloud.Amounts {
	amounts := cloud.Amounts{}
	if node.Master() && !want.Settings.BareMetal {
		amounts[cloud.GroupMemberQuota] = 1
	}
	for _, v := range want.Settings.Volumes(node.Group) {
		amounts.Add(cloud.Amounts{cloud.VolumeQuota: 1, cloud.GigabyteQuota: v.SizeGiB}, 1)
		if v.Type != "" {
			amounts.Add(cloud.Amounts{cloud.VolumeQuota.OfType(v.Type): 1, cloud.GigabyteQuota.OfType(v.Type): v.SizeGiB}, 1)
		}
	}
	return amounts
}

func destroyServers(p *task.Plan) {
	if doomed := slices.DeleteFunc(p.Observed.Servers.All(), func(s cloud.Server) bool { return p.Observed.Disowned(s.ID) }); len(doomed) > 0 {
		p.Add(Server.Delete(phrase.Count(len(doomed), "server")).As("delete {name}"), nil, func(ctx context.Context, e *task.Env) error {
			if err := deleteEach(doomed, func(s cloud.Server) error { return deleteServerAndPort(ctx, e, s) }); err != nil {
				return err
			}
			return awaitDeletion(ctx, e, doomed)
		})
	}
}

// deleteServerAndPort spares Nova the unbinding of the port, which costs Neutron as much as deleting it.
// A port that is left, such as one whose floating IP is being released, has a later step of its own.
func deleteServerAndPort(ctx context.Context, e *task.Env, s cloud.Server) error {
	if err := e.Cloud.DeleteServer(ctx, s); err != nil {
		return err
	}
	p := e.Observed.Ports.Get(s.Ownership().Role)
	if p.DeviceID == s.ID && !e.Observed.Disowned(p.ID) && !e.Observed.FloatingIPs.Has(p.OwnerTag.Role) && e.Cloud.Delete(ctx, cloud.Ports, p.Object) == nil {
		e.Observed.Ports.Forget(p)
	}
	return nil
}

// DeleteServers returns once they are gone, and their ports are free.
func DeleteServers(ctx context.Context, e *task.Env, doomed ...cloud.Server) error {
	if err := deleteEach(doomed, func(s cloud.Server) error { return e.Cloud.DeleteServer(ctx, s) }); err != nil || len(doomed) == 0 {
		return err
	}
	if err := awaitDeletion(ctx, e, doomed); err != nil {
		return err
	}
	_, err := PurgeServers(ctx, e, func(s cloud.Server) bool {
		return slices.ContainsFunc(doomed, func(other cloud.Server) bool { return other.ID == s.ID })
	})
	return err
}

// PurgeServers deletes for good those of the soft-deleted servers that match, which frees their ports and volumes.
// The others can still be restored, and one of them may be what etcd needs. It reports whether any matched.
func PurgeServers(ctx context.Context, e *task.Env, matches func(cloud.Server) bool) (purged bool, err error) {
	asked := map[string]bool{}
	err = e.Poll(ctx, func() (string, error) {
		left, err := e.Cloud.SoftDeletedServers(ctx, e.State.Owner)
		left = slices.DeleteFunc(left, func(s cloud.Server) bool { return !matches(s) })
		for _, s := range left {
			if !asked[s.ID] && err == nil {
				asked[s.ID], err = true, e.Cloud.ForceDeleteServer(ctx, s)
			}
		}
		return phrase.Pending(len(left), "server", "to be deleted for good"), err
	})
	if !cloud.Refused(err) {
		return len(asked) > 0, err
	}
	if len(asked) > 0 {
		e.Warn("Nova keeps deleted servers for a while", "They hold their ports and volumes until then, so no node can take their place. Ask the cloud's operator to allow forceDelete: "+err.Error())
	}
	return false, nil
}

func awaitDeletion(ctx context.Context, e *task.Env, doomed []cloud.Server) error {
	isDoomed, stuck := lo.SliceToMap(doomed, func(s cloud.Server) (string, bool) { return s.ID, true }), map[string]int{}
	var left []cloud.Server
	err := e.PollEvery(ctx, reconcile.ByBacklog(func() int { return len(left) }), func() (_ string, err error) {
		left, err = e.Cloud.ListServers(ctx, e.State.Owner)
		left = slices.DeleteFunc(left, func(s cloud.Server) bool { return !isDoomed[s.ID] })
		for _, s := range left {
			if s.Status == cloud.ServerFailed && !s.Deleting() {
				if stuck[s.ID]++; stuck[s.ID] == failedDeletePolls {
					err = errors.Join(err, fmt.Errorf("server %s (%s) cannot be deleted. Nova says: %s\n\nHave the cloud's operator reset its state, and try again", s.Name, s.ID, s.Fault.Message))
				}
			}
		}
		return phrase.Pending(len(left), "server", "to be deleted"), err
	})
	if err == nil {
		e.Observed.Servers.Forget(doomed...)
		for id := range isDoomed {
			e.SetBoot(id, "")
		}
	}
	return err
}
