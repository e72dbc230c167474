// Package certs makes, stores, renews and rotates a cluster's keys.
package certs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Forecast says what an apply will do to the keys, which a plan must know.
type Forecast struct {
	// NewAuthority and NewCredentials mean that Authority and the clients' keys cannot be known yet.
	NewAuthority, NewCredentials bool
	// Renewed is set if nothing changes but the clients' certificates.
	Renewed *engine.Keys
}

// Outcome is what the other planners need of the keys.
type Outcome struct {
	Forecast
	// Trust is the value of model.TrustKey that nodes are to have.
	Trust string
	// Keyring is what masters are to have, and DataKeyInUse the name of the key that they are to write with.
	Keyring      engine.Keyring
	DataKeyInUse string
	// DropsCAs means that a set of CAs is trusted no longer, which aggregated API servers have yet to learn.
	DropsCAs bool
	// Halted says why no node may change, if none may.
	Halted string
}

// Plan comes before all other planners. It needs only those of the settings that are about keys.
func Plan(p *task.Plan) (out Outcome) {
	before := p.Keys()
	if before.ID() == "" {
		return Outcome{Trust: model.Trust(before)} // the plan of a new cluster
	}
	var changes reconcile.Changes
	keys, rotate := before, rotation(p, before)
	if rotate != nil {
		keys, changes = rotate.move(keys, standIn(p.Spec.WriteOnly.NextKeys)), append(changes, rotate.Change)
	}
	out.DropsCAs = keys.Stage == "" && (rotate != nil || p.State.DroppedCAs)
	checkSupplied(p, before, keys)
	checkAdminRotation(p, keys)
	change, dataKey := dataKeyChange(p, keys)
	if dataKey {
		keys, changes = withDataKey(keys, p.Spec.Settings.SecretsRotation), append(changes, change)
	}
	out.Keyring, out.DataKeyInUse, out.Halted = keys.Keyring(), keys.DataKeyInUse, lostDataKey(p, keys)
	if out.Trust = model.Trust(keys); !canSign(p.Cluster, keys.CAs) {
		out.Halted = "It has no keys for the cluster's CAs. Give them in keys_wo." + p.Observed.SecretsError
	}
	storage, issuing := p.Spec.Settings.KeyStorage, lacksClients(p.Spec, keys)
	if wording := whereTo(p, keys); wording != "" {
		changes = append(changes, task.Keys.Update("storage").To(storage).WithIf(p.State.Keys.CanSign() && storage != spec.KeysInState, reconcile.Destructive).As(wording))
	}
	out.NewAuthority = len(changes) > 0
	out.NewCredentials = rotate != nil || issuing || (storage == spec.KeysInBarbican && keys.Admin.Private != "")
	if issuing && strays(keys, p.Spec.Settings.BoundGroup()) {
		changes = append(changes, task.Keys.Update("administrator").To("revoked").With(reconcile.Access).As("revoke every earlier kubeconfig of the administrator, and issue another"))
	} else if issuing {
		changes = append(changes, task.Keys.Create("administrator").As("issue the administrator's credentials"))
	}
	if renewed, why := renewal(p.Cluster, keys); why != "" && !out.NewCredentials {
		out.Renewed = &renewed
		changes = append(changes, task.Keys.Update("administrator").For(reconcile.Expiry).Because(why).As(
			lo.Ternary(ownGroup(keys) == "", "renew the administrator's certificate", "renew the certificate in etcd_client")))
	}
	if len(changes) > 0 {
		p.AddAll(changes, nil, func(ctx context.Context, e *task.Env) error { return changeKeys(ctx, e, rotate, dataKey, out.Renewed) })
	}
	if term := pki.TermOf(keys.CA.Public); keys.Stage == "" && term.Due(p.Spec.Settings.Labels.Duration(spec.RenewalWindow), p.Observed.At) {
		p.Warnf("The cluster's certificate authority %s. Replace it with ca_rotation.", phrase.Expiry(term.End, p.Observed.At))
	}
	return out
}

// canSign also counts a set in Barbican, which a plan has seen and does not read.
func canSign(c *model.Cluster, set engine.CAs) bool {
	return set.CanSign() || c.Observed.InBarbican(set)
}

func checkSupplied(p *task.Plan, before, after engine.Keys) {
	among := func(keys engine.Keys, set engine.CAs) bool {
		return set.CanSign() && (set.ID() == keys.ID() || set.ID() == keys.Also.ID())
	}
	supplied := p.Spec.WriteOnly
	if supplied.Keys.CanSign() && !among(after, supplied.Keys) && !among(before, supplied.NextKeys) {
		p.Refuse("use keys_wo", "They are not this cluster's keys. To change a cluster's keys, give the new ones in next_keys_wo and set ca_rotation.")
	}
	if supplied.NextKeys.CanSign() && (!among(after, supplied.NextKeys) || after.ID() == after.Also.ID()) {
		p.Refuse("use next_keys_wo", "It takes keys that are new to the cluster when a rotation begins, and the same ones until that is complete. Otherwise remove it.")
	}
}

// whereTo says where the private keys must move, if anywhere.
func whereTo(p *task.Plan, keys engine.Keys) string {
	was, now, inState := p.State.Applied.Settings.KeyStorage, p.Spec.Settings.KeyStorage, p.State.Keys.CanSign()
	supplied := p.State.Keys.Locked().Unlocked(p.Spec.WriteOnly.Keys, p.Spec.WriteOnly.NextKeys)
	switch {
	case was == spec.KeysInBarbican && now != was && !inState && (p.Observed.InBarbican(keys.CAs) || !supplied.CanSign()):
		p.Refuse("take the keys out of Barbican", `Set key_storage = "barbican" again.`)
	case now == spec.KeysInBarbican && (inState || len(unstored(p.Observed, p.Keys())) > 0):
		return "put the private keys in Barbican"
	case now == spec.KeysInState && !inState && keys.CanSign():
		return "put the private keys in the state"
	case now == spec.KeysWithUser && inState && (!supplied.CanSign() || (supplied.Stage == spec.StageTrust && !supplied.Also.CanSign())):
		p.Refuse("drop the keys from the state", "It may have the only copy. Give them in keys_wo, which shows that you have them.")
	case now == spec.KeysWithUser && inState:
		return "take the CAs' private keys out of the state"
	}
	return ""
}

// renewal goes by the labels of the last apply, which a plan always knows.
func renewal(c *model.Cluster, keys engine.Keys) (renewed engine.Keys, why string) {
	labels, term, now := c.State.Baseline().Settings.Labels, pki.TermOf(keys.Admin.Public), c.Observed.At
	short := ownGroup(keys) != "" // that one is RenewAdmin's
	if short {
		term = pki.TermOf(keys.EtcdClient.Public)
	}
	if !keys.CanSign() || !term.Due(labels.Duration(spec.RenewalWindow), now) {
		return keys, ""
	}
	var adminErr, etcdErr error
	lifetime := labels.Duration(spec.CertificateLife)
	if !short {
		keys.Admin, adminErr = keys.CA.Renew(keys.Admin, lifetime, now)
	}
	if keys.EtcdClient.Public != "" {
		keys.EtcdClient, etcdErr = keys.EtcdCA.Renew(keys.EtcdClient, lifetime, now)
	}
	if errors.Join(adminErr, etcdErr) != nil {
		return keys, "" // keys that cannot sign fail the next node's creation, with the reason
	}
	return keys.Locked(), "it " + phrase.Expiry(term.End, now)
}

// A rotation takes one apply for each stage, and each changes every node. Terraform
// saves nothing of an apply that is killed, so the new keys must be in a saved
// state before any node depends on them.

// stage is the move of the keys that one apply makes.
type stage struct {
	reconcile.Change
	move func(keys engine.Keys, next engine.CAs) engine.Keys
}

// standIn takes the place, in a plan, of CAs that the apply will make.
func standIn(supplied engine.CAs) engine.CAs {
	if supplied.CanSign() {
		return supplied
	}
	return engine.CAs{CA: pki.Pair{Public: "not made yet"}}
}

// rotation returns the stage that is asked for, or nil if there is none or the cluster is not ready for it.
func rotation(p *task.Plan, keys engine.Keys) *stage {
	want := p.Spec.Settings.Rotation
	same, change := want.Name == keys.Rotation, task.Keys.Update("rotation").To(want.Stage).With(reconcile.Destructive)
	var next stage
	switch {
	case !p.State.Provisioned, same && (keys.Stage == "" || keys.Stage == want.Stage), want.Name == "" && keys.Stage == "":
		return nil
	case keys.Stage == "" && want.Stage == spec.StageTrust:
		next = stage{change.As("make new CAs, and trust them beside the old"), func(k engine.Keys, next engine.CAs) engine.Keys {
			k.Also, k.Rotation, k.Stage = next, want.Name, spec.StageTrust
			return k
		}}
	case keys.Stage == spec.StageTrust && want.Name == "":
		next = stage{change.As("give up the new CAs"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.Also, k.Rotation, k.Stage = engine.CAs{}, "", ""
			return k
		}}
	case same && keys.Stage == spec.StageTrust && want.Stage == spec.StageSign:
		next = stage{change.As("sign with the new CAs"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.CAs, k.Also, k.Stage = k.Also, k.CAs, spec.StageSign
			return k.WithoutClients()
		}}
	case same && keys.Stage == spec.StageSign && want.Stage == spec.StageComplete:
		next = stage{change.As("stop trusting the old CAs, and every certificate and token from them"), func(k engine.Keys, _ engine.CAs) engine.Keys {
			k.Also, k.Stage = engine.CAs{}, ""
			return k
		}}
	default:
		p.Can(change.To("").As("go to that stage of ca_rotation"), misstep(keys))
		return nil
	}
	if !p.Can(next.Change, whyNotYet(p.Cluster, keys, next.move(keys, standIn(p.Spec.WriteOnly.NextKeys)))) {
		return nil
	}
	return &next
}

func misstep(keys engine.Keys) string {
	if keys.Stage == "" {
		return `A rotation begins with stage = "trust", and takes one apply for each of trust, sign and complete.`
	}
	following := map[string]string{spec.StageTrust: spec.StageSign, spec.StageSign: spec.StageComplete}[keys.Stage]
	return fmt.Sprintf("The rotation %q is at the stage %s. Keep it there, or go on to %s.", keys.Rotation, keys.Stage, following)
}

// whyNotYet says why the keys cannot go from one stage to the next, or nothing.
func whyNotYet(c *model.Cluster, from, to engine.Keys) string {
	beginning := from.Stage == ""
	if !canSign(c, to.CAs) || (beginning && c.Spec.Settings.KeyStorage == spec.KeysWithUser && !c.Spec.WriteOnly.NextKeys.CanSign()) {
		return "It lacks the keys for that. Give the old ones in keys_wo, and the new ones in next_keys_wo."
	}
	behind := c.Present().Except(c.Failed).Where(func(n spec.Node) bool {
		trusts := model.Trusts(c.Server(n))
		if beginning || to.Rotation == "" {
			// Whatever else a node trusts, it must not have a certificate from that.
			return !lo.EveryBy(trusts, func(trust string) bool { return strings.HasPrefix(trust, to.ID()+"/") })
		}
		return len(trusts) == 0 || !lo.Every([]string{model.Trust(from), model.Trust(to)}, trusts)
	})
	if len(behind) > 0 {
		return "Node " + behind[0].Name + " is at another stage. Apply the stage that was last begun until it succeeds. If no plan shows that node, name it in rebuild."
	}
	return ""
}
