package addons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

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

// Observe lists the signed-in user's credentials, where there may be any. Keystone shows nobody else's.
func Observe(ctx context.Context, e *task.Env, into *model.Observed) error {
	expected := e.Spec.Settings.MakesCredential() || e.State.Installed.Credential.UserID != "" || len(e.Observed.Credentials) > 0
	if !expected && !e.InFlight.Destroying {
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

// credentialChange reports whether the cluster must get another credential, or lose the one it has.
func credentialChange(c *model.Cluster, has engine.Credential) (change reconcile.Change, needed bool) {
	s := c.Spec.Settings
	listed := slices.ContainsFunc(c.Observed.Credentials, func(found cloud.Credential) bool { return found.ID == has.ID })
	switch {
	case !s.NeedsCredential():
		return credentialKind.Delete("").As("take the application credential out of the cluster"), has.ID != ""
	case s.CredentialID != "":
		return credentialKind.Update("").To(s.CredentialID).As("give the cluster application credential {value}"), s.CredentialID != has.ID
	case has.UserID == "":
		return credentialKind.Create("").As("create an application credential for the cluster"), true
	case has.UserID == c.Observed.CredentialUser && !listed:
		return credentialKind.Create("").To(has.ID).As("create an application credential for the cluster, as {value} is gone"), true
	default:
		return credentialKind.Update("").As("rotate the cluster's application credential"), s.CredentialRotation != "" && s.CredentialRotation != has.Rotation
	}
}

// MakeAhead makes a new cluster's credential before anything boots, since no read shows whether Keystone will let the user.
// After any other failure it is made when the add-ons are installed.
func MakeAhead(ctx context.Context, e *task.Env) error {
	if !e.Spec.Settings.MakesCredential() {
		return nil
	}
	credential, err := makeCredential(ctx, e)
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

func makeCredential(ctx context.Context, e *task.Env) (credential engine.Credential, err error) {
	credential.UserID, credential.Rotation = e.Cloud.UserID, e.Spec.Settings.CredentialRotation
	if credential.ID, credential.Secret, err = e.Cloud.CreateCredential(ctx, e.TagFor(model.RoleCredential)); cloud.Refused(err) {
		err = fmt.Errorf("this user cannot make the add-ons' credential, as is often so with a federated one. Give the cluster one in application_credential. %w", err)
	}
	return credential, err
}

func renewCredential(ctx context.Context, e *task.Env) (err error) {
	s := e.Spec.Settings
	credential := engine.Credential{ID: s.CredentialID, Secret: e.Spec.WriteOnly.CredentialSecret}
	if credential.ID != "" && credential.Secret == "" {
		return errors.New("the cluster lacks its application_credential, whose secret only an apply has; apply with repair = true")
	}
	if e.InFlight.UnusedCredential.ID != "" {
		credential, e.InFlight.UnusedCredential = e.InFlight.UnusedCredential, engine.Credential{}
	} else if s.MakesCredential() {
		if credential, err = makeCredential(ctx, e); err != nil {
			return err
		}
	}
	return keepCredential(ctx, e, credential)
}

func keepCredential(ctx context.Context, e *task.Env, credential engine.Credential) error {
	e.State.RetireCredential() // first, as after a lost reply the cluster no longer says whose the old one is
	err := ask(ctx, e, "storing the application credential", func(installer engine.Installer) error { return installer.KeepCredential(ctx, credential) })
	if credential.Secret = ""; err == nil {
		e.State.Installed.Credential = credential
	}
	return err
}

// Revocable lists the credentials that were made for the cluster, but the one with the ID in use.
func Revocable(c *model.Cluster, inUse string) (credentials []cloud.Credential) {
	users := map[string]string{}
	for _, made := range append(slices.Clone(c.State.Retiring), c.State.Installed.Credential) {
		users[made.ID] = made.UserID
	}
	for _, found := range c.Observed.Credentials {
		users[found.ID] = found.UserID
	}
	for _, id := range slices.Sorted(maps.Keys(users)) {
		if id != inUse && id != c.InFlight.UnusedCredential.ID && users[id] != "" && !slices.Contains(c.InFlight.Revoked, id) {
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
func PlanRevocations(p *task.Plan, inUse string) {
	for _, old := range Revocable(p.Cluster, inUse) {
		p.Add(revocation(p, old), infra.AfterServers, func(ctx context.Context, e *task.Env) (err error) {
			var why string
			if inUse != "" && e.State.Provisioned {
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
