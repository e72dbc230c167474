package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/converge"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// workerChanges adds capacity before it takes any away. Workers leave last: until the
// apply has succeeded, Terraform does not update what points at them.
func (c *comparison) workerChanges() {
	workers := where(c.nodes, func(n spec.Node) bool { return !n.Master() })
	leaving := where(c.leaving, func(n spec.Node) bool { return !n.Master() })
	fresh := c.mendAndGrow(workers)
	if !slices.ContainsFunc(workers, c.mayRunPods) && len(fresh) > 0 && slices.ContainsFunc(leaving, c.mayRunPods) {
		c.fault("Every worker goes, and others with new addresses come. A bay_service that points at them is down until Terraform has updated it too. " +
			"To keep it up, add the new workers in one apply and remove the old ones in the next.")
	}
	if s := c.want.Settings; s.SpareNodes(c.want.subnetCIDR()) < len(leaving)+s.Rollout.MaxSurge {
		c.shrink(leaving) // a roll would need their addresses
	} else {
		defer c.shrink(leaving)
	}

	outdated := where(without(workers, fresh), func(n spec.Node) bool {
		reason := c.outdated(n)
		return reason != "" && c.can(c.replacement(n, reason), c.whyHalted, c.mastersBehind(n), c.needsDrain(n), c.needsRoom(c.surge(1)))
	})
	// A node that is down already goes first, and holds nothing up.
	slices.SortStableFunc(outdated, func(a, b spec.Node) int { return sooner(c.notReady(a), c.notReady(b)) })
	expected := without(workers, where(outdated, c.notReady))

	// The surge of an interrupted roll goes on serving it.
	reused := where(c.temporary, func(n spec.Node) bool {
		nodes := where(outdated, inGroup(n.Group))
		return n.Index < c.surge(len(nodes)) && c.mayRunPods(n) && !c.notReady(n) && c.outdated(n) == ""
	})
	c.awaitBoots(reused, nil)
	c.dismiss(without(c.temporary, reused))
	for _, group := range c.want.Settings.Groups {
		if nodes := where(outdated, inGroup(group.Name)); len(nodes) > 0 {
			c.roll(nodes, reused, expected)
		}
	}
}

func inGroup(group string) func(spec.Node) bool {
	return func(n spec.Node) bool { return n.Group == group }
}

// mendAndGrow gives a server to each worker that is of no use as it is: at once where that
// loses nothing, and one at a time where the old server may still run.
func (c *comparison) mendAndGrow(workers []spec.Node) (mended []spec.Node) {
	lines := map[string]converge.Change{}
	var fresh, running []spec.Node
	for _, node := range workers {
		reason := cmp.Or(c.broken(node), c.sick[node.Name])
		if c.booting(node) {
			reason = cmp.Or(reason, c.outdated(node))
		}
		if reason == "" || (c.spared[node.Name] && c.outdated(node) == "") {
			continue
		}
		switch lines[node.Name] = c.replacement(node, reason); {
		case !c.can(lines[node.Name], c.whyHalted, c.mastersBehind(node)):
		case c.mayStillRun(node) || c.sick[node.Name] != "":
			running = append(running, node)
		default:
			fresh = append(fresh, node)
		}
	}
	if len(fresh) > 0 {
		c.add("", keyRemovals, append([]string{keyMarks, keyStep}, afterAPI...), func(ctx context.Context, r *run) error { return r.retireWorkers(ctx, fresh) })
		c.giveServers(fresh...)
		for _, node := range fresh {
			c.newServer(lines[node.Name], node, false)
		}
		c.awaitBoots(nil, fresh)
	}
	for _, node := range running {
		c.giveServers(node)
		c.takeServers(node)
		c.then(converge.Changes{lines[node.Name]}, func(ctx context.Context, r *run) error { return r.renewWorkers(ctx, []spec.Node{node}) })
	}
	return slices.Concat(fresh, running)
}

func (c *comparison) shrink(leaving []spec.Node) {
	if leaving = where(leaving, func(n spec.Node) bool { return c.can(c.removal(n), c.whyHalted, c.needsDrain(n)) }); len(leaving) > 0 {
		c.giveServersAndPorts(leaving...)
		c.departing = append(c.departing, leaving...)
		c.then(lineEach(leaving, c.removal), func(ctx context.Context, r *run) error { return r.removeWorkers(ctx, leaving) })
	}
}

// surge is the number of temporary nodes for a roll of n.
func (c *comparison) surge(n int) int {
	s := c.want.Settings
	return min(s.Rollout.MaxSurge, n, max(1, s.SpareNodes(c.want.subnetCIDR())))
}

func (c *comparison) dismiss(temporary []spec.Node) {
	temporary = where(temporary, func(n spec.Node) bool { return c.can(dismissal(n), c.whyHalted, c.needsDrain(n)) })
	if len(temporary) > 0 {
		c.giveServersAndPorts(temporary...)
		c.then(lineEach(temporary, dismissal), func(ctx context.Context, r *run) error { return r.removeWorkers(ctx, temporary) })
	}
}

func dismissal(node spec.Node) converge.Change {
	return converge.Disruption("dismiss temporary worker "+node.Name, "")
}

// roll replaces nodes of one group: one as a canary, and the rest in batches. Each
// keeps its port, so that load balancers which point at it need no change.
func (c *comparison) roll(nodes, reused, expected []spec.Node) {
	s := c.want.Settings
	var surge []spec.Node
	for i := range c.surge(len(nodes)) {
		surge = append(surge, s.Temporary(nodes[0].Group, i))
	}
	if missing := without(surge, reused); len(missing) > 0 {
		c.take(cloud.Amounts{cloud.PortQuota: len(missing)})
		c.takeServers(missing...)
		c.then(lineEach(missing, func(n spec.Node) converge.Change { return converge.Change{What: "add temporary worker " + n.Name} }),
			func(ctx context.Context, r *run) error { return r.bringUp(ctx, missing) })
	}
	expected = slices.Concat(expected, surge)
	for _, batch := range append([][]spec.Node{nodes[:1]}, slices.Collect(slices.Chunk(nodes[1:], len(surge)+s.Rollout.MaxUnavailable))...) {
		c.giveServers(batch...)
		c.takeServers(batch...)
		c.then(lineEach(batch, func(n spec.Node) converge.Change { return c.replacement(n, c.outdated(n)) }),
			func(ctx context.Context, r *run) error { return r.replaceWorkers(ctx, batch, without(expected, batch)) })
	}
	for _, node := range surge {
		c.movements = append(c.movements, c.serverOf(node, -1))
		c.give(cloud.Amounts{cloud.PortQuota: 1})
	}
	if len(surge) > 0 {
		c.then(lineEach(surge, dismissal), func(ctx context.Context, r *run) error { return r.removeWorkers(ctx, surge) })
	}
}

func (r *run) replaceWorkers(ctx context.Context, batch, others []spec.Node) error {
	if r.reachesAPI {
		// The masters may have changed since the plan.
		others = slices.Concat(others, where(r.presentMasters(), func(n spec.Node) bool { return r.broken(n) == "" }))
		err := r.ask(ctx, healthTicks, "the other nodes to be Ready", func(api engine.API) error { return checkReady(ctx, api, others) })
		if err != nil {
			return fmt.Errorf("the roll stops before %s: %w. Mend that, or name the node in rebuild", batch[0].Name, err)
		}
	}
	return r.renewWorkers(ctx, batch)
}

// retireWorkers deletes the servers of workers, once those have neither pods nor traffic.
func (r *run) retireWorkers(ctx context.Context, nodes []spec.Node) error {
	if err := r.drain(ctx, nodes); err != nil {
		return err
	}
	if err := r.stopTraffic(ctx, where(nodes, func(n spec.Node) bool { return r.server(n).ID != "" })); err != nil {
		return err
	}
	return r.discard(ctx, nodes)
}

func (r *run) renewWorkers(ctx context.Context, nodes []spec.Node) error {
	if err := r.retireWorkers(ctx, nodes); err != nil {
		return err
	}
	return r.bringUp(ctx, nodes)
}

func (r *run) removeWorkers(ctx context.Context, nodes []spec.Node) error {
	if err := r.retireWorkers(ctx, nodes); err != nil {
		return err
	}
	return r.deletePortsAndIPs(ctx, nodes)
}
