// Package controlplane changes the masters of a provisioned cluster, one at a time and never at the cost of etcd's quorum or data.
package controlplane

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

type planner struct {
	*task.Plan
	in *machine.Inventory
	// excused has the servers, by ID, that are on their way out and need not be healthy.
	excused map[string]bool
	joins   []join
	// inPlace has the changes of the masters that keep their servers.
	inPlace []func()
}

// join is the plan for a new master, which takes the place of one that works, or an empty one.
type join struct {
	plan     func()
	succeeds bool
}

// Plan takes out before it adds, because etcd admits nobody while a member is down.
func Plan(plan *task.Plan, in *machine.Inventory) {
	if plan.Restoring {
		checkRestoredPods(plan)
		planRestore(plan, in)
		return
	}
	p := &planner{Plan: plan, in: in, excused: map[string]bool{}}
	down := func(n spec.Node) bool { return p.Failed(n) || p.NotReady(n) || p.Stopped(n) }
	for _, master := range in.LeavingMasters().Where(down) {
		p.excused[p.Server(master).ID] = true
		p.remove(master)
	}
	staying := in.Staying.Masters()
	for i, master := range staying {
		p.keepUp(master, i == len(staying)-1)
	}
	for _, master := range in.Vanished().Masters() {
		if change := machine.Forgetting(master, ", and take it out of "+p.Spec.Traits().StoreName); p.Can(change, in.Halted) {
			p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error { return forget(ctx, e, master, p.excused) })
		}
	}
	for _, master := range in.LeavingMasters().Except(down) {
		p.remove(master)
	}
	if len(p.joins)+len(p.inPlace) > 0 {
		p.saveBeforeUpgrade()
	}
	if len(p.joins) > 0 {
		p.guardTightening()
	}
	// A change in place takes a member away for a while, so etcd must be whole first.
	first, last := lo.FilterReject(p.joins, func(j join, _ int) bool { return len(p.inPlace) > 0 && !j.succeeds })
	for _, join := range first {
		join.plan()
	}
	for _, plan := range p.inPlace {
		plan()
	}
	for _, join := range last {
		join.plan()
	}
}

func (p *planner) remove(master spec.Node) {
	change := p.in.Removal(master)
	switch {
	case !p.in.Superseded.Has(master):
	case !p.HasServer(master) || p.Server(master).Deleting():
		change = change.To("remains").Because("").With(reconcile.Harmless).As("clear away what is left of {name}")
	case p.Failed(master):
		change = change.Because(p.Failure(master))
	default:
		change = infra.Master.Replace(master.Name).Because(p.Spec.Settings.Replacement(master).Name + " is there to take its place")
	}
	if p.Can(change, p.in.Halted, machine.NeedsStore(p.Plan), p.needsPeers()) {
		machine.GiveServersAndPorts(p.Plan, master)
		p.Departing = append(p.Departing, master)
		p.Quota.Give(p.membership(master))
		p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error { return remove(ctx, e, master, p.excused) })
	}
}

// needsPeers names a master that is down and is to be left so. An apply would wait for it in vain.
func (p *planner) needsPeers() string {
	for _, master := range p.in.Staying.Masters() {
		if p.NotReady(master) && p.MayRunPods(master) && !p.Stopped(master) && p.HasOtherMaster(master) && p.whyNew(master) == "" {
			return "The masters change only while all the others are healthy, and " + master.Name + " is not Ready. Fix that master, or name it in rebuild."
		}
	}
	return ""
}

func (p *planner) whyNew(master spec.Node) string {
	return cmp.Or(p.Failure(master), p.in.Unhealthy[master.Name], p.in.HalfRemoved(master), p.in.Outdated(master))
}

// keepUp plans whatever a master that stays needs.
func (p *planner) keepUp(master spec.Node, last bool) {
	down := p.Failed(master) || p.in.HalfRemoved(master) != "" || (p.NotReady(master) && p.HasOtherMaster(master))
	switch reason := p.whyNew(master); {
	case reason == "":
		if last && len(p.joins)+len(p.inPlace) == 0 && p.publishedOther() {
			p.renew(master, down, p.in.Replacement(master, "only a new master can take back what an unfinished change wrote into the cluster"))
		}
	case p.in.Upgradable(master) && p.in.Unhealthy[master.Name] == "":
		run := func(ctx context.Context, e *task.Env) error { return upgrade(ctx, e, master, p.Upgrading, p.excused) }
		if p.changeInPlace(p.in.Upgrade(master), p.HalfUpgraded(master), run) {
			p.Upgrading = append(p.Upgrading, master)
		}
	case p.in.Rotatable(master) && p.in.Unhealthy[master.Name] == "":
		p.changeInPlace(p.in.Rotation(master), p.HalfRotated(master), func(ctx context.Context, e *task.Env) error { return rotate(ctx, e, master, p.excused) })
	case !down && p.in.Edited(master) == "":
		p.renew(master, down, p.in.Replacement(master, reason).For(reconcile.Expiry))
	default:
		p.renew(master, down, p.in.Replacement(master, reason))
	}
}

// changeInPlace puts a change that has begun first, as the other masters change only while that one is healthy.
func (p *planner) changeInPlace(change reconcile.Change, begun bool, run task.Run) bool {
	can := p.Can(change, p.in.Halted, machine.NeedsStore(p.Plan), p.needsPeers())
	if can {
		p.inPlace = slices.Insert(p.inPlace, lo.Ternary(begun, 0, len(p.inPlace)), func() { p.Then(reconcile.Changes{change}, run) })
	}
	return can
}

// renew gives a master another server. One that is down has nothing to hand over, so it comes back under its own name.
func (p *planner) renew(master spec.Node, down bool, change reconcile.Change) {
	if !down {
		p.replace(master, change)
	} else if p.Can(change, p.in.Halted, machine.NeedsStore(p.Plan), p.needsPeers()) {
		machine.GiveServers(p.Plan, master)
		p.Quota.Give(p.membership(master))
		if p.HasServer(master) {
			p.excused[p.Server(master).ID] = true
			p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error { return retire(ctx, e, master, p.excused) })
			change = machine.Creation(master).Hidden()
		}
		p.join(change, master, spec.Node{}, func(ctx context.Context, e *task.Env) error { return add(ctx, e, master) })
	}
}

func (p *planner) replace(master spec.Node, change reconcile.Change) {
	replacement, noReplacement := p.Spec.Settings.Replacement(master), ""
	if !p.Spec.Settings.LoadBalancer {
		noReplacement = "Without a load balancer the API is at this master's own address, so no other can take over. " +
			"Its data can only be saved while its certificates are valid. " + p.Spec.Traits().Recovery
	}
	if p.Can(change, p.in.Halted, noReplacement, machine.NeedsStore(p.Plan), p.needsPeers(), machine.NeedsRoom(p.Plan, spec.MasterGroup, 1)) {
		change.Detail += "; " + replacement.Name + " takes its place"
		p.join(change, replacement, master, func(ctx context.Context, e *task.Env) error {
			if err := add(ctx, e, replacement); err != nil {
				return err
			}
			return remove(ctx, e, master, nil)
		})
	}
}

// join plans a new master for after all removals. If it takes the place of another, that one then goes.
func (p *planner) join(change reconcile.Change, master, replaced spec.Node, run task.Run) {
	p.joins = append(p.joins, join{succeeds: replaced.Name != "", plan: func() {
		machine.TakeServers(p.Plan, master)
		p.Successions = append(p.Successions, [2]spec.Node{replaced, master})
		p.Quota.Take(cloud.Amounts{cloud.MemberQuota: len(p.Spec.Settings.Balancers())})
		if replaced.Name != "" {
			p.Quota.Take(cloud.Amounts{cloud.PortQuota: len(model.Nodes{master}.Except(p.HasPort))})
			machine.GiveServersAndPorts(p.Plan, replaced)
			p.Quota.Give(p.membership(replaced))
		}
		p.Then(reconcile.Changes{change}, run)
	}})
}

// membership is what a master has in the load balancers when the first step begins.
func (p *planner) membership(master spec.Node) cloud.Amounts {
	amounts := cloud.Amounts{}
	for _, role := range p.Spec.Settings.Balancers() {
		if infra.Members(p.Plan, p.in.Roster, role).Has(master) {
			amounts[cloud.MemberQuota]++
		}
	}
	return amounts
}

// publishedOther reports whether kubeadm's configuration in the cluster is for other settings.
// With a master still booting, that may be about to change.
func (p *planner) publishedOther() bool {
	api := p.Observed.API
	return api != nil && api.Published != "" && api.Published != machine.Published(p.Cluster) && !p.Present().Masters().Any(p.Booting)
}
