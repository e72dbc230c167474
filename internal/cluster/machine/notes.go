package machine

import (
	"context"
	"errors"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

const serverNotes reconcile.Kind = "metadata and tags"

// PlanNotes gives running servers the metadata and tags of their groups. Those that others have added stay.
func PlanNotes(p *task.Plan, nodes model.Nodes) {
	for _, node := range nodes {
		server, group, withdrawn := p.Server(node), p.Spec.Settings.Group(node.Group), p.Withdrawn(node.Group)
		// In any other state, Nova refuses.
		if (server.Status != cloud.ServerActive && !p.Stopped(node)) || p.Failed(node) {
			continue
		}
		items := lo.OmitBy(group.ServerMetadata, func(key, value string) bool { has, ok := server.Metadata[key]; return ok && has == value })
		oldKeys := lo.Filter(withdrawn.Keys, func(key string, _ int) bool {
			return lo.HasKey(server.Metadata, key) && !lo.HasKey(group.ServerMetadata, key)
		})
		tags, oldTags := lo.Without(group.ServerTags, server.Tags...), lo.Without(lo.Intersect(server.Tags, withdrawn.Tags), group.ServerTags...)
		if len(items)+len(oldKeys)+len(tags)+len(oldTags) == 0 {
			continue
		}
		p.Add(serverNotes.Update(node.Name).As("set the metadata and tags of server {name}"), infra.AfterTags, func(ctx context.Context, e *task.Env) (err error) {
			// First what goes, as Nova limits their number.
			for _, key := range oldKeys {
				err = errors.Join(err, e.Cloud.DeleteMetadata(ctx, server, key))
			}
			for _, tag := range oldTags {
				err = errors.Join(err, e.Cloud.DeleteServerTag(ctx, server, tag))
			}
			for _, tag := range tags {
				err = errors.Join(err, e.Cloud.AddServerTag(ctx, server, tag))
			}
			return errors.Join(err, e.Cloud.SetMetadata(ctx, server, items))
		})
	}
}
