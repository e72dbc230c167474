package certs

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A rotation of the key for Secrets takes two applies, and each replaces the masters:
// all of them must be able to read with a key before the first one writes with it.

const secrets reconcile.Kind = "secrets"

// withDataKey returns the keys as that stage leaves them. Rewrapped then makes a key that is new.
func withDataKey(keys engine.Keys, want spec.Rotation) engine.Keys {
	if want.Name != "" && !slices.Contains(keys.DataKeyNames, want.Name) {
		keys.DataKeyNames = append(slices.Clone(keys.DataKeyNames), want.Name)
	}
	if want.Stage == spec.StageUse {
		keys.DataKeyInUse = want.Name
	}
	return keys
}

// dataKeyChange reports whether a stage is asked for, and the cluster is ready for it.
func dataKeyChange(p *task.Plan, keys engine.Keys) (change reconcile.Change, ok bool) {
	want := p.Spec.Settings.SecretsRotation
	from, to := keys.Keyring(), withDataKey(keys, want).Keyring()
	if from == to {
		return change, false
	}
	change = task.Keys.Update("secrets").To(want.Stage).As("add a key for Secrets")
	if want.Stage == spec.StageUse {
		change = change.As("encrypt Secrets with the new key")
	}
	behind := p.Present().Masters().Except(p.Failed).Where(func(master spec.Node) bool { return p.Keyring(master).All != to.All })
	switch {
	case !canSign(p.Cluster, keys.CAs):
		return change, p.Can(change, "It has no keys for the cluster's CAs. Give them in keys_wo.")
	case keys.Stage != "":
		return change, p.Can(change, "Finish ca_rotation first.")
	case p.State.Provisioned && want.Stage == spec.StageUse && len(behind) > 0:
		return change, p.Can(change, behind[0].Name+` lacks that key. Apply stage = "add" until it succeeds.`)
	}
	return change, true
}

// lostDataKey says why no master may be made with these keys, or nothing.
func lostDataKey(p *task.Plan, keys engine.Keys) string {
	for _, master := range p.Present().Masters() {
		if !keys.Cover(p.Keyring(master)) {
			return master.Name + " encrypts Secrets with a key that this state lacks, so a new master could not read them. Use the latest state, or import the cluster again."
		}
	}
	return ""
}

// PlanRewrite comes last, as a webhook on Secrets may need the workers' repair.
func PlanRewrite(p *task.Plan, keys Outcome) {
	if p.Restoring || keys.DataKeyInUse == p.State.Rewritten {
		return
	}
	change := secrets.Update(keys.DataKeyInUse).As("rewrite every Secret with the key {name}")
	if len(p.Blocked) > 0 || !p.Can(change, keys.Halted, p.NeedsAPI(task.WhyNoAPI)) {
		return
	}
	p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error {
		for _, master := range e.Present().Masters().Where(e.HasServer) {
			if e.Keyring(master).Used != keys.Keyring.Used {
				return fmt.Errorf("%s still encrypts with the old key: %w", master.Name, reconcile.ErrLookAgain)
			}
		}
		err := e.Ask(ctx, task.APITimeout, "the Secrets to be rewritten", func(api engine.API) error { return api.(engine.Installer).RewriteSecrets(ctx) })
		if err == nil {
			e.State.Rewritten = keys.DataKeyInUse
		}
		return err
	})
}
