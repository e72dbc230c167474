package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Record.Keys has only what may be in the state. Private keys from elsewhere are
// laid over a copy of it, so no failure can leave them there.

// Brought are the authorities that the user gives for one operation. Either may be absent.
type Brought struct{ Keys, Next engine.Authorities }

// Forecast says what an apply will do to the keys, which a plan must know.
type Forecast struct {
	// NewAuthority and NewCredentials mean that Authority and the clients' keys cannot be known yet.
	NewAuthority, NewCredentials bool
	// Renewed is set if nothing changes but the clients' certificates.
	Renewed *engine.Keys
}

// Forecast needs only those of the settings that are about keys.
func (r *Record) Forecast(want Desired) Forecast {
	c := newComparison(r, want)
	c.keyChanges()
	return c.Forecast
}

// keys returns the cluster's keys with all the private halves that are at hand.
func (v view) keys() engine.Keys {
	sets := []engine.Authorities{v.want.Brought.Keys, v.want.Brought.Next}
	for _, secret := range v.seen.Secrets {
		sets = append(sets, secret.keys)
	}
	return v.record.Keys.Unlocked(sets...)
}

// canSign also counts a set in Barbican, which a plan has seen and does not read.
func (v view) canSign(set engine.Authorities) bool { return set.CanSign() || v.seen.holds(set) }

func (c *comparison) keyChanges() {
	keys := c.keys()
	c.trust = trustStamp(keys)
	if keys.ID() == "" {
		return // the plan of a new cluster
	}
	before, stage := keys, c.rotation(keys)
	if stage.words != "" {
		keys = stage.move(keys, standIn(c.want.Brought.Next))
		c.trust = trustStamp(keys)
	}
	c.checkBrought(before, keys)
	if !c.canSign(keys.Authorities) {
		c.whyHalted = whyNoKeys + c.seen.SecretsError
	}
	storing := c.storage(keys)
	issuing := c.lacksClients(keys)
	c.NewAuthority = stage.words != "" || storing != ""
	c.NewCredentials = stage.words != "" || issuing || (c.want.Settings.KeyStorage == spec.KeysInBarbican && keys.Admin.Private != "")

	var lines converge.Changes
	if stage.words != "" {
		lines = append(lines, converge.Disruption(stage.words, ""))
	}
	if storing != "" {
		lines = append(lines, converge.Change{What: storing, Disrupts: c.record.Keys.CanSign() && c.want.Settings.KeyStorage != spec.KeysInState})
	}
	if issuing {
		lines = append(lines, converge.Change{What: "issue the administrator's credentials"})
	}
	if renewed, why := c.renewal(keys); why != "" && !c.NewCredentials {
		lines, c.Renewed = append(lines, converge.Change{What: "renew the administrator's certificate", Why: why, Upkeep: true}), &renewed
	}
	if len(lines) > 0 {
		renewed := c.Renewed
		c.plan(lines, keyKeys, nil, func(ctx context.Context, r *run) error { return r.changeKeys(ctx, stage, renewed) })
	}
	if term := pki.TermOf(keys.CA.Public); keys.Stage == "" && term.Due(c.want.Settings.Labels.Duration(spec.RenewalWindow), c.seen.At) {
		c.fault("The cluster's certificate authority %s. Replace it with ca_rotation.", ending(term, c.seen.At))
	}
}

func (c *comparison) checkBrought(before, after engine.Keys) {
	among := func(keys engine.Keys, set engine.Authorities) bool {
		return set.CanSign() && (set.ID() == keys.ID() || set.ID() == keys.Also.ID())
	}
	brought := c.want.Brought
	if brought.Keys.CanSign() && !among(after, brought.Keys) && !among(before, brought.Next) {
		c.refuse("use keys_wo", "They are not this cluster's keys. To change a cluster's keys, give the new ones in next_keys_wo and set ca_rotation.")
	}
	if brought.Next.CanSign() && (!among(after, brought.Next) || after.ID() == after.Also.ID()) {
		c.refuse("use next_keys_wo", "It takes keys that are new to the cluster when a rotation begins, and the same ones until that is complete. Otherwise remove it.")
	}
}

// storage says where the private keys must move, if anywhere.
func (c *comparison) storage(keys engine.Keys) string {
	was, now, inState := c.record.Applied.Settings.KeyStorage, c.want.Settings.KeyStorage, c.record.Keys.CanSign()
	brought := c.record.Keys.Locked().Unlocked(c.want.Brought.Keys, c.want.Brought.Next)
	switch {
	case was == spec.KeysInBarbican && now != was && !inState && (c.seen.holds(keys.Authorities) || !brought.CanSign()):
		c.refuse("take the keys out of Barbican", `Set key_storage = "barbican" again.`)
	case now == spec.KeysInBarbican && (inState || len(c.unstored(c.keys())) > 0):
		return "put the private keys in Barbican"
	case now == spec.KeysInState && !inState && keys.CanSign():
		return "put the private keys in the state"
	case now == spec.KeysWithUser && inState && (!brought.CanSign() || (brought.Stage == spec.StageTrust && !brought.Also.CanSign())):
		c.refuse("drop the keys from the state", "It may have the only copy. Give them in keys_wo, which shows that you have them.")
	case now == spec.KeysWithUser && inState:
		return "take the authorities' private keys out of the state"
	}
	return ""
}

func (v view) lacksClients(keys engine.Keys) bool {
	s := v.want.Settings
	return s.KeyStorage != spec.KeysInBarbican && keys.CanSign() && (keys.Admin.Private == "" || (s.Labels.Bool(spec.EtcdBalancer) && keys.EtcdClient.Private == ""))
}

// renewal goes by the labels of the last apply, which a plan always knows.
func (v view) renewal(keys engine.Keys) (renewed engine.Keys, why string) {
	labels, term := v.record.baseline().Settings.Labels, pki.TermOf(keys.Admin.Public)
	if !keys.CanSign() || !term.Due(labels.Duration(spec.RenewalWindow), v.seen.At) {
		return keys, ""
	}
	var adminErr, etcdErr error
	lifetime := labels.Duration(spec.CertificateLife)
	keys.Admin, adminErr = keys.CA.Renew(keys.Admin, lifetime, v.seen.At)
	if keys.EtcdClient.Public != "" {
		keys.EtcdClient, etcdErr = keys.EtcdCA.Renew(keys.EtcdClient, lifetime, v.seen.At)
	}
	if errors.Join(adminErr, etcdErr) != nil {
		return keys, "" // keys that cannot sign fail the next node's creation, with the reason
	}
	return keys.Locked(), "it " + ending(term, v.seen.At)
}

// withClients issues the credentials that the state is to have and lacks.
func (v view) withClients(keys engine.Keys, now time.Time) (_ engine.Keys, err error) {
	s := v.want.Settings
	if s.KeyStorage == spec.KeysInBarbican {
		return keys.WithoutClients(), nil
	}
	if !v.lacksClients(keys) {
		return keys, nil
	}
	lifetime := s.Labels.Duration(spec.CertificateLife)
	if keys.Admin, err = keys.NewAdmin("admin", lifetime, now); err == nil && s.Labels.Bool(spec.EtcdBalancer) {
		keys.EtcdClient, err = keys.NewEtcdClient(lifetime, now)
	}
	return keys, err
}

// firstKeys makes the keys of a new cluster, for which no rotation is left to do.
func (v view) firstKeys(now time.Time) (keys engine.Keys, err error) {
	s, brought := v.want.Settings, v.want.Brought.Keys
	if keys.Authorities, err = orNew(brought, now); err != nil {
		return keys, err
	}
	if keys, err = keys.WithNewDataKey(); err != nil {
		return keys, err
	}
	keys.Rotation = s.Rotation.Name
	if keys, err = v.withClients(keys, now); brought.CanSign() && s.KeyStorage != spec.KeysInState {
		keys = keys.Locked()
	}
	return keys, err
}

func orNew(brought engine.Authorities, now time.Time) (engine.Authorities, error) {
	if brought.CanSign() {
		return brought, nil
	}
	return engine.NewAuthorities(now)
}

func (r *run) changeKeys(ctx context.Context, stage stage, renewed *engine.Keys) (err error) {
	keys := r.keys()
	if stage.words != "" {
		// The same in every pass, as Barbican may have them although its reply was lost.
		next := &r.record.promised.next
		if *next, err = orNew(cmp.Or(r.want.Brought.Next, *next), r.now()); err != nil {
			return err
		}
		if keys, err = stage.move(keys, *next).Rewrapped(); err != nil {
			return err
		}
	}
	// The very bytes that the plan has shown, if it has.
	if renewed := cmp.Or(r.record.promised.renewed, renewed); renewed != nil {
		keys.Admin, keys.EtcdClient = renewed.Admin, renewed.EtcdClient
	}
	if keys, err = r.withClients(keys, r.now()); err != nil {
		return err
	}
	storage := r.want.Settings.KeyStorage
	if storage == spec.KeysInBarbican {
		if err := r.store(ctx, keys); err != nil {
			return err
		}
	}
	if r.record.Keys = keys; storage != spec.KeysInState {
		r.record.Keys = keys.Locked()
	}
	r.record.promised.renewed = nil
	return nil
}
