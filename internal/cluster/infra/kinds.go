// Package infra has a cluster's objects in OpenStack. Each kind has a file that says how it is
// listed, planned, counted and deleted, and a place in one of two lists. All else goes by those.
package infra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// The kinds in the order in which they are made. A destroy goes backwards.
var (
	// foundation is what is there before any node.
	foundation = []anyKind{networks, subnets, routers, subnetPools, securityGroups}
	// attached is what comes and goes with the nodes.
	attached = []anyKind{ports, loadBalancers, floatingIPs, serverGroups, servers}
	allKinds = slices.Concat(foundation, attached)
)

const (
	duplicate    reconcile.Kind = "duplicate"
	ownershipTag reconcile.Kind = "ownership tag"
	neutronTags  reconcile.Kind = "tags"
)

// AfterTags is what a step waits for that finds servers by their tags.
var AfterTags = task.After{ownershipTag.Any()}

// kind describes one kind of object. Only noun, in and of are required.
type kind[T cloud.Owned] struct {
	noun reconcile.Kind
	in   cloud.Collection
	of   func(*model.Observed) *model.Set[T]
	// name is for a kind whose objects have none.
	name func(T) string

	// absent spares the call for a cluster that can have none.
	absent func(*model.Cluster) bool
	// list, if the collection's will not do, returns objects among which are all the cluster's. known are those of the last observation.
	list func(ctx context.Context, o *observer, known []T) ([]T, error)
	// onNetwork kinds are listed in turn, as each needs the ones before. The others are listed side by side.
	onNetwork bool
	// complete runs once every kind is listed, and returns objects that list has left out.
	complete func(context.Context, *observer) ([]T, error)

	// plan makes and updates the objects.
	plan func(*task.Plan, model.Roster)
	// holds is what an object takes of the quotas.
	holds func(*model.Cluster, T) cloud.Amounts
	// tagged picks the objects that get a Neutron tag.
	tagged func(T) bool

	// inUse tells the object of a role from its duplicate, and idle whether that can be deleted.
	inUse, idle func(*model.Cluster, T) bool
	// remove deletes an object, if one call will not do.
	remove func(context.Context, *task.Env, T) error
	// deleteAfter is what a destroy deletes first. With destroy, the kind plans its own deletion.
	deleteAfter task.After
	destroy     func(*task.Plan)
}

// anyKind is a kind, whatever its type.
type anyKind interface {
	observe(context.Context, *observer) error
	finish(context.Context, *observer) error
	listedInTurn() bool
	count(*model.Cluster, cloud.Amounts) int
	lackingTags(*model.Cluster) []func(context.Context, *cloud.Client) error
	planDuplicates(*task.Plan)
	planChanges(*task.Plan, model.Roster)
	planDestroy(*task.Plan)
}

func always[T any](*model.Cluster, T) bool { return true }

func every[T any](T) bool { return true }

func one[T any](quota cloud.Quota) func(*model.Cluster, T) cloud.Amounts {
	return func(*model.Cluster, T) cloud.Amounts { return cloud.Amounts{quota: 1} }
}

func objectOf(o cloud.Owned) cloud.Object {
	return cloud.Object{ID: o.Identity().ID, Name: o.Identity().Name, OwnerTag: o.Ownership()}
}

// PlanFoundation plans what is there before any node, after lost ownership tags and duplicates.
func PlanFoundation(p *task.Plan) {
	for _, u := range p.Observed.Untagged {
		p.Add(ownershipTag.Update(u.String()).As("restore the ownership tag on {name}"), nil, func(ctx context.Context, e *task.Env) error {
			return e.Cloud.RestoreOwnerTag(ctx, u.In, u.Object)
		})
	}
	for _, k := range allKinds {
		k.planDuplicates(p)
	}
	for _, k := range foundation {
		k.planChanges(p, model.Roster{})
	}
}

// DeleteNodesDuplicates deletes what calls to create ports and servers have made long after they failed.
func DeleteNodesDuplicates(ctx context.Context, e *task.Env) error {
	p := &task.Plan{Cluster: e.Cluster}
	for _, k := range []anyKind{servers, floatingIPs, ports} {
		k.planDuplicates(p)
	}
	return p.Apply(ctx, e.Pace, e, reconcile.KeepGoing)
}

// PlanAttached plans what the nodes' servers need around them.
func PlanAttached(p *task.Plan, nodes model.Roster) {
	for _, k := range attached {
		k.planChanges(p, nodes)
	}
	planTags(p)
}

// AnnounceClosing says in the plan what a later pass will close to the subnets of removed groups, once their nodes are gone.
func AnnounceClosing(p *task.Plan, nodes model.Roster) {
	if len(p.SubnetCIDRs()) == len(p.Spec.SubnetCIDRs()) {
		return
	}
	later := &task.Plan{Cluster: p.With(p.Spec)}
	later.State = new(*p.State)
	later.State.Applied, later.State.Previous = p.Spec, nil
	PlanFoundation(later)
	PlanAttached(later, nodes)
	planned := p.Changes().Covers()
	for _, change := range later.Changes() {
		if !planned(change) {
			p.Announce(change)
		}
	}
}

// PlanDestroy plans to delete everything but the lock group.
func PlanDestroy(p *task.Plan) {
	for _, k := range slices.Backward(attached) {
		k.planDestroy(p)
	}
	planLeftovers(p)
	planVacating(p)
	for _, k := range slices.Backward(foundation) {
		k.planDestroy(p)
	}
}

// Holdings returns how many objects a cluster has, and what a destroy would give back of the quotas.
func Holdings(c *model.Cluster) (objects int, held cloud.Amounts) {
	held = cloud.Amounts{}
	for _, k := range allKinds {
		objects += k.count(c, held)
	}
	delete(held, cloud.GroupMemberQuota) // another cluster has a group of its own
	return objects, held
}

func (k kind[T]) count(c *model.Cluster, held cloud.Amounts) int {
	objects := k.of(c.Observed).All()
	for _, o := range objects {
		if k.holds != nil {
			held.Add(k.holds(c, o), 1)
		}
	}
	return len(objects)
}

func (k kind[T]) planChanges(p *task.Plan, nodes model.Roster) {
	if k.plan != nil {
		k.plan(p, nodes)
	}
}

func (k kind[T]) planDuplicates(p *task.Plan) {
	for _, o := range k.of(p.Observed).Duplicates() {
		what, id := fmt.Sprintf("%s in the role %s", k.noun, o.Ownership().Role), o.Identity().ID
		if k.idle != nil && k.idle(p.Cluster, o) {
			k.planDelete(p, duplicate.Delete(id).To(what).As("delete a second {value}, {name}"), nil, o)
		} else if k.idle != nil {
			p.Warnf("The cluster has a second %s, and %s may be in use. Delete it, or remove its ownership tag.", what, id)
		}
	}
}

func (k kind[T]) planDestroy(p *task.Plan) {
	if k.destroy != nil {
		k.destroy(p)
		return
	}
	for _, o := range k.of(p.Observed).All() {
		name := cmp.Or(o.Identity().Name, o.Identity().ID)
		if k.name != nil {
			name = k.name(o)
		}
		k.planDelete(p, k.noun.Delete(name), k.deleteAfter, o)
	}
}

func (k kind[T]) planDelete(p *task.Plan, change reconcile.Change, after task.After, o T) {
	if k.remove == nil {
		planDelete(p, change, after, k.in, objectOf(o))
	} else if !p.Observed.Disowned(o.Identity().ID) {
		p.Add(change, after, func(ctx context.Context, e *task.Env) error { return k.remove(ctx, e, o) })
	}
}

func planDelete(p *task.Plan, change reconcile.Change, after task.After, in cloud.Collection, o cloud.Object) {
	if !p.Observed.Disowned(o.ID) {
		p.Add(change, after, func(ctx context.Context, e *task.Env) error { return e.Cloud.Delete(ctx, in, o) })
	}
}

// deletesAtOnce leaves the throttle room for other calls.
const deletesAtOnce = 6

// deleteEach goes on past what it cannot delete.
func deleteEach[T any](objects []T, remove func(T) error) error {
	var deleting errgroup.Group
	deleting.SetLimit(deletesAtOnce)
	failures := make([]error, len(objects))
	for i, o := range objects {
		deleting.Go(func() error { failures[i] = remove(o); return nil })
	}
	_ = deleting.Wait() // every failure is wanted, and not only the first
	return errors.Join(failures...)
}
