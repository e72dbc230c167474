package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
)

// Again makes sure, before the first write, that the IDs which an apply is about
// to use still exist. Where one is gone, its name is resolved anew, for new nodes
// only. A cluster that was never provisioned holds on to no ID.
func Again(ctx context.Context, m task.Options, state *model.State, want model.Spec, newNodes model.Nodes) (model.Spec, error) {
	want.Images, want.Flavors, want.SecurityGroups = maps.Clone(want.Images), maps.Clone(want.Flavors), maps.Clone(want.SecurityGroups)
	want.Former = maps.Collect(maps.All(want.Former))
	var failures []error
	checked := map[[2]string]bool{}
	check := func(kind, reference string, pins map[string]string, find func(context.Context, string) (cloud.Named, error)) {
		if checked[[2]string{kind, reference}] {
			return
		}
		checked[[2]string{kind, reference}] = true
		if state.Provisioned {
			if _, err := find(ctx, pins[reference]); !cloud.Unresolved(err) {
				failures = append(failures, err)
				return
			}
		}
		found, err := find(ctx, reference)
		if err != nil {
			failures = append(failures, fmt.Errorf("the cluster needs its %s (it was %s) again: %w", kind, pins[reference], err))
			return
		}
		if state.Provisioned {
			want.Former[found.ID] = append([]string{pins[reference]}, want.Former[pins[reference]]...)
			m.Warn("The cluster's "+kind+" was replaced", fmt.Sprintf("The %s %s is gone. From now on %q stands for %s.", kind, pins[reference], reference, found.ID))
		}
		pins[reference] = found.ID
	}
	flavor := func(ctx context.Context, reference string) (cloud.Named, error) {
		flavors, err := m.Cloud.Flavors(ctx)
		if err != nil {
			return cloud.Named{}, err
		}
		found, err := cloud.Pick("flavor", reference, flavors)
		return found.Named, err
	}

	for _, node := range newNodes {
		check("image", node.Image, want.Images, m.Cloud.FindImage)
		check("flavor", node.Flavor, want.Flavors, flavor)
	}
	for _, name := range want.Settings.SecurityGroups {
		check("security group", name, want.SecurityGroups, m.Cloud.FindSecurityGroup)
	}
	return want, errors.Join(failures...)
}
