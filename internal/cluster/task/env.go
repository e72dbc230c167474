package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/pki"

	"golang.org/x/sync/semaphore"

	"terraform.local/local/terraform-provider-bay/internal/balancer"
	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// While masters come and go, any call to the cluster can fail for a moment.
const (
	// APITimeout bounds the retries of one call.
	APITimeout = 90 * time.Second
	// APIGrace bounds the wait for an API that should answer.
	APIGrace = 30 * time.Second
	// HealthTimeout bounds the wait for nodes to be healthy.
	HealthTimeout = 5 * time.Minute

	// fewestTries holds even where each takes as long as the whole wait.
	fewestTries = 3
	// serversAtOnce bounds the user-data that is in memory, and leaves the throttle room for other calls.
	serversAtOnce = 6
)

// Options are what a caller gives every operation.
type Options struct {
	Cloud *cloud.Client
	reconcile.Pace
	// WaitForReady makes an apply wait for new nodes, and not only for their servers.
	WaitForReady bool
	// APIProxy, if set, is the way to the cluster's API.
	APIProxy *url.URL
	// Warn tells the user of something once the operation is over.
	Warn func(summary, detail string)
	// Arguments are those that an import is to find if the apply is killed.
	Arguments json.RawMessage
	// DeleteVolumes makes a destroy take the volumes that the cluster has made for its claims.
	DeleteVolumes bool
	// Resident is set for the node controller.
	Resident *Resident
	// CacheFolder is the provider's among the user's, if there is one.
	CacheFolder string
	// Clock, if set, takes the place of the machine's.
	Clock func() time.Time
}

// Resident is how a program that runs in the cluster does without its keys.
type Resident struct {
	API engine.API
	// Issue makes a kubelet's key and certificate.
	Issue func(context.Context, pki.Request) (pki.Pair, error)
	// Balancing is held while services' members change, as the work on several nodes goes on side by side.
	Balancing sync.Mutex
}

// Now returns the time.
func (o Options) Now() time.Time {
	if o.Clock != nil {
		return o.Clock()
	}
	return time.Now()
}

// Octavia makes the calls that change load balancers.
func (o Options) Octavia() balancer.Operator { return balancer.Operator{Cloud: o.Cloud, Pace: o.Pace} }

// RetryFor tries until it succeeds or the time is over, and then returns the last error.
func (o Options) RetryFor(ctx context.Context, limit time.Duration, what string, try func() error) error {
	tries := 0
	return o.Poll(ctx, func() (string, error) {
		start := time.Now()
		err := try()
		tries, limit = tries+1, limit-time.Since(start)
		if err == nil || errors.As(err, &engine.Permanent{}) || (tries >= fewestTries && limit < 0) {
			return "", err
		}
		limit -= reconcile.PollInterval // the pause, whatever the pace makes of it
		return fmt.Sprintf("%s (%s)", what, err), nil
	})
}

// Env is what the steps of one pass work in.
type Env struct {
	Options
	*model.Cluster
	// ReachesAPI is false if the steps must do without the cluster's API.
	ReachesAPI bool
	// CreatingServers is held from the making of a server's user-data until Nova has it.
	CreatingServers *semaphore.Weighted
	// Grouping is held while a server group of workers is made.
	Grouping *sync.Mutex
	// UsersKey returns the signed-in user's public key of the keypair's name, asking once.
	UsersKey func() (string, error)
}

// Env returns one for a cluster.
func (o Options) Env(ctx context.Context, c *model.Cluster) *Env {
	return &Env{
		Options: o, Cluster: c, CreatingServers: semaphore.NewWeighted(serversAtOnce), Grouping: &sync.Mutex{},
		UsersKey: sync.OnceValues(func() (string, error) { return o.Cloud.PublicKey(ctx, c.Spec.Settings.Keypair) }),
	}
}

// SnapshotFolder is where the cluster's snapshot from before an upgrade is kept. It is empty without a CacheFolder.
func (e *Env) SnapshotFolder() string {
	if e.CacheFolder == "" {
		return ""
	}
	return filepath.Join(e.CacheFolder, "snapshots", e.State.Owner.ID)
}

// MayReach reports whether the cluster's API is meant to be in the provider's reach.
func (e *Env) MayReach() bool { return e.Spec.Settings.PublicAPI || e.APIProxy != nil }

// API returns a client of the cluster's API.
func (e *Env) API() (engine.API, error) {
	if e.Resident != nil {
		return e.Resident.API, nil
	}
	return e.Spec.Engine().Connect(e.APIURL(), e.Keys(), e.APIProxy)
}

// Ask retries a call to the API.
func (e *Env) Ask(ctx context.Context, limit time.Duration, what string, call func(engine.API) error) error {
	api, err := e.API()
	if err != nil {
		return err
	}
	return e.RetryFor(ctx, limit, what, func() error { return call(api) })
}

// AskEach makes a call about each node in turn, and goes on from the one that failed.
func (e *Env) AskEach(ctx context.Context, nodes model.Nodes, what string, call func(api engine.API, ctx context.Context, node string) error) error {
	return e.Ask(ctx, APITimeout, what, func(api engine.API) error {
		for ; len(nodes) > 0; nodes = nodes[1:] {
			if err := call(api, ctx, nodes[0].Name); err != nil {
				return err
			}
		}
		return nil
	})
}

// AwaitAPI gives an API that should be in reach a moment to answer.
func (e *Env) AwaitAPI(ctx context.Context) error {
	return e.Ask(ctx, APIGrace, "the cluster's API", func(api engine.API) error { _, err := api.Nodes(ctx); return err })
}

// AwaitAddon waits until an add-on works, unless that is of no use.
func (e *Env) AwaitAddon(ctx context.Context, limit time.Duration, name, title string) error {
	return e.Ask(ctx, limit, title, func(api engine.API) error {
		switch why, stuck, err := api.(engine.Installer).Unready(ctx, name); {
		case stuck:
			return engine.Permanent{Err: errors.New(why)}
		case why != "":
			return errors.New(why)
		default:
			return err
		}
	})
}

// Look returns nil if the API does not answer. One that is expected to is asked again,
// since a plan that has no answer refuses every edit that needs one.
func (e *Env) Look(ctx context.Context, expected bool) (state *engine.State) {
	api, err := e.API()
	look := func() (err error) { state, err = api.Look(ctx); return err }
	if err == nil && expected {
		err = e.RetryFor(ctx, 0, "the cluster's API", look)
	} else if err == nil {
		err = look()
	}
	if err != nil {
		e.Log(ctx, "The cluster's API does not answer", map[string]any{"error": err.Error()})
	}
	return state
}
