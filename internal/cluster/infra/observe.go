package infra

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
)

// observer is one look at the cloud. Its Cluster has what is found, and before the last observation.
type observer struct {
	task.Options
	*model.Cluster
	before *model.Observed
	// listedPorts has others' too.
	listedPorts []cloud.Port
}

// Observe fills in the cluster's objects. The number of calls does not grow with
// the cluster, and any failed call is an error: a cluster must never look smaller than it is.
func Observe(ctx context.Context, e *task.Env, into *model.Observed) error {
	o := &observer{Options: e.Options, Cluster: e.With(e.Spec), before: e.Observed}
	o.Observed = into
	var calls errgroup.Group
	calls.Go(func() error { return o.listInTurn(ctx) })
	for _, k := range allKinds {
		if !k.listedInTurn() {
			calls.Go(func() error { return k.observe(ctx, o) })
		}
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	for _, k := range allKinds {
		if err := k.finish(ctx, o); err != nil {
			return err
		}
	}
	// The ports may have been listed just before a server came up, and a server that has lost its port is replaced.
	if slices.ContainsFunc(into.Servers.All(), into.LostPort) {
		// Or the servers long before one was deleted, if that list is shared.
		ctx := cloud.Afresh(ctx)
		if err := errors.Join(servers.observe(ctx, o), ports.observe(ctx, o)); err != nil {
			return err
		}
		ports.prefer(o)
		if err := servers.finish(ctx, o); err != nil {
			return err
		}
	}
	slices.SortFunc(into.Untagged, func(a, b model.Untagged) int { return cmp.Compare(a.ID, b.ID) })
	return observeAttachments(ctx, o)
}

func (o *observer) listInTurn(ctx context.Context) error {
	for _, k := range allKinds {
		if k.listedInTurn() {
			if err := k.observe(ctx, o); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *observer) foundUntagged(u model.Untagged) {
	o.Update(func() {
		o.Observed.Untagged = append(slices.DeleteFunc(o.Observed.Untagged, func(old model.Untagged) bool { return old.ID == u.ID }), u)
	})
}

func (k kind[T]) listedInTurn() bool { return k.onNetwork }

func (k kind[T]) observe(ctx context.Context, o *observer) (err error) {
	var listed []T
	switch known := k.of(o.before).All(); {
	case k.list != nil:
		listed, err = k.list(ctx, o, known)
	case k.absent == nil || !k.absent(o.Cluster):
		listed, err = cloud.Confirmed(ctx, o.Cloud, k.in, known)
	}
	k.keep(o, listed)
	return err
}

func (k kind[T]) finish(ctx context.Context, o *observer) error {
	if k.complete != nil {
		more, err := k.complete(ctx, o)
		if err != nil {
			return err
		}
		k.keep(o, append(k.of(o.Observed).All(), more...))
	}
	k.prefer(o)
	return nil
}

func (k kind[T]) prefer(o *observer) {
	k.of(o.Observed).Prefer(k.of(o.before), func(object T) bool { return k.inUse != nil && k.inUse(o.Cluster, object) })
}

// keep takes the objects that have the cluster's ownership tag, and those that had it before and now
// have none. That is checked here, on each object, because a cloud may ignore a filter.
func (k kind[T]) keep(o *observer, listed []T) {
	before := lo.SliceToMap(k.of(o.before).All(), func(object T) (string, cloud.OwnerTag) { return object.Identity().ID, object.Ownership() })
	var own []T
	for _, object := range listed {
		now, was := object.Ownership(), before[object.Identity().ID]
		lost := was.ID != "" && (now.ID == "" || (now.Owner == was.Owner && now.Holder == "" && was.Holder != ""))
		if editable, ok := any(&object).(interface{ SetOwnerTag(cloud.OwnerTag) }); ok && lost {
			editable.SetOwnerTag(was)
			o.foundUntagged(model.Untagged{In: k.in, Object: objectOf(object)})
		}
		if object.Ownership().Owner == o.State.Owner {
			own = append(own, object)
		}
	}
	k.of(o.Observed).Fill(own)
}
