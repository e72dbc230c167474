package balancer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// Octavia's ovn provider takes some writes and then does not do what Octavia shows. This file has the ways around those.

// affinityTag is on a pool whose affinity OVN has been told of. It is a stored format.
const affinityTag = "bay-affinity"

// affinitySeconds is Kubernetes' default. OVN keeps no affinity without a timeout.
const affinitySeconds = 10800

// diffOVN takes the monitors away meanwhile if a member goes whose address stays. OVN knows whom it
// checks by address alone, and once it has forgotten an address, sends it nothing from any checked pool.
func diffOVN(lb cloud.LoadBalancer, want cloud.BalancerSpec) []Write {
	trial, first := diff(lb, want, false), &differ{}
	if slices.ContainsFunc(want.Routes, func(r cloud.Route) bool {
		return r.Pool.Monitor.Type != "" && slices.ContainsFunc(r.Pool.Members, func(m cloud.Member) bool { return trial.dropped[m.Address] })
	}) {
		lb.Tree.Pools = slices.Clone(lb.Tree.Pools)
		for i, pool := range lb.Tree.Pools {
			if pool.Monitor.ID != "" && pool.OwnedBy(want.OwnerTag.Owner) {
				first.deleteMonitor(pool.Name, pool.Monitor)
				lb.Tree.Pools[i].Monitor = cloud.Monitor{}
			}
		}
	}
	return append(first.writes, diff(lb, want, trial.deletesPool).writes...)
}

// drop notes the members that go.
func (d *differ) drop(have, staying []cloud.Member) {
	stays := lo.KeyBy(staying, cloud.Member.Target)
	for _, m := range have {
		d.dropped[m.Address] = d.dropped[m.Address] || !lo.HasKey(stays, m.Target())
	}
}

// affinity comes last. OVN sets it only in a pool's update, and clears it for all pools when one is deleted.
// Nothing shows whether it is set, so a tag says so, which comes off before any pool goes.
func (d *differ) affinity(id *string, have, want cloud.Pool) {
	if want.Persistence.Type == "" || want.Protocol == "TCP" { // Octavia takes no timeout for TCP
		return
	}
	write := func(value, wording string, settings cloud.Settings, tags ...string) Write {
		settings["admin_state_up"], settings["tags"] = true, append(d.want.Tags(lo.Without(have.Tags, affinityTag)), tags...)
		return Write{Change: poolKind.Update(want.Name).To(value).As(wording), do: func(ctx context.Context, c *cloud.Client) error {
			return c.UpdatePart(ctx, cloud.Pools, *id, settings)
		}}
	}
	timed := want.Settings()
	timed["session_persistence"] = map[string]any{"type": want.Persistence.Type, "persistence_timeout": affinitySeconds}
	on := write("affinity", "switch on the affinity of pool {name}", timed, affinityTag)
	if have.Persistence != want.Persistence || !slices.Contains(have.Tags, affinityTag) {
		d.last = append(d.last, on)
	} else if d.deletesPool {
		d.writes = append(d.writes, write("no affinity", "note that pool {name} is about to lose its affinity", cloud.Settings{}))
		d.last = append(d.last, on)
	}
}

// pendingPart names a part that a write has not finished with. OVN says ACTIVE after each of a call's jobs, and not only after the last.
// The whole tree is read only once the statuses show nothing, as polling it would slow those jobs down.
func (o Operator) pendingPart(ctx context.Context, lb cloud.LoadBalancer, removed []string) (string, error) {
	for _, read := range []func(context.Context, cloud.LoadBalancer) (cloud.Tree, error){o.Cloud.ReadStatuses, o.Cloud.ReadTree} {
		tree, err := read(ctx, lb)
		if err != nil {
			return "", err
		}
		if part, found := pendingIn(tree, removed); found {
			return fmt.Sprintf("part %s of load balancer %s (%s)", part.ID, lb.Name, part.Status), nil
		}
	}
	return "", nil
}

// pendingIn counts only members' updates, because after some others OVN leaves listeners pending for good.
func pendingIn(tree cloud.Tree, removed []string) (cloud.Part, bool) {
	parts := lo.Map(tree.Listeners, func(l cloud.Listener, _ int) cloud.Part { return l.Part })
	for _, pool := range tree.Pools {
		parts = append(parts, pool.Part, pool.Monitor.Part)
	}
	parts = lo.Reject(parts, func(p cloud.Part, _ int) bool { return p.Status == cloud.BalancerUpdating })
	for _, pool := range tree.Pools {
		parts = append(parts, lo.Map(pool.Members, func(m cloud.Member, _ int) cloud.Part { return m.Part })...)
	}
	return lo.Find(parts, func(p cloud.Part) bool {
		// A report of health makes a part ACTIVE again while its deletion waits. Asked for anew then, it would go even so.
		return strings.HasPrefix(p.Status, "PENDING_") || (p.Status == cloud.BalancerActive && slices.Contains(removed, p.ID))
	})
}

// freePools ends the updates of pools that Octavia shows as pending for good, and whose members and monitors it will not change.
// It stores that status after it has told OVN, whose report can come first. A listener's update brings another report, with no such race.
func (o Operator) freePools(ctx context.Context, lb cloud.LoadBalancer) error {
	lb, err := o.Cloud.GetLoadBalancer(ctx, lb.ID)
	if err != nil {
		return err
	}
	tree, err := o.Cloud.ReadTree(ctx, lb)
	if err != nil {
		return err
	}
	for _, pool := range lo.Filter(tree.Pools, func(p cloud.Pool, _ int) bool { return p.Status == cloud.BalancerUpdating }) {
		if l, has := lo.Find(tree.Listeners, func(l cloud.Listener) bool { return l.PoolID == pool.ID }); has {
			err = o.Cloud.UpdatePart(ctx, cloud.Listeners, l.ID, cloud.Settings{"default_pool_id": pool.ID})
		} else {
			err = o.Cloud.UpdatePart(ctx, cloud.Pools, pool.ID, cloud.Settings{"admin_state_up": pool.Enabled()})
		}
		if err != nil && !cloud.HasStatus(err, http.StatusConflict) {
			return err
		}
		if err := o.Await(ctx, lb); err != nil {
			return err
		}
	}
	return nil
}

// letReportsPass comes before each listener goes. A change of monitors, members or listeners makes OVN's agent report each
// member's health, and no API shows when it has done so. It retries for eleven minutes a report whose listener has just
// gone, and meanwhile no floating IP reaches a new load balancer anywhere in the cloud.
func (o Operator) letReportsPass(ctx context.Context, tree cloud.Tree) error {
	checked := lo.SumBy(tree.Pools, func(p cloud.Pool) int { return lo.Ternary(p.Monitor.ID != "", len(p.Members), 0) })
	if checked == 0 {
		return nil
	}
	return o.Sleep(ctx, min(5*time.Second+time.Duration(checked)*time.Second/2, time.Minute))
}

// manyListeners is from how many on it pays to delete a load balancer's parts one by one.
const manyListeners = 4

// dismantle comes before a delete, which would itself cause reports of health as it removes the members. For each of
// those OVN also reads every listener and pool back from Octavia, so a large load balancer loses its listeners first.
func (o Operator) dismantle(ctx context.Context, lb cloud.LoadBalancer) error {
	tree, err := o.Cloud.ReadStatuses(ctx, lb)
	if err != nil {
		return err
	}
	var checks, rest differ
	for _, pool := range tree.Pools {
		if pool.Monitor.ID != "" {
			checks.deleteMonitor(pool.Name, pool.Monitor)
		}
	}
	if len(tree.Listeners) >= manyListeners {
		for _, l := range tree.Listeners {
			rest.delete(listenerKind.Delete(l.Name), cloud.Listeners, l.Part)
		}
		for _, pool := range lo.UniqBy(tree.Pools, func(p cloud.Pool) string { return p.ID }) {
			rest.delete(poolKind.Delete(pool.Name), cloud.Pools, pool.Part)
		}
	}
	if err := o.tryAll(ctx, lb, checks.writes); err != nil {
		return err
	}
	if err := o.letReportsPass(ctx, tree); err != nil {
		return err
	}
	return o.tryAll(ctx, lb, rest.writes)
}

// tryAll is WriteAll with a limit for each, as a part that is pending for good must not keep the whole from being deleted.
func (o Operator) tryAll(ctx context.Context, lb cloud.LoadBalancer, writes []Write) error {
	for _, write := range writes {
		ctx, cancel := context.WithTimeout(ctx, o.Scale(5*time.Minute))
		err := o.WriteAll(ctx, lb, write)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// releaseCheckPort deletes the port for health checks that a load balancer has left on its subnet, unless another may use it.
func (o Operator) releaseCheckPort(ctx context.Context, gone cloud.LoadBalancer) error {
	ports, err := o.Cloud.ListPorts(ctx, gone.NetworkID)
	left := lo.Filter(ports, func(p cloud.Port, _ int) bool { return p.ChecksForOVN() && p.FixedIPs[0].SubnetID == gone.SubnetID })
	if err != nil || len(left) == 0 || slices.ContainsFunc(ports, func(p cloud.Port) bool { return p.VIPOf() != "" }) {
		return err
	}
	// Another project's load balancers are not to be seen.
	if network, err := o.Cloud.FindNetwork(ctx, gone.NetworkID); err != nil || network.Shared || network.ProjectID != o.Cloud.ProjectID {
		return err
	}
	others, err := o.Cloud.ListLoadBalancers(ctx, cloud.Owner{})
	if err != nil {
		return err
	}
	for _, lb := range lo.Filter(others, func(lb cloud.LoadBalancer, _ int) bool { return lb.Provider == cloud.OVN }) {
		tree, err := o.Cloud.ReadTree(ctx, lb)
		if err != nil || slices.ContainsFunc(tree.Pools, func(p cloud.Pool) bool {
			return slices.ContainsFunc(p.Members, func(m cloud.Member) bool { return m.SubnetID == gone.SubnetID })
		}) {
			return err
		}
	}
	return o.Cloud.DeleteCheckPorts(ctx, left)
}
