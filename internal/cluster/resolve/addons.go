package resolve

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// addons checks, for those that are newly switched on, what they need of the cloud. Pods use public endpoints, whichever the provider does.
func (r *resolver) addons(ctx context.Context) {
	was, now := r.was.Settings, r.want.Settings
	if len(now.Addons()) == 0 {
		return
	}
	if r.want.AuthURL = r.was.AuthURL; r.want.AuthURL == "" {
		r.want.AuthURL = r.cloud.PublicAuthURL()
	}
	for _, a := range now.Addons() {
		if a.CloudService != "" && !was.HasAddon(a.Name) && !r.cloud.Offers(a.CloudService) {
			r.Errorf(spec.Path{"template"}, "Add-on without its service", "The catalog has no public %s in region %s, so switch off %s.", a.CloudService, r.cloud.Region, a.Title)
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
		if was.MakesCredential() {
			r.check(ctx, preflight.Need{Feature: preflight.Credentials, At: at, Otherwise: giveCredential})
		}
		if r.cloud.Federated() {
			r.Warnf(at, "A federated user's credential may not last", "It works only while Keystone remembers the user's groups, and by default Keystone refuses to make it. "+
				"Have the user's roles assigned in Keystone itself. %s", giveCredential)
		}
	}
}

// volumeZones finds out, when the Cinder driver is switched on, whether Cinder has the workers' zones.
// The driver asks for each volume in its pod's zone, and Cinder refuses a zone that is only Nova's.
func (r *resolver) volumeZones(ctx context.Context) {
	now := r.want.Settings
	if !now.HasAddon(addon.CinderName) || now.Labels[addon.CinderTopologyLabel] != "" || !r.cloud.HasVolumes() {
		return
	}
	if was := r.was.Settings; was.HasAddon(addon.CinderName) && was.Labels[addon.CinderTopologyLabel] == "" {
		r.want.CinderLacksZones = r.was.CinderLacksZones
		return
	}
	cinder, err := r.cloud.VolumeZones(ctx)
	if !r.found(nil, err) {
		return
	}
	nova, err := r.novaZones()
	if !r.found(nil, err) {
		return
	}
	inCinder := func(zone cloud.Named) bool { return slices.Contains(cinder, zone) }
	hasWorkers := func(zone cloud.Named) bool {
		return slices.ContainsFunc(now.Groups, func(g spec.Group) bool {
			// Where Cinder has several zones, volumes may not attach across them, so a mere chance is not enough.
			return g.Name != spec.MasterGroup && (slices.Contains(g.Zones, zone.Name) || (len(g.Zones) == 0 && len(cinder) == 1))
		})
	}
	r.want.CinderLacksZones = !slices.ContainsFunc(nova, inCinder) || slices.ContainsFunc(nova, func(zone cloud.Named) bool { return hasWorkers(zone) && !inCinder(zone) })
}
