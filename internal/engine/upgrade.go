package engine

import "context"

// Phase is a part of a change in place.
type Phase string

// The first phase changes nothing that runs.
const (
	Download Phase = "download"
	Install  Phase = "install"
)

// Upgrader is the API of an engine whose nodes have a version of their own.
type Upgrader interface {
	// RemovedAPIs names those that clients have asked the masters for, and that a release no longer serves.
	RemovedAPIs(ctx context.Context, masters []string, port int, release string) ([]string, error)
	// SaveSnapshot writes the cluster's data to a new file in the directory.
	SaveSnapshot(ctx context.Context, directory, cluster string) (Snapshot, error)
	// StartBackup has a scheduled backup made now, once for each name. Installer.Unready says how it ends.
	StartBackup(ctx context.Context, name string) error

	// Upgrade starts a phase on a node unless it is under way, and fails until it has succeeded.
	Upgrade(ctx context.Context, cluster Cluster, node Node, phase Phase) error
	// CheckUpgraded fails until the node and its daemons run the new version, and clears away what Upgrade has left.
	CheckUpgraded(ctx context.Context, node, release string) error
}

// Snapshot is a file with a cluster's data.
type Snapshot struct{ Path, SHA256 string }
