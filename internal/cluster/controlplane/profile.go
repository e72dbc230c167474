package controlplane

import (
	"context"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const podSecurity reconcile.Kind = "pod security"

// guardTightening goes before the first new master. A pod that it refuses would not come back from its drain.
func (p *planner) guardTightening() {
	now, was := p.Spec.Settings, p.State.Baseline().Settings
	if now.Production() && !was.Production() {
		p.Warnf("The new masters verify kubelets, so kubectl logs, exec and port-forward fail on a node until it is replaced.")
	}
	if !now.TightensPodSecurity(was) {
		return
	}
	standard := now.PodSecurityStandard()
	p.Then(reconcile.Changes{podSecurity.Wait(standard).As("check that the running pods meet the Pod Security Standard {name}")}, func(ctx context.Context, e *task.Env) error {
		var violations []string
		err := e.Ask(ctx, task.APITimeout, "the API to judge the running pods", func(api engine.API) (err error) {
			violations, err = api.(engine.Installer).Violations(ctx, standard)
			return err
		})
		if err != nil || len(violations) == 0 {
			return err
		}
		return fmt.Errorf("no node is replaced, because Pod Security would refuse these pods when they are next made:%s\n\n"+
			"Correct them, label their namespaces pod-security.kubernetes.io/enforce=privileged, or set the label %s to a laxer standard", phrase.Bullets(violations), spec.PodSecurity)
	})
}

// checkRestoredPods has the user choose, as no API is left that could judge the pods.
func checkRestoredPods(p *task.Plan) {
	if now := p.Spec.Settings; now.TightensPodSecurity(p.State.Baseline().Settings) && now.Labels[spec.PodSecurity] == "" {
		p.Refuse("check the snapshot's pods against the profile's Pod Security", "Privileged pods outside kube-system would not come back from their drains. "+
			"Set the label "+spec.PodSecurity+" to privileged, or to baseline if you know that there are none.")
	}
}
