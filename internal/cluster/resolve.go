package cluster

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// What kubeadm asks of a master.
	masterCPUs, masterMemoryMiB = 2, 1700
	// userDataSlack allows for longer names and addresses, for larger keys, and for the second set in a rotation.
	userDataSlack = 8 << 10
)

// resolver turns names into IDs. It asks the cloud only about references that
// the cluster has not resolved before, so an image that is retired or uploaded
// again never changes a plan.
type resolver struct {
	spec.Problems
	spec.Unknowns
	cloud  *cloud.Client
	config spec.Cluster
	// was is the zero Desired for a new cluster.
	was, want Desired
	flavors   func() ([]cloud.Flavor, error)
	novaZones func() ([]cloud.Named, error)
	failures  []error
}

// Resolve settles a valid configuration and checks it against the cloud, without
// writing. The record of a new cluster is nil. With unknowns, the result is partial.
func (m Manager) Resolve(ctx context.Context, config spec.Cluster, unknown spec.Unknowns, record *Record) (Desired, spec.Problems, error) {
	r := &resolver{Unknowns: unknown, cloud: m.Cloud, config: config}
	r.flavors = sync.OnceValues(func() ([]cloud.Flavor, error) { return m.Cloud.Flavors(ctx) })
	r.novaZones = sync.OnceValues(func() ([]cloud.Named, error) { return m.Cloud.Zones(ctx) })
	r.want = Desired{Settings: config.Settle(nil), Images: map[string]string{}, Flavors: map[string]string{}, SecurityGroups: map[string]string{}}
	if record != nil {
		r.was, r.want.Settings, r.want.Former = record.Applied, record.Settle(config), record.Applied.Former
		r.want.FlavorNames = record.Applied.FlavorNames
		// An edit that is undone halfway finds the IDs that the remaining nodes have.
		r.was.Images, r.was.Flavors = overlay(record.baseline().Images, r.was.Images), overlay(record.baseline().Flavors, r.was.Flavors)
	}
	for _, group := range r.want.Settings.Groups {
		r.image(ctx, group)
		r.flavor(group)
	}
	r.volumes(ctx)
	r.zones()
	r.keypair(ctx)
	r.securityGroups(ctx)
	r.networks(ctx)
	r.addons(ctx)
	r.volumeZones(ctx)
	r.support(m.now())
	r.keyStorage(record == nil)
	if r.Known(spec.LabelPaths...) {
		r.Problems = append(r.Problems, config.CheckAdmissionPlugins(r.want.Settings)...)
	}
	if len(unknown) == 0 && r.ok() && !r.want.sameAs(r.was) {
		r.userDataSize()
	}
	return r.want, r.Problems, errors.Join(r.failures...)
}

func overlay(below, above map[string]string) map[string]string {
	both := maps.Collect(maps.All(below))
	maps.Copy(both, above)
	return both
}

func (r *resolver) keyStorage(isNew bool) {
	at := spec.Path{"key_storage"}
	switch storage := r.want.Settings.KeyStorage; {
	case storage == spec.KeysInBarbican && !r.cloud.HasSecrets() && storage != r.was.Settings.KeyStorage:
		r.Errorf(at, "No key manager", "The cloud has no Barbican in region %s. Remove key_storage, or bring the keys in keys_wo.", r.cloud.Region)
	case storage == spec.KeysWithUser && isNew && !r.config.BringsKeys:
		r.Errorf(at, "Keys with nowhere to go", "Keys that the provider makes must be kept. Give your own in keys_wo, or remove key_storage.")
	}
}

func (r *resolver) ok() bool { return !r.HasError() && len(r.failures) == 0 }

// found reports whether a look-up succeeded, and otherwise notes why not.
func (r *resolver) found(at spec.Path, err error) bool {
	if lookup, ok := errors.AsType[*cloud.LookupError](err); ok {
		detail := lookup.Error()
		if !lookup.Mock() {
			detail += " If this apply is to make it, refer to it by its ID, which the plan then waits for."
		}
		r.Unresolved(at, detail, lookup.Mock())
	} else if err != nil {
		r.failures = append(r.failures, err)
	}
	return err == nil
}

// resolve fills in now[reference], once, from was or else by asking.
func (r *resolver) resolve(at spec.Path, reference string, was, now map[string]string, ask func() (string, error)) {
	if _, done := now[reference]; done {
		return
	}
	id := was[reference]
	if id == "" {
		var err error
		id, err = ask()
		r.found(at, err)
	}
	now[reference] = id
}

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
	if group.Count == 0 {
		return
	}
	r.resolve(at, group.Flavor, r.was.Flavors, r.want.Flavors, func() (string, error) {
		flavors, err := r.flavors()
		if err != nil {
			return "", err
		}
		flavor, err := cloud.Pick("flavor", group.Flavor, flavors)
		if err == nil {
			r.checkFlavor(at, group, flavor)
		}
		if flavor.ID == group.Flavor {
			r.want.FlavorNames = overlay(r.want.FlavorNames, map[string]string{flavor.ID: flavor.Name})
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
			f.Name, count(f.VCPUs, "core"), f.MemoryMiB, masterCPUs, masterMemoryMiB)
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
			if !r.cloud.HasVolumes() {
				r.Errorf(r.config.VolumePath(group.Name, v.SizeName), "No block storage", "The cloud has no Cinder in region %s. Remove %s.", r.cloud.Region, v.SizeName)
				return
			}
			if checked[v.Type] {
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
	for _, name := range r.want.Settings.SecurityGroups {
		r.resolve(spec.Path{"security_groups"}, name, r.was.SecurityGroups, r.want.SecurityGroups, func() (string, error) {
			group, err := r.cloud.FindSecurityGroup(ctx, name)
			return group.ID, err
		})
	}
}

var standInKeys = sync.OnceValues(func() (engine.Authorities, error) { return engine.NewAuthorities(time.Now()) })

// userDataSize renders each kind of node's document, with stand-in keys and addresses.
func (r *resolver) userDataSize() {
	set, err := standInKeys()
	if !r.found(nil, err) {
		return
	}
	keys := engine.Keys{Authorities: set}
	address := r.want.subnetCIDR().Addr()
	cluster := r.want.told(keys, Endpoints{API: address, PublicAPI: netip.IPv4Unspecified(), Etcd: address})
	nodes := []engine.Node{{Node: r.want.Settings.Node(spec.MasterGroup, 0), Address: address, First: true}}
	for _, group := range r.want.Settings.Groups {
		// A worker's has less than a master's, but for what is the group's own.
		if group.Name == spec.MasterGroup || len(group.Labels)+len(group.NodeLabels)+len(group.NodeTaints) > 0 {
			nodes = append(nodes, engine.Node{Node: r.want.Settings.Node(group.Name, 0), Address: address})
		}
	}
	for _, node := range nodes {
		userData, _, err := r.want.engine().UserData(cluster, node, time.Now())
		if !r.found(nil, err) {
			return
		}
		if size := len(userData) + userDataSlack; size > boot.MaxUserData {
			r.Errorf(spec.Path{"template"}, "User-data too large",
				"The user-data of %s would be %d bytes when compressed, and Nova takes %d. Shorten the template's files, commands or extra_ca_bundle, a driver's manifest, "+
					"or the group's labels and taints: put large files in the image, or fetch them in pre_join_commands.", node.Name, size, boot.MaxUserData)
			return
		}
	}
}
