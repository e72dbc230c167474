// Package resolve turns a valid configuration into a model.Spec: names into IDs, checked against the cloud.
package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/preflight"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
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
	site   preflight.Site
	config spec.Cluster
	// was is the zero model.Spec for a new cluster.
	was, want model.Spec
	flavors   func() ([]cloud.Flavor, error)
	novaZones func() ([]cloud.Named, error)
	failures  []error
}

// Spec settles a valid configuration and checks it against the cloud, without
// writing. The state of a new cluster is nil. With unknowns, the result is partial.
func Spec(ctx context.Context, m task.Options, config spec.Cluster, unknown spec.Unknowns, state *model.State) (model.Spec, spec.Problems, error) {
	r := &resolver{Unknowns: unknown, cloud: m.Cloud, site: preflight.Site{Client: m.Cloud}, config: config}
	r.flavors = sync.OnceValues(func() ([]cloud.Flavor, error) { return m.Cloud.Flavors(ctx) })
	r.novaZones = sync.OnceValues(func() ([]cloud.Named, error) { return m.Cloud.Zones(ctx) })
	r.want = model.Spec{Settings: config.Settle(nil), Images: map[string]string{}, Flavors: map[string]string{}, SecurityGroups: map[string]string{}}
	if state != nil {
		r.was, r.want.Settings, r.want.Former = state.Applied, state.Settle(config), state.Applied.Former
		r.want.FlavorNames = state.Applied.FlavorNames
		// An edit that is undone halfway finds the IDs that the remaining nodes have.
		r.was.Images, r.was.Flavors = lo.Assign(state.Baseline().Images, r.was.Images), lo.Assign(state.Baseline().Flavors, r.was.Flavors)
	}
	r.binding(ctx, state == nil)
	r.cloudFeatures(ctx)
	if r.has(ctx, preflight.ServerTags) {
		for _, group := range r.want.Settings.Groups {
			r.image(ctx, group)
			r.flavor(group)
		}
		r.zones()
		r.keypair(ctx)
		r.volumeZones(ctx)
	}
	if r.has(ctx, preflight.SecurityGroups) {
		r.securityGroups(ctx)
	}
	r.volumes(ctx)
	r.networks(ctx)
	r.ipv6(ctx)
	r.existingRouter(ctx)
	r.attachments(ctx)
	r.octavia(ctx, state != nil && state.OnOVN)
	r.addons(ctx)
	r.support(m.Now())
	if r.want.Settings.KeyStorage == spec.KeysWithUser && state == nil && !config.SuppliesKeys {
		r.Errorf(spec.Path{"key_storage"}, "Keys with nowhere to go", "Keys that the provider makes must be kept. Give your own in keys_wo, or remove key_storage.")
	}
	if r.Known(spec.LabelPaths...) {
		r.Problems = slices.Concat(r.Problems, config.CheckAdmissionPlugins(r.want.Settings), config.CheckProfile(r.want.Settings), config.CheckAddons(r.want.Settings, unknown),
			config.CheckController(r.want.Settings))
	}
	if len(unknown) == 0 && r.ok() && !r.want.Equal(r.was) {
		r.userDataSize()
	}
	return r.want, r.Problems, errors.Join(r.failures...)
}

func (r *resolver) ok() bool { return !r.HasError() && len(r.failures) == 0 }

// found reports whether a look-up succeeded, and otherwise records why not.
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

// support warns of each version of Kubernetes that upstream has left behind, or that this release has never run.
func (r *resolver) support(now time.Time) {
	s := r.want.Settings
	warn := func(at spec.Path, release string) {
		switch minor, known := versions.Of(release); {
		case !known:
			r.Warnf(at, "Kubernetes "+versions.MinorOf(release)+" is newer than this provider",
				"This release of the provider has run Kubernetes up to %s, and kubeadm may have changed since. Upgrade the provider, or try %s on a cluster that you can lose.",
				versions.Newest().Name, release)
		case minor.Ended(now):
			r.Warnf(at, "Kubernetes "+minor.Name+" is past its end of life",
				"It has had no security fixes since %s. Set the label %s to a later version, such as %s.",
				minor.EndOfLife, spec.KubeTag, versions.Default.Release)
		}
	}
	release := s.Labels[spec.KubeTag]
	if release == "" || !r.Known(spec.LabelPaths...) {
		return
	}
	warn(r.config.LabelPath(spec.KubeTag), release)
	for _, group := range s.Groups {
		if own := s.LabelsOf(group.Name)[spec.KubeTag]; versions.MinorOf(own) != versions.MinorOf(release) {
			warn(spec.Path{"node_groups", group.Name, "labels"}, own)
		}
	}
}

var standInKeys = sync.OnceValues(func() (keys engine.Keys, err error) {
	if keys.CAs, err = engine.NewCAs(time.Now()); err != nil {
		return keys, err
	}
	return keys.WithNewDataKey()
})

// userDataSize renders each kind of node's document, with stand-in keys and addresses.
func (r *resolver) userDataSize() {
	keys, err := standInKeys()
	if !r.found(nil, err) {
		return
	}
	address := r.want.SubnetCIDR().Addr()
	cluster := r.want.ForNodes(keys, model.Endpoints{API: address, PublicAPI: netip.IPv4Unspecified(), Etcd: address})
	nodes := []engine.Node{{Node: r.want.Settings.Node(spec.MasterGroup, 0), Address: address, First: true}}
	for _, group := range r.want.Settings.Groups {
		// A worker's has less than a master's, but for what is the group's own.
		if group.Name == spec.MasterGroup || len(group.Labels)+len(group.NodeLabels)+len(group.NodeTaints)+len(group.Files)+len(group.PreJoinCommands)+len(group.PostJoinCommands) > 0 {
			nodes = append(nodes, engine.Node{Node: r.want.Settings.Node(group.Name, 0), Address: address})
		}
	}
	for _, node := range nodes {
		if cluster.Addons = nil; node.First && r.was.Settings.Name == "" {
			cluster.Addons, err = model.New(model.State{Applied: r.want}).AddonsAtBoot(false)
			r.found(nil, err)
		}
		userData, _, err := r.want.Engine().UserData(cluster, node, time.Now())
		if !r.found(nil, err) {
			return
		}
		if size := len(userData) + userDataSlack; size > boot.MaxUserData {
			r.Errorf(spec.Path{"template"}, "User-data too large",
				"The user-data of %s would be %d bytes when compressed, and Nova takes %d. Shorten the template's files, commands or extra_ca_bundle, a driver's manifest, "+
					"or what is the group's own: put large files in the image, or fetch them in pre_join_commands.", node.Name, size, boot.MaxUserData)
			return
		}
	}
}

// Again makes sure, before the first write, that the IDs which an apply is about
// to use still exist. Where one is gone, its name is resolved anew, for new nodes
// only. A cluster that was never provisioned holds on to no ID.
func Again(ctx context.Context, m task.Options, state *model.State, want model.Spec, newNodes model.Nodes) (model.Spec, error) {
	want.Images, want.Flavors, want.SecurityGroups = maps.Clone(want.Images), maps.Clone(want.Flavors), maps.Clone(want.SecurityGroups)
	want.Former = maps.Collect(maps.All(want.Former))
	var failures []error
	checked := map[[2]string]bool{}
	check := func(kind, reference string, pins map[string]string, find func(context.Context, string) (cloud.Named, error)) {
		if checked[[2]string{kind, reference}] {
			return
		}
		checked[[2]string{kind, reference}] = true
		if state.Provisioned {
			if _, err := find(ctx, pins[reference]); !cloud.Unresolved(err) {
				failures = append(failures, err)
				return
			}
		}
		found, err := find(ctx, reference)
		if err != nil {
			failures = append(failures, fmt.Errorf("the cluster needs its %s (it was %s) again: %w", kind, pins[reference], err))
			return
		}
		if state.Provisioned {
			want.Former[found.ID] = append([]string{pins[reference]}, want.Former[pins[reference]]...)
			m.Warn("The cluster's "+kind+" was replaced", fmt.Sprintf("The %s %s is gone. From now on %q stands for %s.", kind, pins[reference], reference, found.ID))
		}
		pins[reference] = found.ID
	}
	flavor := func(ctx context.Context, reference string) (cloud.Named, error) {
		flavors, err := m.Cloud.Flavors(ctx)
		if err != nil {
			return cloud.Named{}, err
		}
		found, err := cloud.Pick("flavor", reference, flavors)
		return found.Named, err
	}

	for _, node := range newNodes {
		check("image", node.Image, want.Images, m.Cloud.FindImage)
		check("flavor", node.Flavor, want.Flavors, flavor)
	}
	for _, name := range slices.Sorted(maps.Keys(want.SecurityGroups)) {
		check("security group", name, want.SecurityGroups, m.Cloud.FindSecurityGroup)
	}
	return want, errors.Join(failures...)
}
