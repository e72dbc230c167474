// Package engine says what a container engine must do for a cluster to be built and
// changed on it, and holds what all engines share: a cluster's keys, and its state.
package engine

import (
	"context"
	"net/netip"
	"net/url"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/pki"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Prefix begins the names of the provider's labels and annotations.
const Prefix = "terraform-provider-bay/"

// Engine is one value of a template's coe.
type Engine interface {
	// Traits are what the cloud and the messages must know of it.
	Traits(spec.Settings) Traits
	// UserData returns a node's cloud-init document and the key to its sealed part.
	UserData(cluster Cluster, node Node, now time.Time) (userData []byte, key string, err error)
	// MayHaveServed reports whether a first master whose boot failed at that step had started the cluster.
	MayHaveServed(step string) bool
	// Connect prepares a client for the API at server. Without a proxy URL, it follows HTTPS_PROXY and NO_PROXY.
	Connect(server string, keys Keys, proxy *url.URL) (API, error)
}

// Traits describe an engine.
type Traits struct {
	// Scheme is that of the API's URL.
	Scheme string
	// ReadyPath answers 200, to anyone, once a master can take requests. Without one, an open port counts.
	ReadyPath string
	// Peers are open between all nodes, and Masters on the masters to all nodes.
	Peers, Masters []Ports
	// Store is the TCP range on which masters alone talk to each other, if any. Clients use its first port.
	Store Ports
	// StoreName names, in messages, what holds the cluster's data.
	StoreName string
	// Recovery is a sentence on what to do when that is lost.
	Recovery string
}

// Ports is a range of ports.
type Ports struct {
	Protocol    string
	First, Last int
}

// Cluster is what all nodes of a cluster are told.
type Cluster struct {
	Settings spec.Settings
	Keys     Keys
	SSHKey   string
	Region   string
	// Created is false for the nodes of a new cluster.
	Created bool
	// Subnets has the range of each that nodes are on.
	Subnets []string
	// API is where nodes reach the API: the load balancer, or the one master.
	API netip.AddrPort
	// PublicAPI and Etcd are the API's floating IP and etcd's load balancer, if any.
	PublicAPI, Etcd netip.Addr
	// IPv6API is its second address, in a dual-stack cluster.
	IPv6API netip.Addr
	// Masters are the addresses that masters have as the node is made.
	Masters []netip.Addr
	// Published stands for the settings that masters write into the cluster.
	Published string
	// Addons are for the first master of a new cluster to install.
	Addons []Addon
	// Fetcher is for a master that restores a scheduled backup.
	Fetcher Fetcher
	// Issuer, if set, makes a worker's certificates in place of the CA's key.
	Issuer func(pki.Request) (pki.Pair, error)
}

// Issue makes a key and a certificate for a node.
func (c Cluster) Issue(request pki.Request, now time.Time) (pki.Pair, error) {
	if c.Issuer != nil {
		return c.Issuer(request)
	}
	return c.Keys.CA.Issue(request, now)
}

// Fetcher is an image, and the files with which it fetches a backup.
type Fetcher struct {
	Image string
	Files map[string]string
}

// Addon is an add-on's objects, and the hash of the settings that they are made from.
type Addon struct {
	Name, SpecHash string
	Manifest       []byte
}

// Node is a node about to boot.
type Node struct {
	spec.Node
	Address netip.Addr
	// IPv6 is its second address, in a dual-stack cluster. Its subnet may have no gateway.
	IPv6        netip.Prefix
	IPv6Gateway netip.Addr
	// FlavorName is that in Nova, however the user has named the flavor.
	FlavorName string
	// Claimed means that an autoscaler waits for the node.
	Claimed bool
	// First makes the node start a new cluster. Every other node joins.
	First bool
	// Restore makes the first node start from the snapshot in the settings.
	Restore bool
}

// API is a running cluster, as its administrator sees it. Every call can be repeated, and
// one about a node that is not there succeeds.
type API interface {
	// Nodes returns the state of every node, by name, without the number of its pods.
	Nodes(ctx context.Context) (map[string]NodeState, error)
	// Look returns all that a plan needs, and gives up within seconds.
	Look(ctx context.Context) (*State, error)

	// Cordon keeps new pods off a node.
	Cordon(ctx context.Context, node string) error
	// Uncordon undoes Cordon. A node that someone else has cordoned stays so.
	Uncordon(ctx context.Context, node string) error
	// Drain moves a cordoned node's pods, and returns when they are gone and their volumes detached. It looks again after
	// each pause until ctx ends, and names the pods that nothing will make again.
	Drain(ctx context.Context, node string, ready bool, pause time.Duration) (unmanaged []string, err error)
	// Holdouts says, for each pod and volume that a drain has left on a node, what keeps it there.
	Holdouts(ctx context.Context, node string) ([]string, error)
	// Forget makes the cluster forget a node that has no server, and frees its name.
	Forget(ctx context.Context, node string) error
	// SetLabelsAndTaints makes the edits that NodeState.Edits lists.
	SetLabelsAndTaints(ctx context.Context, node string, want spec.LabelsAndTaints) error

	// CheckControlPlane fails unless the programs of a master all work.
	CheckControlPlane(ctx context.Context, master string) error
	// Store returns the replicated store as one master has it.
	Store(master string) Store
}

// Store is the store that masters replicate by majority, as one of them has it.
type Store interface {
	// Members lists all members.
	Members(ctx context.Context) ([]Member, error)
	// Check fails unless this master votes and has a quorum behind it. It returns the leader's ID.
	Check(ctx context.Context) (leader string, err error)
	// HandOver makes another member the leader, if this one is.
	HandOver(ctx context.Context, to Member) error
	// Remove takes another member out.
	Remove(ctx context.Context, member Member) error
}

// Member is a member of a Store. One that has never started has no name.
type Member struct {
	ID, Name string
	// Address is where the other members reach it.
	Address netip.Addr
	// Learner means that it does not vote yet.
	Learner bool
}

// Installer is the API of an engine that has add-ons.
type Installer interface {
	// Install makes an add-on's objects those of the manifest, and records the spec hash once they are.
	Install(ctx context.Context, addon Addon) error
	// Uninstall deletes them.
	Uninstall(ctx context.Context, addon string) error
	// Unready says what keeps an add-on from working, if anything, and whether waiting is of no use.
	Unready(ctx context.Context, addon string) (why string, stuck bool, err error)

	// Violations names, for each namespace that has any, pods that a Pod Security Standard would refuse as the default.
	Violations(ctx context.Context, standard string) ([]string, error)

	// RewriteSecrets has every Secret encrypted with the key that is in use.
	RewriteSecrets(ctx context.Context) error
	// ForgetOldCAs leaves aggregated API servers with only those CAs that the masters trust now.
	ForgetOldCAs(ctx context.Context) error

	// Credential returns the cloud credential that the cluster keeps for a holder, or the zero one.
	Credential(ctx context.Context, holder Holder) (Credential, error)
	// KeepCredential stores it. The zero one deletes it.
	KeepCredential(ctx context.Context, holder Holder, credential Credential) error
}

// Permanent is a failure that trying again will not fix.
type Permanent struct{ Err error }

func (r Permanent) Error() string { return r.Err.Error() }
