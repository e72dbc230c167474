package resolve

import (
	"context"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func (r *resolver) image(ctx context.Context, group spec.Group) {
	if at, sources := r.config.ImagePath(group.Name); r.Known(sources...) {
		r.resolve(at, group.Image, r.was.Images, r.want.Images, func() (string, error) {
			image, err := r.cloud.FindImage(ctx, group.Image)
			return image.ID, err
		})
	}
}

func (r *resolver) flavor(group spec.Group) {
	at, sources := r.config.FlavorPath(group.Name)
	if !r.Known(sources...) {
		return
	}
	// A group without nodes need not have the default flavor, which many clouds lack.
	if group.Most() == 0 {
		return
	}
	for _, name := range group.Flavors() {
		r.oneFlavor(at, group, name)
	}
}

func (r *resolver) oneFlavor(at spec.Path, group spec.Group, name string) {
	r.resolve(at, name, r.was.Flavors, r.want.Flavors, func() (string, error) {
		flavors, err := r.flavors()
		if err != nil {
			return "", err
		}
		flavor, err := cloud.Pick("flavor", name, flavors)
		if err == nil {
			r.checkFlavor(at, group, flavor)
		}
		if flavor.ID == name {
			r.want.FlavorNames = lo.Assign(r.want.FlavorNames, map[string]string{flavor.ID: flavor.Name})
		}
		return flavor.ID, err
	})
}

func (r *resolver) checkFlavor(at spec.Path, group spec.Group, f cloud.Flavor) {
	if r.want.Settings.BareMetal {
		return // such a flavor's figures are only for show
	}
	if group.Name == spec.MasterGroup && (f.VCPUs < masterCPUs || f.MemoryMiB < masterMemoryMiB) {
		r.Warnf(at, "Small master flavor", "Flavor %s has %s and %d MiB. A master is slow below %d cores, and kubeadm refuses less than %d MiB. Choose a larger master_flavor.",
			f.Name, phrase.Count(f.VCPUs, "core"), f.MemoryMiB, masterCPUs, masterMemoryMiB)
	}
	if f.DiskGiB == 0 && r.want.Settings.LabelsOf(group.Name).Number(spec.BootVolumeSize) == 0 && r.Known(spec.LabelPaths...) {
		r.Warnf(at, "Flavor without a disk", "Flavor %s has no disk, and most clouds boot such a flavor only from a volume. Set the label %s.", f.Name, spec.BootVolumeSize)
	}
}

func (r *resolver) zones() {
	checked := map[string]bool{"": true}
	for _, group := range r.was.Settings.Groups {
		for _, zone := range group.Zones {
			checked[zone] = true
		}
	}
	for _, group := range r.want.Settings.Groups {
		at := r.config.LabelPath(spec.AvailabilityZone)
		if len(r.config.NodeGroups[group.Name].AvailabilityZones) > 0 {
			at = spec.Path{"node_groups", group.Name, "availability_zones"}
		}
		for _, zone := range group.Zones {
			if checked[zone] {
				continue
			}
			checked[zone] = true
			known, err := r.novaZones()
			if err == nil {
				_, err = cloud.Pick("availability zone", zone, known)
			}
			r.found(at, err)
		}
	}
}

func (r *resolver) volumes(ctx context.Context) {
	checked := map[string]bool{"": true}
	for _, group := range r.was.Settings.Groups {
		for _, v := range r.was.Settings.Volumes(group.Name) {
			checked[v.Type] = true
		}
	}
	for _, group := range r.want.Settings.Groups {
		for _, v := range r.want.Settings.Volumes(group.Name) {
			if checked[v.Type] || !r.cloud.HasVolumes() {
				continue
			}
			checked[v.Type] = true
			types, err := r.cloud.VolumeTypes(ctx)
			if err == nil {
				_, err = cloud.Pick("volume type", v.Type, types)
			}
			r.found(r.config.VolumePath(group.Name, v.TypeLabel), err)
		}
	}
}

func (r *resolver) keypair(ctx context.Context) {
	at := spec.Path{"template", "keypair_id"}
	if r.config.Keypair != "" {
		at = spec.Path{"keypair"}
	}
	switch name := r.want.Settings.Keypair; {
	case name == "" || !r.Known(spec.Path{"keypair"}):
	case name == r.was.Settings.Keypair:
		r.want.SSHKey = r.was.SSHKey
	default:
		var err error
		r.want.SSHKey, err = r.cloud.PublicKey(ctx, name)
		r.found(at, err)
	}
}

func (r *resolver) securityGroups(ctx context.Context) {
	s := r.want.Settings
	for _, name := range s.SecurityGroups {
		r.securityGroup(ctx, spec.Path{"security_groups"}, name)
	}
	for _, group := range s.Groups {
		for _, name := range group.SecurityGroups {
			r.securityGroup(ctx, spec.Path{"node_groups", group.Name, "security_groups"}, name)
		}
	}
}

func (r *resolver) securityGroup(ctx context.Context, at spec.Path, name string) {
	r.resolve(at, name, r.was.SecurityGroups, r.want.SecurityGroups, func() (string, error) {
		group, err := r.cloud.FindSecurityGroup(ctx, name)
		if err != nil {
			return "", err
		}
		whole, err := r.cloud.GetSecurityGroup(ctx, group.ID)
		if err == nil && !lo.FromPtrOr(whole.Stateful, true) {
			r.Errorf(at, "Stateless security group", "Neutron lets no port have both stateless group %s and the cluster's own, which are stateful. Name a stateful one.", name)
		}
		return group.ID, err
	})
}
