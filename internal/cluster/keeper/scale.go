package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/resolve"
	"terraform.local/local/terraform-provider-bay/internal/cluster/workers"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// An offer that has failed is left alone for twice as long each time.
const firstBackOff, longestBackOff = time.Minute, 30 * time.Minute

// ErrShortage means that the cloud or the group's bounds have no room for such a node now.
var ErrShortage = errors.New("no room")

var errUnfit = errors.New("the settings of the last apply make no working node")

// Offer is a kind of node. Its Zone is empty where Nova chooses.
type Offer struct{ Group, Flavor, Zone string }

type backOff struct {
	until time.Time
	pause time.Duration
}

// extend counts a failure. Those during a pause, as of one burst, do not count.
func (k *Keeper) extend(last backOff) backOff {
	if !k.Now().After(last.until) {
		return last
	}
	if k.Now().Sub(last.until) > k.Scale(longestBackOff) {
		last.pause = 0
	}
	pause := min(max(2*last.pause, firstBackOff), longestBackOff)
	return backOff{k.Now().Add(k.Scale(pause)), pause}
}

// Available is false for a while after such a node could not be had, in that zone or in any.
func (k *Keeper) Available(offer Offer) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.Now().After(k.shortages[offer].until) && k.Now().After(k.shortages[Offer{offer.Group, offer.Flavor, ""}].until)
}

func (k *Keeper) withdraw(node spec.Node, cause string) {
	offer := Offer{node.Group, node.Flavor, node.Zone}
	k.mu.Lock()
	last := k.extend(k.shortages[offer])
	k.shortages[offer] = last
	k.mu.Unlock()
	k.Tell(Event{node, LaunchFailed, fmt.Sprintf("%s (%s) could not be made, and none like it is tried for %s: %s",
		node.Name, machine.Creation(node).Detail, label.FormatDuration(last.pause), cause), true})
}

// Next names a new node of a group. promised has the names that others may yet be launched under.
func (k *Keeper) Next(group string, promised []string) (spec.Node, error) {
	c := k.Cluster()
	s, present := c.Spec.Settings, c.Present().InGroup(group).Except(func(n spec.Node) bool { return n.Surge })
	taken := model.SortedSet(slices.Concat(present.Names(), promised))
	if most := s.Group(group).Most(); len(taken) >= most {
		return spec.Node{}, fmt.Errorf("%w: group %s has its max_node_count of %d", ErrShortage, group, most)
	}
	// After those that always stay, or it would take the place of one.
	index := s.Group(group).Least()
	for _, fixed := range present.Without(c.Elastic()...) {
		index = max(index, fixed.Index+1)
	}
	for slices.Contains(slices.Concat(taken, s.NodesToRemove), s.NodeName(group, index)) {
		index++
	}
	return s.Node(group, index), nil
}

// Launch gives a node a server unless it has one, and returns the node as it then is.
func (k *Keeper) Launch(ctx context.Context, node spec.Node) (spec.Node, cloud.Server, error) {
	if c := k.Cluster(); c.HasServer(node) {
		return c.Placed(node), c.Server(node), nil
	}
	release, err := k.hold(node.Name)
	if err != nil {
		return node, cloud.Server{}, err
	}
	defer release()
	ctx, cancel := k.bounded(ctx, node)
	defer cancel()
	want, err := k.prepare(ctx, node)
	if err == nil {
		err = k.launch(ctx, want, node)
	}
	if cloud.Refused(err) || errors.Is(err, errUnfit) {
		if cloud.OverQuota(err) || errors.Is(err, errUnfit) {
			node.Zone = ""
		}
		k.withdraw(node, err.Error())
		return node, cloud.Server{}, fmt.Errorf("%w: %w", ErrShortage, err)
	} else if err != nil {
		return node, cloud.Server{}, err
	}
	c := k.Cluster()
	return c.Placed(node), c.Server(node), nil
}

// prepare returns the Spec that a node can be made from now. As in an apply, a retired image or flavor gives way to the successor of its name.
func (k *Keeper) prepare(ctx context.Context, node spec.Node) (model.Spec, error) {
	c := k.Cluster()
	if err := unfinished(c); err != nil {
		return c.Spec, fmt.Errorf("%w: %w", errUnfit, err)
	}
	want, err := resolve.Again(ctx, k.Options, c.State, c.Spec, model.Nodes{node})
	if cloud.Unresolved(err) {
		err = fmt.Errorf("%w: %w", errUnfit, err)
	}
	return want, err
}

func (k *Keeper) launch(ctx context.Context, want model.Spec, node spec.Node) error {
	defer k.wake()
	err := k.make(ctx, want, node)
	if err != nil && !cloud.Refused(err) {
		// It may have been made even so, and must not be made twice.
		return errors.Join(err, k.Retry(ctx, k.observe))
	}
	return err
}

func (k *Keeper) make(ctx context.Context, want model.Spec, node spec.Node) error {
	k.making.RLock()
	defer k.making.RUnlock()
	if e := k.env(); !e.HasServer(node) {
		// A failure to read the key must not outlast this node.
		e.Spec, e.UsersKey = want, k.Env(ctx, e.Cluster).UsersKey
		return machine.Launch(ctx, e, node)
	}
	return nil
}

// Remove drains and deletes the worker that has that server, if any.
func (k *Keeper) Remove(ctx context.Context, serverID string) error {
	e := k.env()
	nodes := e.Present().Workers().Where(func(n spec.Node) bool { return e.Server(n).ID == serverID })
	if len(nodes) == 0 {
		return nil
	}
	release, err := k.hold(nodes.Names()...)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := k.bounded(ctx, nodes[0])
	defer cancel()
	return errors.Join(workers.Remove(ctx, e, nodes), k.observe(ctx))
}
