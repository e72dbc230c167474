package cluster

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Add-ons act in the cloud with an application credential. Its secret is kept in the
// cluster and never in the state, and one is revoked only once the cluster has another.

// credentials lists the signed-in user's, where there may be any. Keystone shows nobody else's.
func (o observation) credentials(ctx context.Context, installed engine.Credential) error {
	expected := o.applied.Settings.MakesCredential() || installed.UserID != "" || len(o.before.Credentials) > 0
	if !expected && !o.destroying {
		return nil
	}
	found, err := o.Cloud.ListCredentials(ctx, o.owner.Mark(roleCredential))
	if err == nil {
		o.seen.Credentials, o.seen.CredentialUser = found, o.Cloud.UserID
	}
	if cloud.Refused(err) {
		return nil // a user who may not list them goes by the record
	}
	return err
}

// credentialChange says why the cluster must get another credential, or lose the one it has, or nothing.
func (v view) credentialChange(has engine.Credential) string {
	s := v.want.Settings
	listed := slices.ContainsFunc(v.seen.Credentials, func(c cloud.Credential) bool { return c.ID == has.ID })
	switch {
	case !s.NeedsCredential() && has.ID != "":
		return "take the application credential out of the cluster"
	case !s.NeedsCredential(), s.CredentialID != "" && s.CredentialID == has.ID:
		return ""
	case s.CredentialID != "":
		return "give the cluster application credential " + s.CredentialID
	case has.UserID == "":
		return "create an application credential for the cluster"
	case has.UserID == v.seen.CredentialUser && !listed:
		return "create an application credential for the cluster, as " + has.ID + " is gone"
	case s.CredentialRotation != "" && s.CredentialRotation != has.Rotation:
		return "rotate the cluster's application credential"
	}
	return ""
}

func (r *run) renewCredential(ctx context.Context) (err error) {
	s := r.want.Settings
	credential := engine.Credential{ID: s.CredentialID, Secret: r.want.CredentialSecret}
	if s.MakesCredential() {
		credential.UserID, credential.Rotation = r.Cloud.UserID, s.CredentialRotation
		if credential.ID, credential.Secret, err = r.Cloud.CreateCredential(ctx, r.mark(roleCredential)); err != nil {
			return err
		}
	}
	return r.keepCredential(ctx, credential)
}

func (r *run) keepCredential(ctx context.Context, credential engine.Credential) error {
	r.record.retire() // first, as after a lost reply the cluster no longer says whose the old one is
	err := r.askInstaller(ctx, "storing the application credential", func(installer engine.Installer) error { return installer.KeepCredential(ctx, credential) })
	if credential.Secret = ""; err == nil {
		r.record.Installed.Credential = credential
	}
	return err
}

// retire notes that the credential in use is about to be forgotten.
func (r *Record) retire() {
	if old := r.Installed.Credential; old.UserID != "" && !slices.Contains(r.Retiring, old) {
		r.Retiring = append(r.Retiring, old)
	}
}

// revocable lists the credentials that were made for the cluster, but the one in use.
func (v view) revocable(inUse engine.Credential) (credentials []cloud.Credential) {
	users := map[string]string{}
	for _, made := range append(slices.Clone(v.record.Retiring), v.record.Installed.Credential) {
		users[made.ID] = made.UserID
	}
	for _, found := range v.seen.Credentials {
		users[found.ID] = found.UserID
	}
	for _, id := range sortedKeys(users) {
		if id != inUse.ID && users[id] != "" && !slices.Contains(v.record.promised.revoked, id) {
			credentials = append(credentials, cloud.Credential{ID: id, UserID: users[id]})
		}
	}
	return credentials
}

// revocation disrupts unless the credential is one that this apply has made in vain.
func (v view) revocation(credential cloud.Credential) converge.Change {
	return converge.Change{What: "revoke application credential " + credential.ID, Disrupts: v.record.predates(credential.ID), Upkeep: true}
}

func (c *comparison) revocations(inUse engine.Credential) {
	for _, old := range c.revocable(inUse) {
		c.plan(converge.Changes{c.revocation(old)}, keyCredentials, []string{keyServers, keyStep}, func(ctx context.Context, r *run) error {
			if inUse.ID != "" {
				if why, err := r.stillUsing(ctx); err != nil {
					return err
				} else if why != "" {
					r.postponeRevocation(old, why)
					return nil
				}
			}
			return r.revoke(ctx, old)
		})
	}
}

// stillUsing names an add-on whose pods have not all been started again with the new credential.
func (r *run) stillUsing(ctx context.Context) (why string, err error) {
	if !r.record.Served {
		return "", nil
	}
	err = r.askInstaller(ctx, "looking at the add-ons", func(installer engine.Installer) error {
		for _, a := range r.want.Settings.Addons() {
			if !a.Credential {
				continue
			}
			if why, _, err = installer.Unready(ctx, a.Name); err != nil || why != "" {
				return err
			}
		}
		return nil
	})
	return why, err
}

func (r *run) postponeRevocation(old cloud.Credential, why string) {
	r.Warn("Application credential "+old.ID+" is kept for now", "Pods may still use it, as "+why+". Mend that; the next apply then revokes it.")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.promised.revoked = append(r.record.promised.revoked, old.ID)
}

// revoke only warns of a refusal, which a colleague of the credential's user is bound to meet.
func (r *run) revoke(ctx context.Context, credential cloud.Credential) error {
	err := r.Cloud.DeleteCredential(ctx, credential)
	if cloud.Refused(err) && (credential.UserID != r.seen.CredentialUser || !r.Cloud.MayCreateCredentials()) {
		r.Warn("An application credential is left", fmt.Sprintf(
			"The cluster no longer uses it, and you may not delete it. Have user %s sign in with a password, and run: openstack application credential delete %s", credential.UserID, credential.ID))
		err = nil
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.promised.revoked = append(r.record.promised.revoked, credential.ID)
	r.record.Retiring = slices.DeleteFunc(slices.Clone(r.record.Retiring), func(c engine.Credential) bool { return c.ID == credential.ID })
	return nil
}

// addons checks, for those that are newly switched on, what they need of the cloud.
func (r *resolver) addons(ctx context.Context) {
	was, now := r.was.Settings, r.want.Settings
	if len(now.Addons()) == 0 {
		return
	}
	if r.want.AuthURL, r.want.CredentialSecret = r.was.AuthURL, r.config.Credential.Secret; r.want.AuthURL == "" {
		r.want.AuthURL = r.cloud.PublicAuthURL()
	}
	for _, a := range now.Addons() {
		if a.CloudService != "" && !was.HasAddon(a.Name) && !r.cloud.Offers(a.CloudService) {
			r.Errorf(spec.Path{"template"}, "Add-on without its service", "The catalog has no public %s in region %s, which %s needs. Switch that off.", a.CloudService, r.cloud.Region, a.Title)
		}
	}
	at := spec.Path{"application_credential"}
	switch {
	case !r.Known(at):
	case now.CredentialID != "" && now.CredentialID != was.CredentialID:
		if err := r.cloud.CheckCredential(ctx, now.CredentialID, r.config.Credential.Secret); err != nil {
			r.Errorf(at, "Unusable application credential", "The cluster could not use it: %s.", err)
		}
	case now.MakesCredential() && (!was.MakesCredential() || was.CredentialRotation != now.CredentialRotation):
		const remedy = "Sign in otherwise, or give the cluster a credential in application_credential."
		if _, err := r.cloud.ListCredentials(ctx, cloud.Mark{}); !r.cloud.MayCreateCredentials() {
			r.Errorf(at, "Cannot make the cluster's credential", "The provider is signed in with a restricted application credential, which may make no other. %s", remedy)
		} else if cloud.Refused(err) {
			r.Errorf(at, "Cannot make the cluster's credential", "Keystone does not let this user manage application credentials. %s\n\n%s", remedy, err)
		}
	}
}
