package infra

import (
	"context"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const serverGroup reconcile.Kind = "server group"

var serverGroups = kind[cloud.ServerGroup]{
	noun: serverGroup, in: cloud.ServerGroups,
	of:   func(o *model.Observed) *model.Set[cloud.ServerGroup] { return &o.ServerGroups },
	plan: planServerGroup, holds: one[cloud.ServerGroup](cloud.ServerGroupQuota),
	inUse: func(_ *model.Cluster, g cloud.ServerGroup) bool { return len(g.Members) > 0 },
	idle:  always[cloud.ServerGroup], deleteAfter: AfterServers,
}

func planServerGroup(p *task.Plan, _ model.Roster) {
	if p.Observed.ServerGroups.Has(model.RoleMasters) {
		p.Quota.Grouped = len(p.Present().Masters().Where(p.HasServer))
	} else if policy := p.Spec.Settings.Labels[spec.ServerGroupPolicy]; !p.Spec.Settings.BareMetal {
		p.Quota.Take(cloud.Amounts{cloud.ServerGroupQuota: 1})
		p.Add(serverGroup.Create(model.RoleMasters).Because(policy).As("create a server group for the {name}"), nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.ServerGroups.Keep(e.Cloud.CreateServerGroup(ctx, e.TagFor(model.RoleMasters), policy))
		})
	}
}
