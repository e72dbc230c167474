package cluster

import (
	"context"
	"encoding/json"
	"errors"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// escrow copies keys that are to be in the state to Barbican, where there is one, until the state has them.
func (m Manager) escrow(ctx context.Context, record *Record) {
	if want := record.Applied; want.Settings.KeyStorage != spec.KeysInState || want.Brought.Keys.CanSign() || !m.Cloud.HasSecrets() {
		return
	}
	payload, _ := json.Marshal(record.Keys.Authorities) // plain data cannot fail
	_, err := m.Cloud.CreateSecret(ctx, record.Owner.Mark(roleKeys), payload)
	if record.Escrowed = err == nil; cloud.Unclear(err) {
		secrets, _ := m.Cloud.ListSecretIDs(ctx, record.Owner.Mark(roleKeys)) // a destroy looks again in any case
		record.Escrowed = len(secrets) > 0
	}
	if !record.Escrowed {
		m.Log(ctx, "Barbican has not taken the keys, so this create cannot be resumed if it is killed", map[string]any{"error": err.Error()})
	}
}

// endEscrow only warns of a copy that stays, as the cluster is sound.
func (m Manager) endEscrow(ctx context.Context, record *Record) error {
	storage := record.Applied.Settings.KeyStorage
	if record.Escrowed = record.Escrowed && storage != spec.KeysInBarbican; !record.Escrowed {
		return nil
	}
	if storage == spec.KeysInState && !record.Keys.CanSign() {
		return errors.New("the cluster's keys could not be read from Barbican, so they stay there; apply again as the user who began the cluster")
	}
	err := m.Retry(ctx, func(ctx context.Context) error {
		secrets, err := m.Cloud.ListSecretIDs(ctx, record.Owner.Mark(roleKeys))
		for _, secret := range secrets {
			err = errors.Join(err, m.Cloud.DeleteSecret(ctx, secret))
		}
		return err
	})
	if record.Escrowed, record.Seen.Secrets = err != nil, nil; err != nil {
		record.promised.keepsEscrow = true
		m.Warn("A copy of the cluster's keys is left in Barbican", "The next apply tries again. "+err.Error())
	}
	return nil
}

func (c *comparison) leftoverEscrow() {
	if c.record.Created() && c.record.Escrowed && !c.record.promised.keepsEscrow {
		c.then(converge.Changes{{What: "take the copy of the keys out of Barbican", Upkeep: true}},
			func(ctx context.Context, r *run) error { return r.endEscrow(ctx, r.record) })
	}
}
