package keeper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cluster/machine"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/workers"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const restartGrace = 5 * time.Minute

// Unhealthy lists the nodes that have worked, or should have by now, and do not. Masters count too.
func (k *Keeper) Unhealthy(c *model.Cluster) model.Nodes {
	return c.Present().Without(c.Elastic().Where(c.Lost)...).Where(func(n spec.Node) bool {
		return !n.Surge && !k.starting(c, n) && (c.Failed(n) || c.NotReady(n))
	})
}

// ailment says why a worker is to be repaired now, or nothing. One that someone has paused or rescued is theirs.
func ailment(c *model.Cluster, node spec.Node) string {
	if machine.Held(c.Server(node)) {
		return c.Failure(node)
	}
	return cmp.Or(c.Failure(node), machine.Overdue(c, node))
}

// heal begins one repair, once the last one's node is up.
func (k *Keeper) heal(ctx context.Context, c *model.Cluster, idle model.Nodes) error {
	unhealthy, s := k.Unhealthy(c), c.Spec.Settings
	due := unhealthy.Where(func(n spec.Node) bool {
		return idle.Has(n) && ailment(c, n) != "" && !k.justStarted(c, n) && (k.restarts(c, n) || k.Now().After(k.replaced[n.Name].until))
	})
	if last := k.lastHealed; !s.HealsByItself() || len(due) == 0 || !k.Idle(last) || (c.Present().Has(last) && k.starting(c, last)) {
		return nil
	}
	// Each in turn, so that one which cannot be had keeps no other waiting.
	node := slices.MinFunc(due, func(a, b spec.Node) int { return k.replaced[a.Name].until.Compare(k.replaced[b.Name].until) })
	all, restart := len(c.Present()), k.restarts(c, node)
	if machine.TooMany(len(unhealthy), all) {
		k.Tell(Event{node, RepairHeld, fmt.Sprintf("No worker is repaired, because %d of %d nodes are unhealthy: %s. Look for a cause that they share.",
			len(unhealthy), all, phrase.Some(unhealthy.Names())), true})
		return nil
	}
	var want model.Spec
	if !restart {
		var err error
		// Before anything is deleted or spent.
		if want, err = k.prepare(ctx, node); err != nil {
			k.replaced[node.Name] = k.extend(k.replaced[node.Name])
			k.Tell(Event{node, RepairHeld, node.Name + " is not replaced, as " + err.Error(), true})
			return nil
		}
	}
	if may, err := k.afford(ctx, c, node); !may {
		return err
	}
	if k.lastHealed = node; restart {
		k.started[node.Name] = k.Now()
	} else {
		k.replaced[node.Name] = k.extend(k.replaced[node.Name])
	}
	k.inBackground(ctx, node, node.Name, func(limited context.Context) error {
		defer k.wake()
		err := k.repair(limited, c, want, node, restart)
		if err != nil && ctx.Err() == nil {
			k.Tell(Event{node, RepairFailed, node.Name + ": " + err.Error(), true})
		}
		return err
	})
	return nil
}

// afford charges nothing for another try at a replacement that has never worked.
func (k *Keeper) afford(ctx context.Context, c *model.Cluster, node spec.Node) (bool, error) {
	if _, registered := c.NodeState(node); c.Lost(node) && !registered && lo.HasKey(k.replaced, node.Name) {
		return true, nil
	}
	budget := c.Spec.Settings.Labels.Number(addon.HealingBudgetLabel)
	may, err := k.Spend(ctx, budget)
	if err == nil && !may {
		k.Tell(Event{node, RepairHeld, fmt.Sprintf("%s waits, as the last hour has had its %s of %d.", node.Name, addon.HealingBudgetLabel, budget), true})
	}
	return may && err == nil, err
}

// restarts tries that once in an outage.
func (k *Keeper) restarts(c *model.Cluster, node spec.Node) bool {
	state, _ := c.NodeState(node)
	return c.Stopped(node) && !c.Failed(node) && !k.started[node.Name].After(state.Since)
}

// justStarted gives a node whose server was started the time to come back, though it has long been NotReady.
func (k *Keeper) justStarted(c *model.Cluster, node spec.Node) bool {
	since := k.started[node.Name]
	if k.since.After(since) && !c.Stopped(node) {
		since = k.since // an apply, or the controller before it was killed, may have started it
	}
	return !c.Failed(node) && k.Now().Sub(since) < k.Scale(restartGrace)
}

func (k *Keeper) repair(ctx context.Context, c *model.Cluster, want model.Spec, node spec.Node, restart bool) error {
	e, nodes := k.env(), model.Nodes{node}
	if restart {
		k.Tell(Event{node, Restarting, "The server of " + node.Name + " is started, as it is shut off and " + ailment(c, node), false})
		return k.Cloud.StartServer(ctx, c.Server(node))
	}
	k.Tell(Event{node, Replacing, node.Name + " is replaced, as " + ailment(c, node), false})
	if c.Elastic().Has(node) {
		return workers.Remove(ctx, e, nodes)
	}
	if err := workers.Retire(ctx, e, nodes); err != nil {
		return err
	}
	if err := k.observe(ctx); err != nil {
		return err
	}
	return k.launch(ctx, want, node)
}
