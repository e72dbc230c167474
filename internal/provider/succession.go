package provider

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Terraform plans the successor of a tainted or replaced resource as if there had been none, and does
// not say whether a plan is the one that it repeats during an apply. So one run's calls share what they learn.

// place is what no two clusters, and no two services, can share.
type place struct{ kind, region, name string }

// holder is the resource that has a place in the state.
type holder struct {
	cluster   *model.Cluster
	service   *service.Record
	protected bool
}

// run is what one run of the provider has met.
type run struct {
	// refreshed has the IDs that Read has seen.
	refreshed memory[string, bool]
	holders   memory[place, holder]
	// unplanned has, by ID, what Read has seen and would tell a successor.
	unplanned memory[string, awaitedPlan]
	// moves has, for a place that one resource leaves or another takes, which of the two was planned first.
	moves memory[place, move]
	// doomedSubnets has those of the clusters that are to be replaced.
	doomedSubnets memory[string, bool]
	// lostSubnets has those that a refresh has found their clusters to be without, as after half a destroy.
	lostSubnets memory[string, bool]
	// unfinished has the clusters that a Delete has left for their successor's Create to finish.
	unfinished memory[place, handover]
}

// handover is an unfinished cluster, with what the plan has said of finishing it.
type handover struct {
	record *model.Cluster
	successor
}

type memory[K comparable, V any] struct{ values sync.Map }

func (m *memory[K, V]) set(key K, value V) { m.values.Store(key, value) }

func (m *memory[K, V]) get(key K) V {
	stored, _ := m.values.Load(key)
	value, _ := stored.(V)
	return value
}

type move bool

const (
	leaving  move = false
	arriving move = true
)

// noteMove fails the second of two plans that destroy a resource and create another in its place. Terraform would run both at once.
func (r *run) noteMove(at place, m move, diags *diag.Diagnostics) {
	if first, _ := r.moves.values.LoadOrStore(at, m); first != m {
		diags.AddError("Two resources for "+at.kind+" "+at.name, "This plan destroys the "+at.kind+" of that name under one address, and creates it under another. "+
			"If you have renamed the resource, add a moved block from its old address to the new. To start afresh, remove the old one in an apply of its own.")
	}
}

// successorKey is in the private data of a plan that creates. Terraform gives that to the Delete of what the plan replaces.
const successorKey = "successor"

// successor is what is to take the place of a resource.
type successor struct {
	// Name and Region are empty if they are not known.
	Name, Region string
	// Anew means that the user has asked for another cluster of this name, and AllowReplace that one of another name will do.
	Anew, AllowReplace bool
	// WantsAddress means that the service may want a floating IP of its own.
	WantsAddress bool
	// Nodes and Disruptions are what the plan has shown of finishing a cluster.
	Nodes       []spec.Node
	Disruptions []reconcile.Key
}

func (s successor) save(ctx context.Context, private privateState, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, successorKey, []byte(toJSON(s, diags)))...)
}

// forgetSuccessor is for the plan of a destroy. After a replacement that failed, Terraform keeps that one's data in the state.
func forgetSuccessor(ctx context.Context, private privateState, diags *diag.Diagnostics) {
	diags.Append(private.SetKey(ctx, successorKey, nil)...)
}

// loadSuccessor reports false in a destroy that was asked for.
func loadSuccessor(ctx context.Context, private privateState) (s successor, replacing bool) {
	data, _ := private.GetKey(ctx, successorKey)
	_ = json.Unmarshal(data, &s) // what cannot be read was not approved, and is no leave to destroy either
	return s, len(data) > 0
}

// Terraform gives the private data of a resource's plan to the plan of its successor, whose name may not be known.
// These keys have the name of a cluster that is protected, and of a service with a floating IP of its own.
const protectedKey, addressKey = "protected", "address"

// The plan of a resource follows its Read at once. A tainted one gets none, which is the only sign of that.
const planFollowsWithin = 10 * time.Second

type awaitedPlan struct {
	context.Context
	arrived   context.CancelFunc
	key, name string
}

func (r *run) awaitPlan(owner cloud.Owner, key string, holds bool) {
	if holds {
		ctx, arrived := context.WithTimeout(context.Background(), planFollowsWithin)
		r.unplanned.set(owner.ID, awaitedPlan{ctx, arrived, key, owner.Name})
	}
}

func (r *run) planArrived(owner cloud.Owner) {
	if plan := r.unplanned.get(owner.ID); plan.arrived != nil {
		plan.arrived()
	}
}

func (p planning) tellSuccessor(ctx context.Context, owner cloud.Owner, key string, holds bool) {
	p.diags.Append(p.resp.Private.SetKey(ctx, key, lo.Ternary(holds, []byte(toJSON(owner.Name, p.diags)), nil))...)
	p.connection.planArrived(owner)
}

// predecessor names a resource with that key which this create replaces, or may replace as it is tainted.
func (p planning) predecessor(ctx context.Context, key string) (name string) {
	if data, _ := p.req.Private.GetKey(ctx, key); json.Unmarshal(data, &name) == nil {
		return name
	}
	for _, value := range p.connection.unplanned.values.Range {
		if plan := value.(awaitedPlan); plan.key == key {
			if <-plan.Done(); errors.Is(plan.Err(), context.DeadlineExceeded) {
				return plan.name
			}
		}
	}
	return ""
}
