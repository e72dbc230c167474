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
	if !now.HasAddon(addon.CinderName) || !r.cloud.HasVolumes() {
		return
	}
	if r.was.Settings.HasAddon(addon.CinderName) {
		r.want.CinderLacksZones = r.was.CinderLacksZones
		return
	}
	cinder, err := r.cloud.VolumeZones(ctx)
	if !r.found(nil, err) {
		return
	}
	nova, err := r.cloud.Zones(ctx)
	if !r.found(nil, err) {
		return
	}
	inCinder := func(zone cloud.Named) bool { return slices.Contains(cinder, zone) }
	r.want.CinderLacksZones = !slices.ContainsFunc(nova, inCinder) || slices.ContainsFunc(nova, func(zone cloud.Named) bool {
		return !inCinder(zone) && slices.ContainsFunc(now.Groups, func(g spec.Group) bool { return g.Name != spec.MasterGroup && slices.Contains(g.Zones, zone.Name) })
	})
}
