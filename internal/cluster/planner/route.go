package planner

import (
	"context"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/controlplane"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// An upgrade across several minor versions takes a pass of the loop for each. The servers say how far it has come.

// byWayOf returns the plan with the steps of its first stage, after which it only announces.
func (r Result) byWayOf(stage Result, route []string) Result {
	whole := r.Changes()
	r.Passing, r.Steps = true, nil
	r.Blocked = lo.UniqBy(append(r.Blocked, stage.Blocked...), func(b task.Blocked) reconcile.Key { return b.Change.Key })
	r.Errors = lo.Union(r.Errors, stage.Errors)
	for _, step := range stage.Steps {
		r.Steps = append(r.Steps, within(stage.Spec, step))
	}
	if len(stage.Blocked)+len(stage.Steps)+len(stage.Errors)+len(stage.Warnings) == 0 {
		r.Refuse("go on to Kubernetes "+route[1], "The provider finds no step that leads there. Upgrade by one minor version at a time.")
	}
	if len(stage.Blocked) > 0 || len(stage.Steps) == 0 {
		return r
	}
	masters := r.Staying.Masters()
	for _, pair := range stage.Successions {
		masters = append(masters.Without(pair[:]...), pair[1])
	}
	for i, release := range route[1:] {
		masters = r.announceMasters(masters.Sorted(), route[i], release)
	}
	for _, change := range whole.Beyond(r.Changes().Keys()) {
		if change.Kind != infra.Master {
			r.Announce(change)
		}
	}
	return r
}

// within has a step work towards another Spec than the cluster's.
func within(want model.Spec, step reconcile.Step[*task.Env]) reconcile.Step[*task.Env] {
	if run := step.Run; run != nil {
		step.Run = func(ctx context.Context, e *task.Env) error {
			staged := *e
			staged.Cluster = e.With(want)
			return run(ctx, &staged)
		}
	}
	return step
}

// announceMasters returns them as a later stage will leave them.
func (r Result) announceMasters(masters model.Nodes, from, to string) model.Nodes {
	s, why := r.Spec.Settings, spec.KubeTag+" "+from+" to "+to
	r.Announce(controlplane.Kubernetes.Wait(to).As("then go on to Kubernetes {name}"))
	return lo.Map(masters, func(master spec.Node, _ int) spec.Node {
		if s.Rollout.InPlace {
			r.Announce(machine.UpgradeOf(master).Because(why))
			return master
		}
		r.Announce(infra.Master.Replace(master.Name).Because(why + "; " + s.Replacement(master).Name + " takes its place"))
		return s.Replacement(master)
	})
}
