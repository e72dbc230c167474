package provider

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// checkUnprotected goes by the state, so that lifting the protection takes an apply of its own.
// It lets the remains of a failed Create go, if they hold nothing.
func (h holder) checkUnprotected(diags *diag.Diagnostics) {
	if h.protected && h.cluster.State.Provisioned {
		refuseProtected(h.cluster.State.Owner.Name, diags)
	}
}

func refuseProtected(name string, diags *diag.Diagnostics) {
	diags.AddError("Cluster "+name+" is protected", "It has deletion_protection = true. To destroy or replace it, set that to false and apply first. "+
		"If it is tainted, untaint it for that.")
}

// The plan of a resource follows its Read at once, unless it is tainted.
const planFollowsWithin = 10 * time.Second

type awaitedPlan struct {
	context.Context
	arrived context.CancelFunc
	name    string
}

func (r *run) awaitPlan(h holder) {
	if h.protected && h.cluster.State.Created() {
		ctx, arrived := context.WithTimeout(context.Background(), planFollowsWithin)
		r.unplanned.set(h.cluster.State.Owner.ID, awaitedPlan{ctx, arrived, h.cluster.State.Owner.Name})
	}
}

// checkTainted is for the plan of a create. Under a new name, nothing else ties that to the tainted cluster which it replaces.
func (r *run) checkTainted(diags *diag.Diagnostics) {
	for _, value := range r.unplanned.values.Range {
		if plan := value.(awaitedPlan); !diags.HasError() {
			if <-plan.Done(); errors.Is(plan.Err(), context.DeadlineExceeded) {
				diags.AddError("Cluster "+plan.name+" is protected", "It has deletion_protection = true, and this plan creates a cluster without keeping that one. "+
					"If it is tainted, untaint it. If a removed block takes it out of the state, apply that by itself first.")
			}
		}
	}
}
