package certs

import (
	"context"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const aggregation reconcile.Kind = "aggregation layer"

// PlanAggregation comes after the masters' changes, as any that trusts the old CAs would hand them on again.
func PlanAggregation(p *task.Plan, keys Outcome) {
	if p.Restoring || !keys.DropsCAs || p.Spec.Settings.Engine != spec.Kubernetes {
		return
	}
	change := aggregation.Update("CAs").As("make aggregated API servers forget the CAs that are trusted no longer")
	if len(p.Blocked) > 0 || !p.Can(change, keys.Halted, p.NeedsAPI(task.WhyNoAPI)) {
		return
	}
	p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error {
		for _, master := range e.Present().Masters().Where(e.HasServer) {
			if !e.TrustsOnly(master, keys.Trust) {
				return fmt.Errorf("%s still trusts other CAs: %w", master.Name, reconcile.ErrLookAgain)
			}
		}
		err := e.Ask(ctx, task.APITimeout, "the old CAs to be forgotten", func(api engine.API) error { return api.(engine.Installer).ForgetOldCAs(ctx) })
		e.State.DroppedCAs = err != nil
		return err
	})
}
