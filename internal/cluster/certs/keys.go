package certs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// New makes the keys of a new cluster, for which no rotation is left to do.
func New(want model.Spec, now time.Time) (keys engine.Keys, err error) {
	supplied := want.WriteOnly.Keys
	if keys.CAs, err = orNew(supplied, now); err != nil {
		return keys, err
	}
	if keys, err = keys.WithNewDataKey(); err != nil {
		return keys, err
	}
	keys.Rotation = want.Settings.Rotation.Name
	if keys, err = withClients(want, keys, now); supplied.CanSign() && want.Settings.KeyStorage != spec.KeysInState {
		keys = keys.Locked()
	}
	return keys, err
}

func orNew(supplied engine.CAs, now time.Time) (engine.CAs, error) {
	if supplied.CanSign() {
		return supplied, nil
	}
	return engine.NewCAs(now)
}

func lacksClients(want model.Spec, keys engine.Keys) bool {
	s := want.Settings
	return s.KeyStorage != spec.KeysInBarbican && keys.CanSign() && (keys.Admin.Private == "" || (s.Labels.Bool(spec.EtcdBalancer) && keys.EtcdClient.Private == ""))
}

// withClients issues the credentials that the state is to have and lacks.
func withClients(want model.Spec, keys engine.Keys, now time.Time) (_ engine.Keys, err error) {
	s := want.Settings
	if s.KeyStorage == spec.KeysInBarbican {
		return keys.WithoutClients(), nil
	}
	if !lacksClients(want, keys) {
		return keys, nil
	}
	lifetime := s.Labels.Duration(spec.CertificateLife)
	if keys.Admin, err = keys.NewAdmin("admin", lifetime, now); err == nil && s.Labels.Bool(spec.EtcdBalancer) {
		keys.EtcdClient, err = keys.NewEtcdClient(lifetime, now)
	}
	return keys, err
}

func changeKeys(ctx context.Context, e *task.Env, rotate *stage, renewed *engine.Keys) (err error) {
	keys := e.Keys()
	if rotate != nil {
		// The same in every pass, as Barbican may have them although its reply was lost.
		next := &e.InFlight.NextKeys
		if *next, err = orNew(cmp.Or(e.Spec.WriteOnly.NextKeys, *next), e.Now()); err != nil {
			return err
		}
		if keys, err = rotate.move(keys, *next).Rewrapped(); err != nil {
			return err
		}
	}
	// The very bytes that the plan has shown, if it has.
	if renewed := cmp.Or(e.InFlight.Renewed, renewed); renewed != nil {
		keys.Admin, keys.EtcdClient = renewed.Admin, renewed.EtcdClient
	}
	if keys, err = withClients(e.Spec, keys, e.Now()); err != nil {
		return err
	}
	storage := e.Spec.Settings.KeyStorage
	if storage == spec.KeysInBarbican {
		if err := store(ctx, e, keys); err != nil {
			return err
		}
	}
	if e.State.Keys = keys; storage != spec.KeysInState {
		e.State.Keys = keys.Locked()
	}
	e.InFlight.Renewed = nil
	return nil
}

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
