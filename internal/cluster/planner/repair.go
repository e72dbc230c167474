package planner

import (
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

func isRepair(change reconcile.Change) bool { return !change.Cause.Maintenance() }

// hasOthers reports whether any change is not among those, or has another detail there.
func hasOthers(changes, those reconcile.Changes) bool {
	known := map[reconcile.Change]bool{}
	for _, change := range those {
		known[change] = true
	}
	return slices.ContainsFunc(changes, func(change reconcile.Change) bool { return !known[change] })
}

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
