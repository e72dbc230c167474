package certs

import (
	"cmp"
	"context"
	"time"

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
	if keys, err = withDataKey(keys, want.Settings.SecretsRotation).Rewrapped(); err != nil {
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
	return s.KeyStorage != spec.KeysInBarbican && keys.CanSign() && (keys.Admin.Private == "" || strays(keys, s.AdminGroup()) || (s.Labels.Bool(spec.EtcdBalancer) && keys.EtcdClient.Private == ""))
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
	if keys.Admin, err = newAdmin(s, keys, now); err == nil && s.Labels.Bool(spec.EtcdBalancer) {
		keys.EtcdClient, err = keys.NewEtcdClient(s.Labels.Duration(spec.CertificateLife), now)
	}
	return keys, err
}

func changeKeys(ctx context.Context, e *task.Env, rotate *stage, dataKey bool, renewed *engine.Keys) (err error) {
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
	if dataKey {
		if keys, err = withDataKey(keys, e.Spec.Settings.SecretsRotation).Rewrapped(); err != nil {
			return err
		}
	}
	// The very bytes that the plan has shown, if it has.
	if renewed := cmp.Or(e.InFlight.Renewed, renewed); renewed != nil {
		keys.Admin, keys.EtcdClient = renewed.Admin, renewed.EtcdClient
	}
	noteLastingAdmin(e.State)
	if keys, err = withClients(e.Spec, keys, e.Now()); err != nil {
		return err
	}
	storage := e.Spec.Settings.KeyStorage
	if storage == spec.KeysInBarbican {
		if err := store(ctx, e, keys); err != nil {
			return err
		}
	}
	if e.State.SetKeys(keys); storage != spec.KeysInState {
		e.State.Keys = keys.Locked()
	}
	e.State.DroppedCAs = e.State.DroppedCAs || (rotate != nil && keys.Stage == "")
	e.InFlight.Renewed = nil
	return nil
}
