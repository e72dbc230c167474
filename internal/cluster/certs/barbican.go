package certs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Secret is the kind of a change to what Barbican has.
const Secret reconcile.Kind = "secret"

var retirement = Secret.Delete("retired").For(reconcile.Cleanup).As("take the keys of retired CAs out of Barbican")

func readSecrets(ctx context.Context, client *cloud.Client, owner cloud.Owner) (secrets []model.Secret, err error) {
	found, err := client.ListSecrets(ctx, owner.TagFor(model.RoleKeys))
	for _, s := range found {
		secret := model.Secret{ID: s.ID}
		if json.Unmarshal(s.Payload, &secret.Keys) == nil && secret.Keys.CanSign() {
			secret.Set = secret.Keys.ID()
		}
		secrets = append(secrets, secret)
	}
	return secrets, err
}

// Observe records a failure instead of returning it: all that needs no keys can go on.
func Observe(ctx context.Context, e *task.Env, into *model.Observed) {
	expected := e.Spec.Settings.KeyStorage == spec.KeysInBarbican || (e.State.Escrowed && !e.State.Keys.CanSign())
	if !expected && (!e.InFlight.Destroying || !e.Cloud.HasSecrets()) {
		return
	}
	var err error
	if into.Secrets, err = readSecrets(ctx, e.Cloud, e.State.Owner); err != nil && expected {
		into.SecretsFailure, into.SecretsError = err, " They cannot be read from Barbican: "+err.Error()
	}
}

// unstored lists the sets that are at hand and that Barbican lacks.
func unstored(observed *model.Observed, keys engine.Keys) []engine.CAs {
	return slices.DeleteFunc([]engine.CAs{keys.CAs, keys.Also}, func(set engine.CAs) bool {
		return !set.CanSign() || observed.InBarbican(set)
	})
}

func createSecret(ctx context.Context, e *task.Env, set engine.CAs) error {
	payload, _ := json.Marshal(set) // plain data cannot fail
	_, err := e.Cloud.CreateSecret(ctx, e.TagFor(model.RoleKeys), payload)
	return err
}

// store returns only when the keys have been read back, as the state is about to drop them.
func store(ctx context.Context, e *task.Env, keys engine.Keys) (err error) {
	for wrote := false; ; wrote = true {
		if e.Observed.Secrets, err = readSecrets(ctx, e.Cloud, e.State.Owner); err != nil {
			return err
		}
		missing := unstored(e.Observed, keys)
		if len(missing) == 0 {
			return nil
		} else if wrote {
			return errors.New("the keys were given to Barbican, and it does not return them; keep them elsewhere with key_storage")
		}
		for _, set := range missing {
			if err := createSecret(ctx, e, set); err != nil {
				return err
			}
		}
	}
}

// PlanCleanup takes out of Barbican what is no longer needed there.
func PlanCleanup(p *task.Plan) {
	planRetirement(p)
	if p.State.Created() && p.State.Escrowed && !p.InFlight.KeepsEscrow {
		change := Secret.Delete("escrow").With(reconcile.Harmless).For(reconcile.Cleanup).As("take the copy of the keys out of Barbican")
		p.Then(reconcile.Changes{change}, func(ctx context.Context, e *task.Env) error {
			if err := EndEscrow(ctx, e); err != nil || !e.InFlight.KeepsEscrow {
				return err
			}
			return reconcile.ErrSkipped
		})
	}
}

// planRetirement deletes the sets that a rotation is done with, or made and
// never saved. The servers must bear that out, as the state may be an old one.
func planRetirement(p *task.Plan) {
	servers := p.Observed.Servers.All()
	// A set that is unused now may be the one that a change of the keys stores.
	if p.Has(task.Keys.Any()) || p.State.Creating || len(servers) == 0 || p.InFlight.KeepsRetiredKeys {
		return
	}
	used := []string{"", p.State.Keys.ID(), p.State.Keys.Also.ID()}
	for _, server := range servers {
		trusts := strings.Join(model.Trusts(server), "/")
		if trusts == "" {
			return
		}
		used = append(used, strings.Split(trusts, "/")...)
	}
	for _, secret := range p.Observed.Secrets {
		if !slices.Contains(used, secret.Set) {
			p.Add(retirement.WithIf(p.InFlight.Predates(secret.ID), reconcile.Destructive), nil, func(ctx context.Context, e *task.Env) error {
				// A refusal must not keep a colleague from every other change.
				err := e.Cloud.DeleteSecret(ctx, cloud.Secret{ID: secret.ID})
				if !cloud.Refused(err) {
					return err
				}
				e.Warn("Retired keys are left in Barbican", err.Error())
				e.Update(func() { e.InFlight.KeepsRetiredKeys = true })
				return reconcile.ErrSkipped
			})
		}
	}
}

// AnnounceRetirement says in the plan what the last pass will do, once no server trusts a set any more.
func AnnounceRetirement(p *task.Plan, trust string) {
	unused := func(s model.Secret) bool {
		return p.InFlight.Predates(s.ID) && !slices.Contains(append(strings.Split(trust, "/"), ""), s.Set)
	}
	if p.State.Created() && !p.Has(retirement.Key) && (p.Has(task.Keys.Any()) || p.Sequential()) && !p.InFlight.KeepsRetiredKeys && slices.ContainsFunc(p.Observed.Secrets, unused) {
		p.Announce(retirement)
	}
}

// PlanDestroy deletes the keys from Barbican. The destroy is not over while that cannot be asked.
func PlanDestroy(p *task.Plan) {
	for _, secret := range p.Observed.Secrets {
		p.Add(Secret.Delete(secret.ID), infra.AfterServers, func(ctx context.Context, e *task.Env) error {
			return e.Cloud.DeleteSecret(ctx, cloud.Secret{ID: secret.ID})
		})
	}
	if err := p.Observed.SecretsFailure; cloud.Ambiguous(err) {
		p.Add(Secret.Wait("").Hidden(), nil, func(context.Context, *task.Env) error { return err })
	}
}

// Escrow copies keys that are to be in the state to Barbican, where there is one, until the state has them.
func Escrow(ctx context.Context, e *task.Env) {
	if e.Spec.Settings.KeyStorage != spec.KeysInState || e.Spec.WriteOnly.Keys.CanSign() || !e.Cloud.HasSecrets() {
		return
	}
	err := createSecret(ctx, e, e.State.Keys.CAs)
	if e.State.Escrowed = err == nil; cloud.Ambiguous(err) {
		secrets, _ := e.Cloud.ListSecretIDs(ctx, e.TagFor(model.RoleKeys)) // a destroy looks again in any case
		e.State.Escrowed = len(secrets) > 0
	}
	if !e.State.Escrowed {
		e.Log(ctx, "Barbican has not taken the keys, so this create cannot be resumed if it is killed", map[string]any{"error": err.Error()})
	}
}

// EndEscrow only warns of a copy that stays, as the cluster is sound.
func EndEscrow(ctx context.Context, e *task.Env) error {
	storage := e.Spec.Settings.KeyStorage
	if e.State.Escrowed = e.State.Escrowed && storage != spec.KeysInBarbican; !e.State.Escrowed {
		return nil
	}
	if storage == spec.KeysInState && !e.State.Keys.CanSign() {
		return errors.New("the cluster's keys could not be read from Barbican, so they stay there; apply again as the user who began the cluster")
	}
	err := e.Retry(ctx, func(ctx context.Context) error {
		secrets, err := e.Cloud.ListSecretIDs(ctx, e.TagFor(model.RoleKeys))
		for _, secret := range secrets {
			err = errors.Join(err, e.Cloud.DeleteSecret(ctx, secret))
		}
		return err
	})
	if e.State.Escrowed, e.Observed.Secrets = err != nil, nil; err != nil {
		e.InFlight.KeepsEscrow = true
		e.Warn("A copy of the cluster's keys is left in Barbican", "The next apply tries again. "+err.Error())
	}
	return nil
}
