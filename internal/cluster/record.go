package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/engines"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// RecordFormat is the newest format of a Record that this release reads, and the one it writes.
const RecordFormat = 1

// Record is what Terraform's state keeps of a cluster beside its arguments.
type Record struct {
	Format    int         `json:"format"`
	Owner     cloud.Owner `json:"owner"`
	ProjectID string      `json:"project_id"`
	Region    string      `json:"region"`
	// Holder is in the anchor's mark for as long as the cluster belongs to this state.
	Holder string `json:"holder"`
	// Served is set once an API server has answered. From then on etcd holds a user's data.
	Served bool `json:"served"`
	// Creating is set until an apply has brought the whole cluster up.
	Creating bool `json:"creating,omitempty"`
	// Escrowed means that Barbican has a copy of keys that are to be only in the state.
	Escrowed bool        `json:"escrowed,omitempty"`
	Keys     engine.Keys `json:"keys"`

	// LabelDefaults are those of the release that made the cluster, or that took it to its minor version of Kubernetes.
	LabelDefaults label.Values `json:"label_defaults"`
	// Applied is what the last apply worked towards.
	Applied Desired `json:"applied"`
	// Previous is the last Desired that was fully reached, and nil once Applied is.
	Previous *Desired `json:"previous,omitempty"`
	// PreviousDefaults are its LabelDefaults, if an upgrade has changed those.
	PreviousDefaults label.Values `json:"previous_label_defaults,omitempty"`
	// Midway is set from the start of an apply until one succeeds.
	Midway bool `json:"unfinished,omitempty"`
	// Restored is the checksum of the snapshot that the argument restore has been used for.
	Restored string `json:"restored,omitempty"`
	// Endpoints are in the nodes' certificates and files, so they cannot move.
	Endpoints Endpoints `json:"endpoints"`
	// OnOVN is set once the cloud's default Octavia provider has turned out to be OVN.
	OnOVN bool `json:"on_ovn,omitempty"`
	// AddedGroups has every security group of the user's that was put on the ports,
	// which tells one that is no longer wanted from one that someone else added.
	AddedGroups []string `json:"added_groups,omitempty"`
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

	// Seen is the last observation, from which a plan is made without the cloud.
	// It is stored apart, as it changes with every refresh and can be made again.
	Seen *Inventory `json:"-"`

	// promised is what the plan has settled, and a later look at the cluster must not change.
	promised struct {
		leaving []string
		renewed *engine.Keys
		// next are the authorities that a rotation has made.
		next engine.Authorities
		// skipsAddons means that a new cluster's API is out of reach.
		skipsAddons bool
		// revoked has the credentials that this operation is done with.
		revoked []string
		// keepsRetiredKeys means that Barbican has refused to delete some.
		keepsRetiredKeys bool
		// keepsEscrow means the same of the copy from the Create.
		keepsEscrow bool
		// withoutAPI means that the plan was made without the cluster's API, and expectsAPI that this should answer.
		withoutAPI, expectsAPI bool
		// quotasChecked means that the quotas have been checked already.
		quotasChecked bool
		// holdsRepairs means that all that is left to do may be damage, which repair = false leaves alone.
		holdsRepairs bool
		// braked means that the plan has held repairs back, as too many nodes were unhealthy.
		braked bool
		// switchedOff means that a service's traffic to a worker has been stopped, and leavesServices that this has failed.
		switchedOff, leavesServices bool
		// existing has the IDs of the credentials, secrets and ports that there were before the apply.
		existing map[string]bool
	}
}

// Created reports whether the cluster has ever been whole.
func (r *Record) Created() bool { return r.Served && !r.Creating }

// predates reports whether a credential, a secret or a port is from before the apply, and not one that this has made.
func (r *Record) predates(id string) bool {
	return r.promised.existing == nil || r.promised.existing[id]
}

// baseline is the last Desired that was fully reached.
func (r *Record) baseline() Desired { return *cmp.Or(r.Previous, &r.Applied) }

// Saw takes an observation in. The cloud's word that the cluster has served is enough.
func (r *Record) Saw(seen *Inventory) {
	r.Seen, r.Served = seen, r.Served || seen.SecurityGroups.Get(roleMasters).Mark.Served
}

// heard takes in what the API has said, or nil.
func (r *Record) heard(state *engine.State) {
	if r.Seen.Cluster = state; state != nil {
		if state.Credential.ID != r.Installed.Credential.ID {
			r.retire()
		}
		r.Installed = engine.Installed{Addons: maps.Clone(state.Addons), Credential: state.Credential}
	}
}

// Endpoints are a cluster's fixed addresses. PublicAPI and Etcd may be absent.
type Endpoints struct {
	API       netip.Addr `json:"api,omitzero"`
	PublicAPI netip.Addr `json:"public_api,omitzero"`
	Etcd      netip.Addr `json:"etcd,omitzero"`
}

// Desired is a cluster's settings with what their references were found to mean.
type Desired struct {
	Settings spec.Settings `json:"settings"`
	// Images, Flavors and SecurityGroups have the ID for each name or ID as the user wrote it.
	Images         map[string]string `json:"images"`
	Flavors        map[string]string `json:"flavors"`
	SecurityGroups map[string]string `json:"security_groups,omitempty"`
	// FlavorNames has the name of each flavor that was given by its ID.
	FlavorNames       map[string]string `json:"flavor_names,omitempty"`
	SSHKey            string            `json:"ssh_key,omitempty"`
	ExternalNetworkID string            `json:"external_network_id,omitempty"`
	Lent              LentSubnet        `json:"lent,omitzero"`
	// Former has, for the ID of an image or a flavor, the retired ones that it has succeeded.
	Former map[string][]string `json:"former,omitempty"`
	// AuthURL is where add-ons sign in.
	AuthURL string `json:"auth_url,omitempty"`
	// CinderLacksZones is how the workers' zones stood when the Cinder driver was switched on.
	CinderLacksZones bool `json:"cinder_lacks_zones,omitempty"`

	CredentialSecret string  `json:"-"`
	Brought          Brought `json:"-"`
}

// LentSubnet is a subnet that the cluster uses and does not own.
type LentSubnet struct {
	NetworkID string       `json:"network_id"`
	ID        string       `json:"id"`
	CIDR      netip.Prefix `json:"cidr"`
}

func (d Desired) engine() engine.Engine { return engines.Of(d.Settings) }

func (d Desired) traits() engine.Traits { return d.engine().Traits(d.Settings) }

func (d Desired) subnetCIDR() netip.Prefix {
	if d.Settings.LentNetwork() {
		return d.Lent.CIDR
	}
	return d.Settings.Labels.CIDR(spec.SubnetRange)
}

func (d Desired) sameAs(other Desired) bool {
	a, _ := json.Marshal(d) // plain data cannot fail
	b, _ := json.Marshal(other)
	return string(a) == string(b)
}
