package model

import (
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// InFlight is what one operation has decided or found out. It is never stored.
type InFlight struct {
	Pinned

	// NextKeys are those that a rotation has made.
	NextKeys engine.CAs
	// UnusedCredential is made for the first holder in a new cluster, and not in it yet.
	UnusedCredential engine.Credential
	// Revoked has the credentials that the operation is done with.
	Revoked []string
	// HoldsRepairs means that all that is left to do may be drift, which repair = false leaves alone.
	HoldsRepairs bool
	// QuotasChecked spares a new cluster a second check.
	QuotasChecked bool
	// Saved means that the snapshot before an upgrade has been taken.
	Saved bool
	// SkipsAddons means that a new cluster's API is out of reach.
	SkipsAddons bool
	// KeepsRetiredKeys and KeepsEscrow mean that Barbican has refused to delete those.
	KeepsRetiredKeys, KeepsEscrow bool
	// SwitchedTraffic means that a service has lost or gained a worker, and LeavesServices that this has failed.
	SwitchedTraffic, LeavesServices bool

	// GroupSubnets means that the operation may meet ports on networks which the Spec does not name.
	GroupSubnets bool
	// Ungrouped has the groups of which Nova's quota has kept a worker out of a server group.
	Ungrouped sync.Map

	// Destroying makes an observation look even where the State knows of nothing.
	Destroying bool
	// ClearedObjects and ClearedVolumes say which leftovers a destroy is done with, as no observation shows them.
	ClearedObjects, ClearedVolumes bool
	// NodeVolumes has the role of each volume that is to go with its server, by ID.
	NodeVolumes map[string]string

	mu sync.Mutex
}

// Pinned is what the plan that the user was shown has decided, and a later observation must not change.
type Pinned struct {
	Leaving, NewServers Nodes
	// Renewed has the clients' new certificates.
	Renewed *engine.Keys
	// WithoutAPI means that the plan was made without the cluster's API, and ExpectsAPI that this should answer.
	WithoutAPI, ExpectsAPI bool
	// ShortCircuited means that repairs were held back, as too many nodes were unhealthy.
	ShortCircuited bool
	// Existing has the IDs of the credentials, secrets and ports that there were before the apply.
	Existing map[string]bool
}

// Predates reports whether a credential, a secret or a port is from before the apply, and not one that this has made.
func (p *Pinned) Predates(id string) bool { return p.Existing == nil || p.Existing[id] }
