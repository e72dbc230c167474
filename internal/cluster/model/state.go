package model

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"
)

const (
	// StateFormat is the newest format of a State that this release reads.
	StateFormat = 2
	// PlainFormat is that of one with a single key for Secrets, which every release reads.
	PlainFormat = 1
)

// State is what Terraform's state keeps of a cluster beside its arguments.
type State struct {
	Format    int         `json:"format"`
	Owner     cloud.Owner `json:"owner"`
	ProjectID string      `json:"project_id"`
	Region    string      `json:"region"`
	// Holder is in the lock group's ownership tag for as long as the cluster belongs to this state.
	Holder string `json:"holder"`
	// Provisioned is set once an API server has answered. From then on etcd holds a user's data.
	Provisioned bool `json:"served"`
	// Creating is set until an apply has brought the whole cluster up.
	Creating bool `json:"creating,omitempty"`
	// Escrowed means that Barbican has a copy of keys that are to be only in the state.
	Escrowed bool        `json:"escrowed,omitempty"`
	Keys     engine.Keys `json:"keys"`

	// LabelDefaults are those of the release that made the cluster, or that took it to its minor version of Kubernetes.
	LabelDefaults label.Values `json:"label_defaults"`
	// Applied is what the last apply worked towards.
	Applied Spec `json:"applied"`
	// Previous is the last Spec that was fully reached, and nil once Applied is.
	Previous *Spec `json:"previous,omitempty"`
	// PreviousDefaults are its LabelDefaults, if an upgrade has changed those.
	PreviousDefaults label.Values `json:"previous_label_defaults,omitempty"`
	// Midway is set from the start of an apply until one succeeds.
	Midway bool `json:"unfinished,omitempty"`
	// Restored is the ID of the snapshot that the argument restore has been used for.
	Restored string `json:"restored,omitempty"`
	// Restores counts the restores that were begun.
	Restores int `json:"restores,omitempty"`
	// AdminRotations has every text that admin_rotation has had.
	AdminRotations []string `json:"admin_rotations,omitempty"`
	// Rewritten names the key that every Secret is known to be encrypted with.
	Rewritten string `json:"rewritten,omitempty"`
	// DroppedCAs is set from when a rotation drops a set of CAs until aggregated API servers are known to have dropped it too.
	DroppedCAs bool `json:"dropped_cas,omitempty"`
	// LastingAdminCA is the ID of the CAs that signed an administrator in kubeadm's group, whom no admin_rotation revokes.
	LastingAdminCA string `json:"lasting_admin_ca,omitempty"`
	// Endpoints are in the nodes' certificates and files, so they cannot move.
	Endpoints Endpoints `json:"endpoints"`
	// OnOVN is set once the cloud's default Octavia provider has turned out to be OVN.
	OnOVN bool `json:"on_ovn,omitempty"`
	// Additions has those that an apply has begun to take off some group, until one has succeeded.
	Additions
	// Boots has the servers, by ID, that have not been seen to finish booting.
	Boots map[string]Boot `json:"boots,omitempty"`
	// BootErrors has what the consoles have said of those that failed.
	BootErrors map[string]string `json:"boot_errors,omitempty"`

	// Installed is what the API last said of the add-ons, which counts while it is out of reach.
	Installed engine.Installed `json:"installed,omitzero"`
	// Retiring has the credentials that were replaced and not yet revoked. They may be another user's, whom nobody can list.
	Retiring []engine.Credential `json:"retiring,omitempty"`

	// NoTags is set once Neutron has refused to tag.
	NoTags bool `json:"no_tags,omitempty"`
}

// Endpoints are a cluster's fixed addresses. All but API may be absent.
type Endpoints struct {
	API       netip.Addr `json:"api,omitzero"`
	PublicAPI netip.Addr `json:"public_api,omitzero"`
	Etcd      netip.Addr `json:"etcd,omitzero"`
	IPv6API   netip.Addr `json:"ipv6_api,omitzero"`
}

// SetKeys keeps a release that knows of one key for Secrets from making a master that has lost the others.
func (s *State) SetKeys(keys engine.Keys) {
	if s.Keys = keys; len(keys.DataKeyNames) > 0 {
		s.Format = StateFormat
	}
}

// Created reports whether the cluster has ever been whole.
func (s *State) Created() bool { return s.Provisioned && !s.Creating }

// Baseline is the last Spec that was fully reached.
func (s *State) Baseline() Spec { return *cmp.Or(s.Previous, &s.Applied) }

// RetireCredentials records that those which the holders use are about to be forgotten.
func (s *State) RetireCredentials(holders ...engine.Holder) {
	for _, holder := range holders {
		if old := *s.Installed.CredentialOf(holder); old.UserID != "" && !slices.Contains(s.Retiring, old) {
			s.Retiring = append(s.Retiring, old)
		}
	}
}

// Settle fills a configuration in with the cluster's own defaults.
func (s *State) Settle(config spec.Cluster) spec.Settings {
	// Going back would give the administrators who were revoked their rights again.
	config.AdminRotation = cmp.Or(config.AdminRotation, s.Applied.Settings.AdminRotation)
	return config.Settle(s.defaultsAt(config.Release(s.LabelDefaults)))
}

// defaultsAt settles the defaults that go with a minor version of Kubernetes when the cluster
// comes to it. They then stay, whatever a later release of the provider has for that minor.
func (s *State) defaultsAt(release string) label.Values {
	minor := versions.MinorOf(release)
	moves := s.Applied.minor() != "" && minor != s.Applied.minor()
	switch {
	case moves && minor != s.Baseline().minor():
		return spec.DefaultsAt(s.LabelDefaults, release)
	case moves && s.PreviousDefaults != nil:
		return s.PreviousDefaults // an upgrade is being undone
	default:
		return s.LabelDefaults
	}
}

// keepDefaults records those that want was settled with. A profile or an add-on that is newer than the cluster keeps its own from its first use on.
func (s *State) keepDefaults(want Spec) {
	if s.Previous != nil && s.Previous.minor() == s.Applied.minor() && want.minor() != s.Applied.minor() {
		s.PreviousDefaults = s.LabelDefaults
	}
	s.LabelDefaults = s.defaultsAt(want.Settings.Labels[spec.KubeTag])
	if want.Settings.Production() {
		s.LabelDefaults = lo.Assign(s.LabelDefaults, label.Values{spec.Profile: want.Settings.Labels[spec.Profile]})
	}
	for _, l := range addon.Labels() {
		if l.Default != "" && want.Settings.Labels[l.Name] != "" {
			s.LabelDefaults = lo.Assign(s.LabelDefaults, map[string]string{l.Name: l.DefaultOr(s.LabelDefaults[l.Name])})
		}
	}
}
