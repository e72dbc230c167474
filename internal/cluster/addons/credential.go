package addons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/spec"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// Add-ons act in the cloud with an application credential. Its secret is kept in the
// cluster and never in the state, and one is revoked only once the cluster has another.

const credentialKind reconcile.Kind = "application credential"

// holderOf gives the node controller a credential of its own, so that access rules can bind it.
func holderOf(a addon.Addon) engine.Holder {
	return lo.Ternary(a.Name == addon.NodesName, engine.NodeController, engine.Addons)
}

// holders lists those that need a credential.
func holders(s spec.Settings) []engine.Holder {
	return lo.Uniq(lo.FilterMap(s.Addons(), func(a addon.Addon, _ int) (engine.Holder, bool) { return holderOf(a), a.Credential }))
}

func credentialsOf(installed engine.Installed) []engine.Credential {
	return lo.Map(engine.Holders, func(holder engine.Holder, _ int) engine.Credential { return *installed.CredentialOf(holder) })
}

// inUse has the IDs of the credentials of all holders but those.
func inUse(installed engine.Installed, except ...engine.Holder) []string {
	return lo.Compact(lo.Map(lo.Without(engine.Holders, except...), func(holder engine.Holder, _ int) string { return installed.CredentialOf(holder).ID }))
}

// Observe lists the signed-in user's credentials, where there may be any. Keystone shows nobody else's.
func Observe(ctx context.Context, e *task.Env, into *model.Observed) error {
	made := slices.ContainsFunc(credentialsOf(e.State.Installed), func(c engine.Credential) bool { return c.UserID != "" })
	if !made && !e.Spec.Settings.MakesCredential() && len(e.Observed.Credentials) == 0 && !e.InFlight.Destroying {
		return nil
	}
	found, err := e.Cloud.ListCredentials(ctx, e.TagFor(model.RoleCredential))
	if err == nil {
		into.Credentials, into.CredentialUser = found, e.Cloud.UserID
	}
	if cloud.Refused(err) {
		return nil // a user who may not list them goes by the State
	}
	return err
}

// credentialChange reports whether a holder must get another credential, or lose the one it has.
func credentialChange(c *model.Cluster, holder engine.Holder, has engine.Credential) (change reconcile.Change, needed bool) {
	s, name, whom := c.Spec.Settings, "", "the cluster"
	if holder == engine.NodeController {
		name, whom = addon.NodesName, "the node controller"
	}
	listed := slices.ContainsFunc(c.Observed.Credentials, func(found cloud.Credential) bool { return found.ID == has.ID })
	switch {
	case !slices.Contains(holders(s), holder):
		return credentialKind.Delete(name).As("take the application credential out of " + whom), has.ID != ""
	case s.CredentialID != "":
		return credentialKind.Update(name).To(s.CredentialID).As("give " + whom + " application credential {value}"), s.CredentialID != has.ID
	case has.UserID == "":
		return credentialKind.Create(name).As("create an application credential for " + whom), true
	case has.UserID == c.Observed.CredentialUser && !listed:
		return credentialKind.Create(name).To(has.ID).As("create an application credential for " + whom + ", as {value} is gone"), true
	default:
		return credentialKind.Update(name).As("rotate " + whom + "'s application credential"), s.CredentialRotation != "" && s.CredentialRotation != has.Rotation
	}
}

// MakeAhead makes a new cluster's first credential before anything boots, since no read shows whether Keystone will let the user.
// After any other failure it is made when the add-ons are installed.
func MakeAhead(ctx context.Context, e *task.Env) error {
	if !e.Spec.Settings.MakesCredential() {
		return nil
	}
	credential, err := makeCredential(ctx, e, holders(e.Spec.Settings)[0])
	if err == nil {
		e.InFlight.UnusedCredential = credential
	}
	return lo.Ternary(cloud.Ambiguous(err), nil, err)
}

// RevokeUnused is for a Create that did not get to the add-ons. If it fails, the next apply or a destroy does it.
func RevokeUnused(ctx context.Context, e *task.Env) {
	if unused := e.InFlight.UnusedCredential; unused.ID != "" {
		ctx, cancel := reconcile.Afterwards(ctx)
		defer cancel()
		if e.InFlight.UnusedCredential = (engine.Credential{}); e.Cloud.DeleteCredential(ctx, cloud.Credential{ID: unused.ID, UserID: unused.UserID}) == nil {
			e.Observed.Credentials = lo.Reject(e.Observed.Credentials, func(c cloud.Credential, _ int) bool { return c.ID == unused.ID })
		}
	}
}

func makeCredential(ctx context.Context, e *task.Env, holder engine.Holder) (credential engine.Credential, err error) {
	credential.UserID, credential.Rotation = e.Cloud.UserID, e.Spec.Settings.CredentialRotation
	if holder == engine.NodeController {
		credential.ID, credential.Secret, err = makeNarrow(ctx, e)
	}
	if credential.ID == "" && err == nil {
		credential.ID, credential.Secret, err = e.Cloud.CreateCredential(ctx, e.TagFor(model.RoleCredential))
	}
	if cloud.Refused(err) {
		err = fmt.Errorf("this user cannot make the add-ons' credential, as is often so with a federated one. Give the cluster one in application_credential. %w", err)
	}
	return credential, err
}

// makeNarrow returns no credential where access rules do not work.
func makeNarrow(ctx context.Context, e *task.Env) (id, secret string, err error) {
	refuser := "Keystone"
	if id, secret, err = e.Cloud.CreateCredential(ctx, e.TagFor(model.RoleCredential), cloud.WorkerRules()...); err == nil {
		if refuser, err = e.Cloud.RefusingRules(ctx, id, secret); err != nil || refuser == "" {
			return id, secret, err
		}
		err = e.Cloud.DeleteCredential(ctx, cloud.Credential{ID: id, UserID: e.Cloud.UserID})
	} else if cloud.HasStatus(err, http.StatusBadRequest) && !e.Cloud.Federated() {
		err = nil // it is older than Train
	}
	if err == nil {
		e.Warn("The node controller's credential has no access rules", refuser+" does not take such a one, so it can do all that a member of the project can. "+
			"Ask the cloud's operator to set service_type under keystone_authtoken in each service, and then change credential_rotation.")
	}
	return "", "", err
}

func renewCredential(ctx context.Context, e *task.Env, holder engine.Holder) (err error) {
	s := e.Spec.Settings
	credential := engine.Credential{ID: s.CredentialID, Secret: e.Spec.WriteOnly.CredentialSecret}
	if credential.ID != "" && credential.Secret == "" {
		return errors.New("the cluster lacks its application_credential, whose secret only an apply has; apply with repair = true")
	}
	if e.InFlight.UnusedCredential.ID != "" && holder == holders(s)[0] {
		credential, e.InFlight.UnusedCredential = e.InFlight.UnusedCredential, engine.Credential{}
	} else if s.MakesCredential() {
		if credential, err = makeCredential(ctx, e, holder); err != nil {
			return err
		}
	}
	return keepCredential(ctx, e, holder, credential)
}

func keepCredential(ctx context.Context, e *task.Env, holder engine.Holder, credential engine.Credential) error {
	e.State.RetireCredentials(holder) // first, as after a lost reply the cluster no longer says whose the old one is
	err := ask(ctx, e, "storing the application credential", func(installer engine.Installer) error { return installer.KeepCredential(ctx, holder, credential) })
	if credential.Secret = ""; err == nil {
		*e.State.Installed.CredentialOf(holder) = credential
	}
	return err
}

// Revocable lists the credentials that were made for the cluster, but those with the IDs in use.
func Revocable(c *model.Cluster, inUse ...string) (credentials []cloud.Credential) {
	users := map[string]string{}
	for _, made := range slices.Concat(c.State.Retiring, credentialsOf(c.State.Installed)) {
		users[made.ID] = made.UserID
	}
	for _, found := range c.Observed.Credentials {
		users[found.ID] = found.UserID
	}
	for _, id := range slices.Sorted(maps.Keys(users)) {
		if !slices.Contains(inUse, id) && id != c.InFlight.UnusedCredential.ID && users[id] != "" && !slices.Contains(c.InFlight.Revoked, id) {
			credentials = append(credentials, cloud.Credential{ID: id, UserID: users[id]})
		}
	}
	return credentials
}

// revocation is harmless if this apply has made the credential in vain.
func revocation(p *task.Plan, credential cloud.Credential) reconcile.Change {
	return credentialKind.Delete(credential.ID).WithIf(p.InFlight.Predates(credential.ID), reconcile.Destructive).For(reconcile.Cleanup).As("revoke application credential {name}")
}

// PlanRevocations revokes every credential that is Revocable.
func PlanRevocations(p *task.Plan, inUse ...string) {
	for _, old := range Revocable(p.Cluster, inUse...) {
		p.Add(revocation(p, old), infra.AfterServers, func(ctx context.Context, e *task.Env) (err error) {
			var why string
			if len(inUse) > 0 && e.State.Provisioned {
				why, err = stillUsing(ctx, e)
			}
			if err == nil && why != "" {
				e.Warn("Application credential "+old.ID+" is kept for now", "Pods may still use it, as "+why+". Fix that; the next apply then revokes it.")
				err = reconcile.ErrSkipped
			} else if err == nil {
				err = revoke(ctx, e, old)
			}
			if err == nil || errors.Is(err, reconcile.ErrSkipped) {
				e.Update(func() { e.InFlight.Revoked = append(e.InFlight.Revoked, old.ID) })
			}
			return err
		})
	}
}

// stillUsing names an add-on whose pods have not all been started again with the new credential.
func stillUsing(ctx context.Context, e *task.Env) (why string, err error) {
	err = ask(ctx, e, "looking at the add-ons", func(installer engine.Installer) error {
		for _, a := range e.Spec.Settings.Addons() {
			if !a.Credential {
				continue
			}
			var stuck bool
			// A backup that has failed has ended.
			if why, stuck, err = installer.Unready(ctx, a.Name); stuck && a.Name == addon.BackupName {
				why = ""
			} else if err != nil || why != "" {
				return err
			}
		}
		return nil
	})
	return why, err
}

// revoke only warns of a refusal, which a colleague of the credential's user is bound to meet.
func revoke(ctx context.Context, e *task.Env, credential cloud.Credential) error {
	err := e.Cloud.DeleteCredential(ctx, credential)
	if cloud.Refused(err) && (credential.UserID != e.Observed.CredentialUser || !e.Cloud.MayCreateCredentials()) {
		e.Warn("An application credential is left", fmt.Sprintf(
			"The cluster no longer uses it, and you may not delete it. Have user %s sign in with a password, and run: openstack application credential delete %s", credential.UserID, credential.ID))
		err = reconcile.ErrSkipped
	} else if err != nil {
		return err
	}
	e.Update(func() {
		e.State.Retiring = slices.DeleteFunc(slices.Clone(e.State.Retiring), func(c engine.Credential) bool { return c.ID == credential.ID })
	})
	return err
}
