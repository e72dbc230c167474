package certs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func adminLifetime(s spec.Settings) time.Duration {
	if s.AdminGroup() == "" {
		return s.Labels.Duration(spec.CertificateLife)
	}
	return s.Labels.Duration(addon.AdminLifetimeLabel)
}

func newAdmin(s spec.Settings, keys engine.Keys, now time.Time) (pki.Pair, error) {
	return keys.NewAdmin("admin", s.AdminGroup(), adminLifetime(s), now)
}

// ownGroup is the AdminGroup that the administrator's certificate was issued for.
func ownGroup(keys engine.Keys) string {
	if certificate, err := pki.Parse(keys.Admin.Public); err == nil {
		if group := strings.Join(certificate.Subject.Organization, " "); strings.HasPrefix(group, spec.OwnAdminGroups) {
			return group
		}
	}
	return ""
}

// strays reports whether the administrator is in a group of its own, and that is not the one wanted.
func strays(keys engine.Keys, group string) bool { return cmp.Or(ownGroup(keys), group) != group }

// lastingAdminCA returns the ID of the CAs that have signed an administrator in kubeadm's group, if any.
func lastingAdminCA(state *model.State) string {
	if state.Keys.Admin.Public != "" && ownGroup(state.Keys) == "" {
		return state.Keys.ID()
	}
	return state.LastingAdminCA
}

// noteLastingAdmin comes before the administrator is replaced.
func noteLastingAdmin(state *model.State) { state.LastingAdminCA = lastingAdminCA(state) }

func checkAdminRotation(p *task.Plan, keys engine.Keys) {
	text := p.Spec.Settings.AdminRotation
	if text == p.State.Applied.Settings.AdminRotation {
		return
	}
	if slices.Contains(p.State.AdminRotations, text) {
		p.Refuse("go back to an earlier admin_rotation", "The kubeconfigs that were revoked would work again. Keep the last text, or choose one that it has never had.")
	}
	if id := lastingAdminCA(p.State); id != "" && (id == keys.ID() || id == keys.Also.ID()) {
		p.Warnf("admin_rotation cannot revoke a kubeconfig from before the production profile. If one of those has leaked, replace the CAs with ca_rotation.")
	}
}

// RenewAdmin keeps a short-lived administrator valid. That is for a refresh and not for a plan, so that the
// providers which are configured from it work in a destroy too, and no plan shows a change for the passing of days.
func RenewAdmin(c *model.Cluster, now time.Time) (err error) {
	s, keys := c.State.Applied.Settings, &c.State.Keys
	if s.AdminGroup() == "" || !keys.CanSign() || keys.Admin.Private == "" {
		return nil
	}
	// One of kubeadm's group goes on until the apply that brings the binding has succeeded.
	if ownGroup(*keys) == "" && (c.State.Midway || c.State.Installed.Addons[addon.AdministratorsName] == "") {
		return nil
	}
	term, lifetime := pki.TermOf(keys.Admin.Public), adminLifetime(s)
	if term.Due(lifetime, now) || ownGroup(*keys) != s.AdminGroup() || (term.End.Sub(term.Begin)-lifetime).Abs() > time.Second {
		noteLastingAdmin(c.State)
		keys.Admin, err = newAdmin(s, *keys, now)
	}
	return err
}
