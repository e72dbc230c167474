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
	plan: planServerGroups, holds: one[cloud.ServerGroup](cloud.ServerGroupQuota),
	inUse: func(_ *model.Cluster, g cloud.ServerGroup) bool { return len(g.Members) > 0 },
	idle:  always[cloud.ServerGroup], deleteAfter: AfterServers,
}

func planServerGroups(p *task.Plan, nodes model.Roster) {
	planMastersGroup(p)
	s, wanted := p.Spec.Settings, map[string]bool{model.RoleMasters: true}
	for _, group := range s.Groups {
		role := workersRole(s, group.Name)
		wanted[role] = true
		if s.WorkerPolicy(group.Name) == spec.AntiAffinity && len(nodes.Staying.InGroup(group.Name)) > 0 && !p.Observed.ServerGroups.Has(role) {
			p.Quota.Take(cloud.Amounts{cloud.ServerGroupQuota: 1})
		}
	}
	for _, g := range p.Observed.ServerGroups.All() {
		if role := g.OwnerTag.Role; !wanted[role] && len(g.Members) == 0 {
			planDelete(p, serverGroup.Delete(role).With(reconcile.Harmless).For(reconcile.Cleanup).As("delete the empty server group {name}"), nil, cloud.ServerGroups, objectOf(g))
		}
	}
}

// workersRole has the policy in it, as Nova cannot change a group's.
func workersRole(s spec.Settings, group string) string { return s.WorkerPolicy(group) + "/" + group }

// CreateInGroup makes a node's server in its server group. That of workers is made with the first of them.
// A soft policy is a wish, so where Nova's small default quotas stand in its way, a worker does without.
func CreateInGroup(ctx context.Context, e *task.Env, node spec.Node, server cloud.NewServer) (made cloud.Server, err error) {
	policy := e.Spec.Settings.WorkerPolicy(node.Group)
	if node.Master() {
		server.GroupID = e.Observed.ServerGroups.Get(model.RoleMasters).ID
	}
	if policy == "" {
		return e.Cloud.CreateServer(ctx, server)
	}
	if server.GroupID, err = workersGroup(ctx, e, node.Group); err == nil {
		made, err = e.Cloud.CreateServer(ctx, server)
	}
	if policy != spec.SoftAntiAffinity || !cloud.RefusedForGroup(err) {
		return made, err
	}
	refusal := err
	server.GroupID = ""
	if made, err = e.Cloud.CreateServer(ctx, server); err == nil && !node.Surge {
		if _, warned := e.InFlight.Ungrouped.LoadOrStore(node.Group, true); !warned {
			e.Warn("Some workers of group "+node.Group+" are in no server group", "They may share hosts. To spread them, have Nova's quotas server_groups and server_group_members raised, and name them in rebuild. "+
				"The refusal came from "+refusal.Error())
		}
	}
	return made, err
}

func workersGroup(ctx context.Context, e *task.Env, group string) (id string, err error) {
	role := workersRole(e.Spec.Settings, group)
	e.Grouping.Lock()
	defer e.Grouping.Unlock()
	if !e.Observed.ServerGroups.Has(role) {
		err = e.Observed.ServerGroups.Keep(e.Cloud.CreateServerGroup(ctx, e.TagFor(role), e.Spec.Settings.WorkerPolicy(group)))
	}
	return e.Observed.ServerGroups.Get(role).ID, err
}

func planMastersGroup(p *task.Plan) {
	if p.Observed.ServerGroups.Has(model.RoleMasters) {
		p.Quota.Grouped = len(p.Present().Masters().Where(p.HasServer))
	} else if policy := p.Spec.Settings.Labels[spec.ServerGroupPolicy]; !p.Spec.Settings.BareMetal {
		p.Quota.Take(cloud.Amounts{cloud.ServerGroupQuota: 1})
		p.Add(serverGroup.Create(model.RoleMasters).Because(policy).As("create a server group for the {name}"), nil, func(ctx context.Context, e *task.Env) error {
			return e.Observed.ServerGroups.Keep(e.Cloud.CreateServerGroup(ctx, e.TagFor(model.RoleMasters), policy))
		})
	}
}
