package certs

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// AuthorityFormat is the newest format of an Authority that this release reads, and the one it writes.
const AuthorityFormat = 1

// Authority lets another resource act for a cluster, whose state it cannot read.
// It has the private keys only if that state has.
type Authority struct {
	Format    int         `json:"format"`
	Owner     cloud.Owner `json:"owner"`
	ProjectID string      `json:"project_id"`
	Region    string      `json:"region"`
	APIURL    string      `json:"api_url"`
	Keys      engine.Keys `json:"keys"`
	// Engine, if absent, is Kubernetes.
	Engine   string `json:"engine,omitempty"`
	Barbican bool   `json:"barbican,omitempty"`
}

// AuthorityOf returns a cluster's.
func AuthorityOf(c *model.Cluster) Authority {
	return Authority{
		Format: AuthorityFormat, Owner: c.State.Owner, ProjectID: c.State.ProjectID, Region: c.State.Region, APIURL: c.APIURL(),
		Engine: c.Spec.Settings.Engine, Keys: c.State.Keys.WithoutClients(), Barbican: c.Spec.Settings.KeyStorage == spec.KeysInBarbican,
	}
}

// Unlock returns keys that can sign. It signs in to the cloud only if they are in Barbican.
func (a Authority) Unlock(ctx context.Context, supplied engine.CAs, signIn func(context.Context, string) (*cloud.Client, error)) (engine.Keys, error) {
	keys := a.Keys.Unlocked(supplied)
	if supplied.CanSign() && supplied.ID() != keys.ID() {
		return keys, fmt.Errorf("the keys given are not those that cluster %s signs with; give those", a.Owner.Name)
	}
	if !keys.CanSign() && a.Barbican {
		client, err := signIn(ctx, a.Region)
		if err != nil {
			return keys, err
		}
		if err := client.CheckScope(a.ProjectID, a.Region); err != nil {
			return keys, err
		}
		secrets, err := readSecrets(ctx, client, a.Owner)
		if err != nil {
			return keys, err
		}
		for _, secret := range secrets {
			keys = keys.Unlocked(secret.Keys)
		}
	}
	if !keys.CanSign() {
		return keys, errors.New("the keys of cluster " + a.Owner.Name + " are neither in its state nor in Barbican, as after an import; give them in this block's keys_wo")
	}
	return keys, nil
}
