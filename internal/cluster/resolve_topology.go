package cluster

import (
	"context"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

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
