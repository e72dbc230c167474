package engine

import (
	"maps"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// State is what the API says of a cluster.
type State struct {
	Nodes     map[string]NodeState `json:"nodes"`
	Published string               `json:"published,omitempty"`
	// At is the time on the cluster's own clock, which its nodes' times are to be compared with.
	At time.Time `json:"at,omitzero"`
	Installed
	Backups Backups `json:"backups,omitzero"`
}

// Backups is how the scheduled ones stand.
type Backups struct {
	// Began is when they were switched on, and Saved when one last succeeded.
	Began time.Time `json:"began"`
	Saved time.Time `json:"saved,omitzero"`
	// Failure says why the last one that ended has failed, if it has.
	Failure string `json:"failure,omitempty"`
}

// Installed is what the provider has put into a cluster through its API.
type Installed struct {
	// Addons has each one's spec hash, which is empty for one that is unfinished or has drifted.
	Addons     map[string]string `json:"addons,omitempty"`
	Credential Credential        `json:"credential,omitzero"`
	// NodesCredential is the node controller's own.
	NodesCredential Credential `json:"nodes_credential,omitzero"`
}

// Holder is who has a credential. It names the Secret with the only lasting copy beside theirs, and is a stored format.
type Holder string

// The holders.
const (
	Addons         Holder = "bay-cloud-credential"
	NodeController Holder = "bay-nodes-credential"
)

// Holders lists them.
var Holders = []Holder{Addons, NodeController}

// CredentialOf returns where a holder's is.
func (i *Installed) CredentialOf(holder Holder) *Credential {
	if holder == NodeController {
		return &i.NodesCredential
	}
	return &i.Credential
}

// Credential is an application credential. Its secret is only ever stored in the cluster.
type Credential struct {
	ID     string `json:"id"`
	Secret string `json:"-"`
	// UserID is whose it is, if the provider has made it.
	UserID string `json:"user_id,omitempty"`
	// Rotation is the value of credential_rotation that it was made for.
	Rotation string `json:"rotation,omitempty"`
}

// NodeState is what the API says of a node.
type NodeState struct {
	Ready bool `json:"ready"`
	// Since is when Ready last changed.
	Since time.Time `json:"since"`
	// BootedServer is the last server that finished booting as this node.
	BootedServer string `json:"booted_server,omitempty"`
	// ServerID is that in the providerID, if any, which cannot change.
	ServerID string `json:"server_id,omitempty"`
	// BootID changes each time that the machine starts.
	BootID string `json:"boot_id,omitempty"`
	// Runtime is the container runtime and its version, as containerd://2.3.7.
	Runtime string `json:"runtime,omitempty"`
	// Expires is when a master that renews its own certificates has said that they end.
	Expires time.Time `json:"expires,omitzero"`
	// Deleting means that a finalizer holds the Node, as Karpenter's does during a drain.
	Deleting bool `json:"deleting,omitempty"`
	// Cordoned is set only if the provider did that.
	Cordoned bool `json:"cordoned,omitempty"`
	// Pods counts those that a drain would move, in all namespaces.
	Pods int `json:"pods,omitempty"`
	// Unfiltered means that the pod which enforces NetworkPolicy there is not ready.
	Unfiltered bool `json:"unfiltered,omitempty"`

	spec.LabelsAndTaints
	Managed []string `json:"managed,omitempty"`
}

// Managed lists labels by their keys and taints by their IDs, which have a colon.
func Managed(set spec.LabelsAndTaints) []string {
	names := slices.Collect(maps.Keys(set.NodeLabels))
	for _, taint := range set.NodeTaints {
		names = append(names, taint.ID())
	}
	slices.Sort(names)
	return names
}

// Edits says what would give a node the labels and taints wanted. Those of others stay.
func (n NodeState) Edits(want spec.LabelsAndTaints) []string {
	var edits []string
	for _, key := range slices.Sorted(maps.Keys(want.NodeLabels)) {
		if have, ok := n.NodeLabels[key]; !ok || have != want.NodeLabels[key] || !slices.Contains(n.Managed, key) {
			edits = append(edits, "label "+key+"="+want.NodeLabels[key])
		}
	}
	for _, taint := range want.NodeTaints {
		if !slices.Contains(n.NodeTaints, taint) || !slices.Contains(n.Managed, taint.ID()) {
			edits = append(edits, "taint "+taint.String())
		}
	}
	for _, name := range n.Managed {
		if !slices.Contains(Managed(want), name) {
			edits = append(edits, "drop "+name)
		}
	}
	return edits
}
