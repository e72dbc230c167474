package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"terraform.local/local/terraform-provider-bay/internal/cluster/certs"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/internal/versions"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cluster/model"
	"terraform.local/local/terraform-provider-bay/internal/cluster/planner"
)

// CheckQuotas compares what a plan needs with what the project has left.
func (m Manager) CheckQuotas(ctx context.Context, plan planner.Result) cloud.QuotaReport {
	var flavors []cloud.Flavor
	var err error
	if len(plan.NewServers) > 0 {
		flavors, err = m.Cloud.Flavors(ctx)
	}
	need := plan.Quota.Need(flavors)
	report := m.Cloud.CheckQuotas(ctx, need)
	report.Unread = errors.Join(err, report.Unread)
	for subnet, ports := range addressesNeeded(plan, need[cloud.PortQuota]-plan.Quota.PortsElsewhere) {
		if subnet.ID == "" || ports <= 0 {
			continue
		}
		free, err := m.Cloud.FreeAddresses(ctx, subnet.NetworkID, subnet.ID)
		if report.Unread = errors.Join(report.Unread, err); err == nil && free < ports {
			report.Short = errors.Join(report.Short, fmt.Errorf("subnet %s has too few addresses in its allocation pools: %d needed, and %d free. "+
				"Widen its pools, free some, or ask for fewer nodes", subnet.ID, ports, free))
		}
	}
	return report
}

// addressesNeeded shares the new ports out among the subnets.
func addressesNeeded(plan planner.Result, ports int) map[model.ExistingSubnet]int {
	needed := map[model.ExistingSubnet]int{plan.Spec.ExistingSubnet: ports}
	for _, node := range plan.NewServers.Except(plan.HasPort) {
		if own := plan.Spec.GroupSubnet(node.Group); own.ID != "" {
			needed[own]++
			needed[plan.Spec.ExistingSubnet]--
		}
	}
	return needed
}

// needQuotas goes ahead where it cannot tell. The plan has warned of that.
func (m Manager) needQuotas(ctx context.Context, plan planner.Result) error {
	if short := m.CheckQuotas(ctx, plan).Short; short != nil {
		return fmt.Errorf("nothing was changed: %w", short)
	}
	return context.Cause(ctx)
}

// CheckSuccessor finds out whether a new cluster can be made once the old one is destroyed.
func (m Manager) CheckSuccessor(ctx context.Context, old *model.Cluster, want model.Spec) error {
	namesake, err := m.Namesake(ctx, want.Settings.Name)
	if err != nil {
		return err
	}
	if namesake.Created && namesake.ID != old.State.Owner.ID {
		return nameTaken(namesake.Owner)
	}
	if address, err := netip.ParseAddr(want.Settings.APIFloatingIP); err == nil {
		ip, err := m.Cloud.FindExistingIP(ctx, address, cloud.Owner{})
		if err != nil {
			return err
		}
		if ip.PortID != "" && ip.PortID != old.APIPortID() {
			return fmt.Errorf("floating IP %s is on port %s; disassociate it first", address, ip.PortID)
		}
	}
	plan := planner.Create(want)
	if old.State.Region == m.Cloud.Region {
		plan.Replacing(old)
	}
	return m.CheckQuotas(ctx, plan).Short
}

// RemovedAPIs names those that the cluster's clients use and that an upgrade to want would take away.
func (m Manager) RemovedAPIs(ctx context.Context, c *model.Cluster, want model.Spec) ([]string, error) {
	release := want.Settings.Labels[spec.KubeTag]
	if c.Observed.API == nil || !spec.Older(c.Version(), release) || versions.MinorOf(c.Version()) == versions.MinorOf(release) {
		return nil, nil
	}
	// A stored observation has no keys from Barbican.
	keyed := c.With(c.Spec)
	keyed.Observed, keyed.Spec.WriteOnly = &model.Observed{}, want.WriteOnly
	e := m.Env(ctx, keyed)
	certs.Observe(ctx, e, keyed.Observed)
	api, err := e.API()
	if err != nil {
		return nil, err
	}
	masters := c.Present().Masters().Where(c.MayRunPods).Except(c.NotReady)
	return api.(engine.Upgrader).RemovedAPIs(ctx, masters.Names(), c.Spec.Settings.APIPort, release)
}
