package infra

import (
	"context"

	"golang.org/x/sync/errgroup"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
)

// planTags gives Neutron's objects the short tag, which takes a call of its own. It is only for people and their filters.
func planTags(p *task.Plan) {
	if p.State.NoTags {
		return
	}
	after := task.After{network.Any(), subnet.Any(), router.Any(), subnetPool.Any(), securityGroup.Any(), apiAddress.Key}
	lacking := len(lackingTags(p.Cluster))
	change := neutronTags.Update(phrase.Count(lacking, "Neutron object")).As("tag {name}")
	if p.Has(after...) {
		p.Add(change.Hidden(), after, tagAll)
	} else if lacking > 0 {
		p.Add(change, after, tagAll)
	}
}

// tagAll does without tags where Neutron refuses them.
func tagAll(ctx context.Context, e *task.Env) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(2) // nothing waits for tags, so they leave Neutron to what does
	for _, tag := range lackingTags(e.Cluster) {
		calls.Go(func() error { return tag(ctx, e.Cloud) })
	}
	err := calls.Wait()
	if !cloud.Refused(err) {
		return err
	}
	e.Update(func() { e.State.NoTags = true })
	e.Warn("The cluster's Neutron objects get no tags", "Nothing depends on them, so the provider will not try again after "+err.Error())
	return nil
}

// lackingTags returns a call for each object that is to have a tag and has none.
func lackingTags(c *model.Cluster) (calls []func(context.Context, *cloud.Client) error) {
	for _, k := range allKinds {
		calls = append(calls, k.lackingTags(c)...)
	}
	return calls
}

func (k kind[T]) lackingTags(c *model.Cluster) (calls []func(context.Context, *cloud.Client) error) {
	for _, role := range k.of(c.Observed).Roles() {
		o := k.of(c.Observed).Get(role) // not a duplicate, which may be deleted meanwhile
		if neutron, ok := any(o).(interface{ Tagged() bool }); ok && k.tagged != nil && k.tagged(o) && !neutron.Tagged() {
			calls = append(calls, func(ctx context.Context, client *cloud.Client) error { return client.Tag(ctx, k.in, objectOf(o)) })
		}
	}
	return calls
}
