package engine

import (
	"context"
	"time"
)

// Rotator is the API of an engine whose nodes take other CAs while they run. But for PodsOn, each
// call starts its work unless that is under way, and fails until it has succeeded.
type Rotator interface {
	// PrepareRotation returns the public half of a key that the node has made for its next Rotate alone.
	PrepareRotation(ctx context.Context, cluster Cluster, node Node) (recipient string, err error)
	// Rotate gives the node the cluster's CAs, and certificates from them.
	Rotate(ctx context.Context, cluster Cluster, node Node, recipient string, now time.Time) error
	// CheckCAsPublished fails until a new pod would get the cluster's CAs.
	CheckCAsPublished(ctx context.Context, cluster Cluster) error

	// PodsOn lists those of a node's pods that a controller would make again.
	PodsOn(ctx context.Context, node string) ([]Pod, error)
	// RestartPods has those pods made again, and clears away what Rotate has left.
	RestartPods(ctx context.Context, node string, old []Pod) error
}

// Pod is one that runs on a node.
type Pod struct {
	ID string
	// ReadyFor names its DaemonSet, if it has one and is Ready.
	ReadyFor string
}
