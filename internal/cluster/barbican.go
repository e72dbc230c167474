package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Secret is a set of authorities in Barbican. Its payload is that set as JSON, which is a stored format.
type Secret struct {
	ID string `json:"id"`
	// Set is the ID of the authorities, or empty if the payload is something else.
	Set  string `json:"set,omitempty"`
	keys engine.Authorities
}

func readSecrets(ctx context.Context, client *cloud.Client, owner cloud.Owner) ([]Secret, error) {
	found, err := client.ListSecrets(ctx, owner.Mark(roleKeys))
	var secrets []Secret
	for _, s := range found {
		secret := Secret{ID: s.ID}
		if json.Unmarshal(s.Payload, &secret.keys) == nil && secret.keys.CanSign() {
			secret.Set = secret.keys.ID()
		}
		secrets = append(secrets, secret)
	}
	return secrets, err
}

// secrets notes a failure instead of returning it: all that needs no keys can go on.
func (o observation) secrets(ctx context.Context) {
	expected := o.applied.Settings.KeyStorage == spec.KeysInBarbican || o.keysInEscrow
	if !expected && (!o.destroying || !o.Cloud.HasSecrets()) {
		return
	}
	var err error
	if o.seen.Secrets, err = readSecrets(ctx, o.Cloud, o.owner); err != nil && expected {
		o.seen.secretsFault = err
		o.seen.SecretsError = " They cannot be read from Barbican: " + err.Error()
	}
}

func (i *Inventory) holds(set engine.Authorities) bool {
	return set.ID() != "" && slices.ContainsFunc(i.Secrets, func(s Secret) bool { return s.Set == set.ID() })
}

// unstored lists the sets that are at hand and that Barbican lacks.
func (v view) unstored(keys engine.Keys) []engine.Authorities {
	return slices.DeleteFunc([]engine.Authorities{keys.Authorities, keys.Also}, func(set engine.Authorities) bool {
		return !set.CanSign() || v.seen.holds(set)
	})
}

// store returns only when the keys have been read back, as the state is about to drop them.
func (r *run) store(ctx context.Context, keys engine.Keys) (err error) {
	for wrote := false; ; wrote = true {
		if r.seen.Secrets, err = readSecrets(ctx, r.Cloud, r.record.Owner); err != nil {
			return err
		}
		missing := r.unstored(keys)
		if len(missing) == 0 {
			return nil
		} else if wrote {
			return errors.New("the keys were given to Barbican, and it does not return them; keep them elsewhere with key_storage")
		}
		for _, set := range missing {
			payload, _ := json.Marshal(set) // plain data cannot fail
			if _, err := r.Cloud.CreateSecret(ctx, r.mark(roleKeys), payload); err != nil {
				return err
			}
		}
	}
}

var retiringKeys = converge.Change{What: "take the keys of retired authorities out of Barbican", Disrupts: true, Upkeep: true}

// announceRetirement says in the plan what the last pass will do, once no server trusts a set any more.
func (c *comparison) announceRetirement() {
	unused := func(s Secret) bool {
		return c.record.predates(s.ID) && !slices.Contains(append(strings.Split(c.trust, "/"), ""), s.Set)
	}
	if c.record.Created() && !c.planned(keySecrets) && c.planned(keyKeys, keyStep) && !c.record.promised.keepsRetiredKeys && slices.ContainsFunc(c.seen.Secrets, unused) {
		c.announce(retiringKeys)
	}
}

// retiredKeys takes out of Barbican the sets that a rotation is done with, or made and
// never saved. The servers must bear that out, as the state may be an old one.
func (c *comparison) retiredKeys() {
	if c.planned(keyKeys) || c.record.Creating {
		return // a set that is unused now may be the one that this change stores
	}
	used := []string{"", c.record.Keys.ID(), c.record.Keys.Also.ID()}
	servers := c.seen.Servers.All()
	for _, server := range servers {
		stamp := server.Metadata[trustKey]
		if stamp == "" {
			return
		}
		used = append(used, strings.Split(stamp, "/")...)
	}
	for _, secret := range c.seen.Secrets {
		if len(servers) > 0 && !slices.Contains(used, secret.Set) && !c.record.promised.keepsRetiredKeys {
			line := retiringKeys
			line.Disrupts = c.record.predates(secret.ID)
			c.plan(converge.Changes{line}, keySecrets, nil, func(ctx context.Context, r *run) error { return r.unstore(ctx, secret) })
		}
	}
}

// unstore only warns of a refusal, which must not keep a colleague from every other change.
func (r *run) unstore(ctx context.Context, secret Secret) error {
	err := r.Cloud.DeleteSecret(ctx, cloud.Secret{ID: secret.ID})
	if !cloud.Refused(err) {
		return err
	}
	r.Warn("Retired keys are left in Barbican", err.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.promised.keepsRetiredKeys = true
	return nil
}
