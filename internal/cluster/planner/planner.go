// Package planner says what would turn a cluster, as last observed, into the one wanted. It is pure: it needs
// neither Terraform, a cloud nor a clock. It only composes the planners of the packages below it.
package planner

import (
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/addons"
	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/controlplane"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/cluster/workers"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Result is a whole plan.
type Result struct {
	*task.Plan
	model.Roster
	certs.Forecast
	// HoldsRepairs means that repair = false has kept some changes out.
	HoldsRepairs bool
	// ShortCircuited means that repairs are held back, as too many nodes are unhealthy.
	ShortCircuited bool
	// Passing means that the steps lead only to a version on the way, and the rest is announced.
	Passing bool
	// aroundNodes has the steps that touch no node, and may be needed for the API to answer.
	aroundNodes reconcile.Steps[*task.Env]
}

// Create plans a new cluster.
func Create(want model.Spec) Result { return Update(model.New(model.State{Applied: want}), want) }

// Update plans for a cluster that exists, in whole or in part.
func Update(c *model.Cluster, want model.Spec) Result {
	if !c.State.Provisioned {
		return bootstrap(c.With(want))
	}
	// What would be planned without the edit too is not the edit's doing.
	applied := c.State.Applied
	applied.WriteOnly = want.WriteOnly
	plan, unedited := operate(c.With(want)), operate(c.With(applied))
	plan.Judge(unedited.Blocked)
	edited := !lo.EveryBy(plan.Changes(), unedited.Changes().Covers())
	cause := reconcile.Drift
	if c.State.Midway && !c.InFlight.HoldsRepairs {
		cause = reconcile.Resume // an apply that has failed is always finished
	}
	plan.Attribute(unedited.Changes().Where(isRepair).For(cause))
	if want.Settings.NoRepair {
		plan.holdRepairs(edited)
	}
	return plan
}

// bootstrap plans for a cluster that was never provisioned, of which nothing needs saving.
func bootstrap(c *model.Cluster) Result {
	p := &task.Plan{Cluster: c}
	if c.Spec.Settings.Restore.Once() != "" {
		p.Refuse("create a cluster from a snapshot", "The argument restore brings back the masters of a cluster that is in the state. Remove it.")
	}
	keys := certs.Plan(p)
	nodes := &machine.Inventory{Cluster: c, Roster: model.Roster{Staying: c.Spec.Settings.Nodes()}, Trust: keys.Trust, WantedKeyring: keys.Keyring}
	p.StartingOver = machine.MustStartOver(nodes)

	infra.PlanFoundation(p)
	machine.PlanClearing(p, nodes)
	infra.PlanAttached(p, nodes.Roster)
	machine.PlanBootstrap(p, nodes)
	addons.Plan(p)
	return Result{Plan: p, Roster: nodes.Roster, Forecast: keys.Forecast}
}

// operate plans for a cluster that holds a user's data.
func operate(c *model.Cluster) Result {
	route := controlplane.Route(c)
	whole := planStage(c, c.Spec, route)
	if len(route) == 1 {
		return whole
	}
	return whole.byWayOf(planStage(c.With(c.Spec.At(route[0])), c.Spec, route), route)
}

// planStage plans all that the cluster's Spec asks for. If that is on the way to the final one, it plans only what the next release needs first.
func planStage(c *model.Cluster, final model.Spec, route []string) Result {
	p := &task.Plan{Cluster: c}
	ok, restore := controlplane.Check(p)
	if !ok {
		return Result{Plan: p}
	}
	p.Restoring, p.ReachesAPI = restore, restore || c.Observed.API != nil
	keys := certs.Plan(p)
	certs.PlanCleanup(p)
	halted := keys.Halted
	if halted == "" {
		halted = controlplane.CheckVersions(p, final, route)
	}
	nodes := machine.Survey(p, keys.Trust, keys.Keyring, halted)

	infra.PlanFoundation(p)
	infra.PlanSurplusFloatingIPs(p, slices.Concat(c.Present(), nodes.Staying))
	infra.PlanAttached(p, nodes.Roster)
	aroundNodes := slices.Clone(p.Steps)

	addons.PlanRevocationOfAdmins(p)
	needed := nodes.Staying
	if !p.ReachesAPI {
		needed = slices.Concat(needed, nodes.LeavingMasters()) // etcd may lack its quorum without one that is about to go
	}
	machine.PlanStart(p, needed)
	kept := nodes.Staying.Where(func(n spec.Node) bool { return !c.Failed(n) && nodes.Outdated(n)+nodes.Unhealthy[n.Name] == "" })
	machine.PlanWaits(p, kept.Without(c.Delegated()...), nil)
	machine.PlanNotes(p, kept)
	machine.PlanNodeObjects(p, nodes)
	controlplane.Plan(p, nodes)
	if c.Spec.Settings.Passing {
		lagging := controlplane.Lagging(c, route[1])
		if leaving := lagging.Where(nodes.Leaving.Has); len(leaving) > 0 {
			p.Refuse("go on to Kubernetes "+route[1], "It is too new for "+phrase.Some(leaving.Names())+", which would be removed only afterwards. Remove those workers in an apply of their own first.")
		}
		workers.PlanUpdates(p, nodes, lagging)
		return Result{Plan: p}
	}
	workers.Plan(p, nodes)
	if old := machine.OldRuntimes(c); len(p.Upgrading) > 0 && old != "" {
		p.Warnf("An upgrade in place does not update containerd. %s", old)
	}
	infra.AnnounceClosing(p, nodes.Roster)
	certs.PlanAggregation(p, keys)
	addons.Plan(p)
	certs.PlanRewrite(p, keys)
	certs.AnnounceRetirement(p, keys.Trust)
	return Result{Plan: p, Roster: nodes.Roster, Forecast: keys.Forecast, ShortCircuited: nodes.Spared != nil, aroundNodes: aroundNodes}
}

// Destroy plans to delete all that a cluster has, but for the lock group if its name is to stay reserved.
func Destroy(c *model.Cluster, keepName bool) *task.Plan {
	p := &task.Plan{Cluster: c}
	infra.PlanDestroy(p)
	certs.PlanDestroy(p)
	addons.PlanRevocations(p)
	if !keepName {
		infra.PlanDestroyLock(p)
	}
	return p
}

// Forecast needs only those of the settings that are about keys.
func Forecast(c *model.Cluster, want model.Spec) certs.Forecast {
	return certs.Plan(&task.Plan{Cluster: c.With(want)}).Forecast
}

// WayToAPI returns the plan without its nodes' changes, if anything else is left to do.
func (r Result) WayToAPI() Result {
	if len(r.aroundNodes) == 0 {
		return r
	}
	return Result{Plan: &task.Plan{Cluster: r.Cluster, Steps: r.aroundNodes}}
}

// Replacing counts the quotas that another cluster gives back first.
func (r Result) Replacing(old *model.Cluster) {
	_, held := infra.Holdings(old)
	r.Quota.GiveFirst(held)
}

// NodeOutlook is a node as an apply will leave it. What is new is not known yet.
type NodeOutlook struct {
	model.NodeSummary
	NewServer, NewPort, NewFloatingIP bool
}

// KnowsNodes reports whether the Outlook will hold.
func (r Result) KnowsNodes() bool {
	return !r.Passing && len(r.Spec.Settings.Autoscaled())+len(r.State.Applied.Settings.Autoscaled()) == 0
}

// Approve fails if other changes would disrupt something that this plan, which the user was shown, does not.
func (r Result) Approve(others reconcile.Changes) error {
	return r.Changes().Approve(others.Where(func(change reconcile.Change) bool {
		node, named := r.Spec.Settings.NodeNamed(change.Name)
		return !named || !r.Has(workers.Latecomers.Named(node.Group))
	}))
}

// Outlook lists the nodes that the plan leaves, in the order of a Summary.
func (r Result) Outlook() (outlook []NodeOutlook) {
	nodes := r.Listed()
	if !r.HoldsRepairs {
		nodes = append(nodes, r.Staying.Without(nodes...)...)
	}
	for _, pair := range r.Successions {
		nodes = append(nodes.Without(pair[:]...), pair[1])
	}
	renewed := r.NewServers.NameSet()
	for _, node := range nodes.Without(r.Departing...).Sorted() {
		n := NodeOutlook{NodeSummary: r.Summarize(node), NewServer: renewed[node.Name], NewPort: !r.HasPort(node)}
		if r.Spec.HasOwnFloatingIP(node) || r.Spec.HasAPIFloatingIP(node) {
			n.NewFloatingIP = !n.Floating.IsValid()
		} else {
			n.Floating = netip.Addr{}
		}
		outlook = append(outlook, n)
	}
	return outlook
}

func isRepair(change reconcile.Change) bool { return !change.Cause.Maintenance() }

// holdRepairs makes sure that no drift is repaired. An edit cannot be made around
// drift that it may depend on, so it is refused. Maintenance goes ahead.
func (r *Result) holdRepairs(edited bool) {
	repairs := r.Changes().Where(func(change reconcile.Change) bool { return change.Cause == reconcile.Drift }).Lines()
	if len(repairs) == 0 {
		return
	}
	if edited {
		r.Errors = append(r.Errors, "With repair = false, the provider makes no edit while it would also have to:"+phrase.Bullets(repairs)+"\n\nSet repair = true, or fix that yourself.")
		return
	}
	held := func(step reconcile.Step[*task.Env]) bool {
		return len(step.Shown()) == 0 || step.Run == nil || slices.ContainsFunc(step.Shown(), isRepair)
	}
	r.HoldsRepairs, r.Departing = true, nil
	r.Steps, r.aroundNodes = slices.DeleteFunc(r.Steps, held), slices.DeleteFunc(r.aroundNodes, held)
	if !r.Has(task.Keys.Any()) {
		r.Forecast = certs.Forecast{}
	}
	if !r.Sequential() {
		r.NewServers, r.Quota, r.Successions = nil, task.Ledger{}, nil
	}
	r.NewServers = r.NewServers.Masters()
	r.Warnf("With repair = true, the provider would:%s", phrase.Bullets(repairs))
}
