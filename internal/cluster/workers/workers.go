// Package workers scales, repairs and replaces the workers of a provisioned cluster.
package workers

import (
	"cmp"
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	surgeWorker reconcile.Kind = "surge worker"
	// Latecomers is the kind of a change that approves those to any node of the group which it names.
	Latecomers reconcile.Kind = "autoscaled workers"

	whyNoDrain = "That needs a drain, and the cluster's API does not answer here. " + task.BringInReach + " Or set rollout = { skip_drain = true } to do without."
)

type planner struct {
	*task.Plan
	in *machine.Inventory
}

// Plan adds capacity before it takes any away. Workers leave last: until the
// apply has succeeded, Terraform does not update what points at them.
func Plan(plan *task.Plan, in *machine.Inventory) {
	p, staying, leaving := planner{plan, in}, in.Staying.Workers(), in.Leaving.Workers()
	for _, group := range p.State.Applied.Settings.Autoscaled() {
		if in.Reshapes(group) {
			p.Announce(Latecomers.Replace(group.Name).As("update or remove any worker that the autoscaler adds to group {name} before the apply"))
		}
	}
	fresh := p.repairAndGrow(staying)
	if !staying.Any(p.MayRunPods) && len(fresh) > 0 && leaving.Any(p.MayRunPods) {
		p.Warnf("Every worker goes, and others with new addresses come. A bay_service that points at them is down until Terraform has updated it too. " +
			"To keep it up, add the new workers in one apply and remove the old ones in the next.")
	}
	if slices.ContainsFunc(p.Spec.Settings.Groups[1:], func(g spec.Group) bool {
		return p.Spec.SpareNodes(g.Name) < len(leaving)+p.RolloutOf(g.Name).MaxSurge
	}) {
		p.remove(leaving, in.Removal) // a rolling update would need their addresses
	} else {
		defer p.remove(leaving, in.Removal)
	}

	PlanUpdates(plan, in, staying.Without(fresh...))
}

// PlanUpdates brings those of the workers up to date that are not.
func PlanUpdates(plan *task.Plan, in *machine.Inventory, workers model.Nodes) {
	p := planner{plan, in}
	inPlace := workers.Where(in.Upgradable)
	outdated := workers.Without(inPlace...).Where(func(n spec.Node) bool {
		reason, noRoom := in.Outdated(n), machine.NeedsRoom(plan, n.Group, p.surge(model.Nodes{n}))
		if in.Rotatable(n) {
			return p.Can(in.Rotation(n), in.Halted, p.NeedsAPI(task.WhyNoAPI), noRoom)
		}
		return reason != "" && p.Can(in.Replacement(n, reason), in.Halted, p.mastersBehind(n), p.needsDrain(n), noRoom)
	})
	inPlace = inPlace.Where(func(n spec.Node) bool {
		return p.Can(in.Upgrade(n), in.Halted, p.mastersBehind(n), p.NeedsAPI(task.WhyNoAPI))
	})
	// A node that is down already goes first, and holds nothing up.
	down := outdated.Where(func(n spec.Node) bool { return p.NotReady(n) || p.HalfRotated(n) })
	outdated = slices.Concat(down, outdated.Without(down...))

	// The surge of an interrupted rolling update goes on serving it.
	reused := in.Surge.Where(func(n spec.Node) bool {
		return n.Index < p.surge(outdated.InGroup(n.Group)) && p.MayRunPods(n) && !p.NotReady(n) && in.Outdated(n) == ""
	})
	machine.PlanWaits(plan, reused, nil)
	p.remove(in.Surge.Without(reused...), surgeRemoval)
	expected := in.Staying.Workers().Without(down...)
	if p.Spec.Settings.Passing {
		expected = expected.Where(p.MayRunPods) // the others get their servers in the last stage
	}
	for _, group := range p.Spec.Settings.Groups {
		if nodes := outdated.InGroup(group.Name); len(nodes) > 0 {
			p.rollingUpdate(nodes, reused, expected)
		}
		if nodes := inPlace.InGroup(group.Name); len(nodes) > 0 {
			p.upgradeInPlace(nodes, expected)
		}
	}
}

// repairAndGrow gives a server to each worker that is of no use as it is: at once where that
// loses nothing, and one at a time where the old server may still run.
func (p planner) repairAndGrow(staying model.Nodes) model.Nodes {
	in, changes := p.in, map[string]reconcile.Change{}
	var fresh, running model.Nodes
	for _, node := range staying {
		reason := cmp.Or(p.Failure(node), in.Unhealthy[node.Name])
		if p.Booting(node) {
			reason = cmp.Or(reason, in.Outdated(node))
		}
		if reason == "" || (in.Spared[node.Name] && in.Outdated(node) == "") {
			continue
		}
		switch changes[node.Name] = in.Replacement(node, reason); {
		case !p.Can(changes[node.Name], in.Halted, p.mastersBehind(node)):
		case in.MayStillRun(node) || in.Unhealthy[node.Name] != "":
			running = append(running, node)
		default:
			fresh = append(fresh, node)
		}
	}
	if len(fresh) > 0 {
		after := slices.Concat(infra.AfterTags, infra.AfterAPI(p.Plan))
		deletions := reconcile.Each(fresh, func(n spec.Node) reconcile.Change { return infra.Server.Delete(n.Name).Hidden() })
		p.AddAll(deletions, after, func(ctx context.Context, e *task.Env) error { return Retire(ctx, e, fresh) })
		machine.GiveServers(p.Plan, fresh...)
		for _, node := range fresh {
			machine.PlanServer(p.Plan, changes[node.Name], node, false)
		}
		machine.PlanWaits(p.Plan, nil, fresh)
	}
	for _, node := range running {
		machine.GiveServers(p.Plan, node)
		machine.TakeServers(p.Plan, node)
		p.Then(reconcile.Changes{changes[node.Name]}, func(ctx context.Context, e *task.Env) error { return renew(ctx, e, model.Nodes{node}) })
	}
	return slices.Concat(fresh, running)
}

func (p planner) remove(nodes model.Nodes, removal func(spec.Node) reconcile.Change) {
	if nodes = nodes.Where(func(n spec.Node) bool { return p.Can(removal(n), p.in.Halted, p.needsDrain(n)) }); len(nodes) > 0 {
		machine.GiveServersAndPorts(p.Plan, nodes...)
		p.Departing = append(p.Departing, nodes...)
		p.Then(reconcile.Each(nodes, removal), func(ctx context.Context, e *task.Env) error { return Remove(ctx, e, nodes) })
	}
}

func surgeRemoval(node spec.Node) reconcile.Change {
	return surgeWorker.Delete(node.Name).As("remove surge worker {name}")
}

// surge is the number of temporary nodes for a rolling update of those, which are of one group.
// A group that upgrades in place may have no room for any, so it gets none for a rotation either.
func (p planner) surge(nodes model.Nodes) int {
	if len(nodes) == 0 {
		return 0
	}
	group := nodes[0].Group
	if p.RolloutOf(group).InPlace {
		nodes = nodes.Except(p.in.Rotatable)
	}
	return min(p.RolloutOf(group).MaxSurge, len(nodes), max(1, p.Spec.SpareNodes(group)))
}

// rollingUpdate renews nodes of one group: one as a canary, and the rest in batches. Each
// keeps its port, so that load balancers which point at it need no change.
func (p planner) rollingUpdate(nodes, reused, expected model.Nodes) {
	s, group := p.Spec.Settings, nodes[0].Group
	var surge model.Nodes
	for i := range p.surge(nodes) {
		surge = append(surge, s.SurgeNode(group, i))
	}
	if missing := surge.Without(reused...); len(missing) > 0 {
		p.Quota.Take(cloud.Amounts{cloud.PortQuota: len(missing)})
		machine.TakeServers(p.Plan, missing...)
		p.Then(reconcile.Each(missing, func(n spec.Node) reconcile.Change {
			return surgeWorker.Create(n.Name).As("add surge worker {name}")
		}),
			func(ctx context.Context, e *task.Env) error { return machine.BringUp(ctx, e, missing) })
	}
	expected = slices.Concat(expected, surge)
	for _, batch := range slices.AppendSeq([]model.Nodes{nodes[:1]}, slices.Chunk(nodes[1:], max(1, len(surge)+p.RolloutOf(group).MaxUnavailable))) {
		if rotated := batch.Where(p.in.Rotatable); len(rotated) > 0 {
			p.Then(reconcile.Each(rotated, p.in.Rotation), func(ctx context.Context, e *task.Env) error {
				return rotate(ctx, e, rotated, expected.Without(batch...))
			})
		}
		if replaced := batch.Except(p.in.Rotatable); len(replaced) > 0 {
			machine.GiveServers(p.Plan, replaced...)
			machine.TakeServers(p.Plan, replaced...)
			p.Then(reconcile.Each(replaced, func(n spec.Node) reconcile.Change { return p.in.Replacement(n, p.in.Outdated(n)) }),
				func(ctx context.Context, e *task.Env) error {
					return replace(ctx, e, replaced, expected.Without(batch...))
				})
		}
	}
	for _, node := range surge {
		p.Quota.Server(infra.BesideServer(p.Spec, node), p.Spec.Flavors[node.Flavor], -1)
		p.Quota.Give(cloud.Amounts{cloud.PortQuota: 1})
	}
	if len(surge) > 0 {
		p.Then(reconcile.Each(surge, surgeRemoval), func(ctx context.Context, e *task.Env) error { return Remove(ctx, e, surge) })
	}
}

// upgradeInPlace has no surge. It begins with the nodes that an interrupted one has left, or else with a canary.
func (p planner) upgradeInPlace(nodes, expected model.Nodes) {
	first := nodes.Where(p.HalfUpgraded)
	if len(first) == 0 {
		first = nodes[:1]
	}
	p.Upgrading = append(p.Upgrading, nodes...)
	for _, batch := range slices.AppendSeq([]model.Nodes{first}, slices.Chunk(nodes.Without(first...), max(1, p.RolloutOf(nodes[0].Group).MaxUnavailable))) {
		p.Then(reconcile.Each(batch, p.in.Upgrade), func(ctx context.Context, e *task.Env) error {
			if err := machine.Download(ctx, e, batch, p.Upgrading); err != nil {
				return err
			}
			if err := awaitOthers(ctx, e, batch, expected.Without(batch...)); err != nil {
				return err
			}
			if err := machine.DrainForUpgrade(ctx, e, batch); err != nil {
				return err
			}
			return machine.UpgradeInPlace(ctx, e, batch)
		})
	}
}

func (p planner) needsDrain(node spec.Node) string {
	if p.RolloutOf(node.Group).SkipDrain || !p.MayRunPods(node) {
		return ""
	}
	return p.NeedsAPI(whyNoDrain)
}

// mastersBehind keeps a worker from joining masters whose upgrade is held up.
func (p planner) mastersBehind(worker spec.Node) string {
	version := p.Spec.Settings.LabelsOf(worker.Group)[spec.KubeTag]
	for _, master := range p.in.Staying.Masters() {
		running := p.Server(master).Metadata[model.VersionKey]
		replaced := slices.Concat(p.NewServers, p.Upgrading).Any(func(n spec.Node) bool { return n.Master() && n.Place() == master.Place() })
		if running != "" && !replaced && spec.Older(running, version) {
			return "The masters must be upgraded first."
		}
	}
	return ""
}
