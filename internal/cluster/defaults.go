package cluster

import (
	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

// Settle fills a configuration in with the cluster's own defaults.
func (r *Record) Settle(config spec.Cluster) spec.Settings {
	return config.Settle(r.defaultsAt(config.Release(r.LabelDefaults)))
}

// defaultsAt settles the defaults that go with a minor version of Kubernetes when the cluster
// comes to it. They then stay, whatever a later release of the provider has for that minor.
func (r *Record) defaultsAt(release string) label.Values {
	minor := versions.MinorOf(release)
	moves := r.Applied.minor() != "" && minor != r.Applied.minor()
	switch {
	case moves && minor != r.baseline().minor():
		return spec.DefaultsAt(r.LabelDefaults, release)
	case moves && r.PreviousDefaults != nil:
		return r.PreviousDefaults // an upgrade is being undone
	default:
		return r.LabelDefaults
	}
}

// minor is that of the masters' Kubernetes, if they run that.
func (d Desired) minor() string { return versions.MinorOf(d.Settings.Labels[spec.KubeTag]) }

// keepDefaults notes those that want was settled with. An add-on that is newer than the cluster keeps its own from its first use on.
func (r *Record) keepDefaults(want Desired) {
	if r.Previous != nil && r.Previous.minor() == r.Applied.minor() && want.minor() != r.Applied.minor() {
		r.PreviousDefaults = r.LabelDefaults
	}
	r.LabelDefaults = r.defaultsAt(want.Settings.Labels[spec.KubeTag])
	for _, l := range addon.Labels() {
		if l.Default != "" && want.Settings.Labels[l.Name] != "" {
			r.LabelDefaults = overlay(r.LabelDefaults, map[string]string{l.Name: l.DefaultOr(r.LabelDefaults[l.Name])})
		}
	}
}
