// Package keeper looks after a cluster's workers between applies, with the steps that an apply would use. It is the part
// of the node controller that knows no Karpenter. It stores nothing, so it can be killed at any time: what is half done shows in the cloud.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cluster/infra"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/task"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// cloudAllowance is for all that is done to a node but its drain.
const cloudAllowance = 20 * time.Minute

// Event is something that the cluster's users should know of a worker.
type Event struct {
	Node            spec.Node
	Reason, Message string
	Warning         bool
}

// The reasons of events.
const (
	LaunchFailed = "LaunchFailed"
	Restarting   = "Restarting"
	Replacing    = "Replacing"
	RepairFailed = "RepairFailed"
	RepairHeld   = "RepairHeld"
)

// Config is what a Keeper is given. The Options must have a Resident.
type Config struct {
	task.Options
	State model.State
	// Tell may be called side by side.
	Tell func(Event)
	// Spend counts a repair, and reports false if the last hour has had its budget.
	Spend func(ctx context.Context, budget int) (bool, error)
}

// Keeper is safe for concurrent use, with one Tend at a time.
type Keeper struct {
	Config
	// Woken has a value when something calls for the next Tend.
	Woken chan struct{}

	shared *task.Env
	// making is held for reading while something is made, so that no observation can miss it.
	making sync.RWMutex
	work   sync.WaitGroup

	// These are Tend's alone. welcomed has the servers that services have been told of, and swept when all last were.
	welcomed map[string]bool
	swept    time.Time
	// started has when each stopped node was started, and replaced the back-off of each that was given a new server.
	started    map[string]time.Time
	replaced   map[string]backOff
	since      time.Time
	lastHealed spec.Node

	mu       sync.Mutex
	observed *model.Cluster
	// busy has the nodes that something is being done to.
	busy      map[string]bool
	shortages map[Offer]backOff
}

// New returns a Keeper that has observed its cluster.
func New(ctx context.Context, config Config) (*Keeper, error) {
	c := model.New(config.State)
	k := &Keeper{
		Config: config, Woken: make(chan struct{}, 1), shared: config.Env(ctx, c), observed: c,
		busy: map[string]bool{}, welcomed: map[string]bool{}, started: map[string]time.Time{}, since: config.Now(), shortages: map[Offer]backOff{}, replaced: map[string]backOff{},
	}
	return k, k.observe(ctx)
}

// Wait returns when the work that goes on in the background has ended.
func (k *Keeper) Wait() { k.work.Wait() }

// Cluster returns the last observation, with what has been done since.
func (k *Keeper) Cluster() *model.Cluster {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.observed
}

// env is for one piece of work, which shares only the observation with others.
func (k *Keeper) env() *task.Env {
	e, last := *k.shared, k.Cluster()
	e.Cluster, e.ReachesAPI = model.New(k.State), true
	e.Observed, e.State.Boots, e.State.BootErrors = last.Observed, maps.Clone(last.State.Boots), maps.Clone(last.State.BootErrors)
	return &e
}

func (k *Keeper) observe(ctx context.Context) error {
	k.making.Lock()
	defer k.making.Unlock()
	e, now := k.env(), &model.Observed{At: k.Now()}
	e.InFlight.GroupSubnets = true // an apply that has failed may have added one
	if err := infra.Observe(ctx, e, now); err != nil {
		return err
	}
	nodes, err := k.Resident.API.Nodes(ctx)
	if err != nil {
		return err
	}
	e.Observed, now.API = now, &engine.State{Nodes: nodes}
	if e.SubnetID() == "" || !now.SecurityGroups.Has(model.RoleWorkers) || !e.Present().Masters().Any(e.HasServer) {
		return errors.New("the cloud does not show the cluster's subnet, security group or masters; apply to repair that")
	}
	machine.ObserveBoots(ctx, e)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.observed = e.Cluster
	return nil
}

func (k *Keeper) wake() {
	select {
	case k.Woken <- struct{}{}:
	default:
	}
}

// hold keeps other work off the nodes of those names until release is called.
func (k *Keeper) hold(names ...string) (release func(), err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if taken, is := lo.Find(names, func(name string) bool { return k.busy[name] }); is {
		return nil, fmt.Errorf("other work on %s has not ended", taken)
	}
	for _, name := range names {
		k.busy[name] = true
	}
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.busy = lo.OmitByKeys(k.busy, names)
	}, nil
}

// bounded ends work on a node that the cloud never finishes, as on a dead host.
func (k *Keeper) bounded(ctx context.Context, node spec.Node) (context.Context, context.CancelFunc) {
	limit := k.State.Applied.Settings.RolloutOf(node.Group).DrainTimeout + cloudAllowance
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it has taken over %s", label.FormatDuration(limit)))
}

// Idle reports whether nothing is being done to a node.
func (k *Keeper) Idle(node spec.Node) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.busy[node.Name]
}

// unfinished fails if an apply has stopped after it changed the masters, so that a worker made as before could not join.
func unfinished(c *model.Cluster) error {
	for _, master := range c.Present().Masters().Where(c.MayRunPods) {
		_, version := c.Versions(master)
		if spec.Older(c.Spec.Settings.Labels[spec.KubeTag], version) || !c.TrustsOnly(master, model.Trust(c.State.Keys)) {
			return fmt.Errorf("an upgrade or a rotation has reached %s and has not ended; apply again to finish it", master.Name)
		}
	}
	return nil
}
