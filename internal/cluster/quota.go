package cluster

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// A plan notes what it takes of the project's quotas and what it gives back, in the
// order in which that happens. What it needs is the most that it ever holds.

const (
	// newGroupRules are those that Neutron gives a security group by default.
	newGroupRules = 2
	// subnetPorts is the fewest that DHCP takes.
	subnetPorts = 1
)

// movement is a change in what the cluster holds.
type movement struct {
	amounts cloud.Amounts
	// flavorID, if set, adds a server of that flavor, whose size a plan does not know.
	flavorID string
	sign     int
}

func (c *comparison) take(amounts cloud.Amounts) {
	c.movements = append(c.movements, movement{amounts: amounts, sign: 1})
}

func (c *comparison) give(amounts cloud.Amounts) {
	c.movements = append(c.movements, movement{amounts: amounts, sign: -1})
}

// takeServers notes that the nodes get new servers.
func (c *comparison) takeServers(nodes ...spec.Node) {
	c.newNodes = append(c.newNodes, nodes...)
	for _, node := range nodes {
		c.movements = append(c.movements, c.serverOf(node, 1))
	}
}

func (c *comparison) serverOf(node spec.Node, sign int) movement {
	return movement{amounts: c.want.besideServer(node), flavorID: c.want.Flavors[node.Flavor], sign: sign}
}

// giveServers notes that the nodes lose the servers that they have.
func (c *comparison) giveServers(nodes ...spec.Node) {
	for _, node := range nodes {
		if server := c.server(node); server.ID != "" {
			c.give(server.Flavor.Amounts())
			c.give(c.record.baseline().besideServer(node))
		}
	}
}

// giveServersAndPorts notes that the nodes lose their ports as well.
func (c *comparison) giveServersAndPorts(nodes ...spec.Node) {
	c.giveServers(nodes...)
	c.give(cloud.Amounts{cloud.PortQuota: len(nodes) - c.portless(nodes...)})
}

func (c *comparison) portless(nodes ...spec.Node) int {
	return len(where(nodes, func(n spec.Node) bool { return !c.seen.Ports.Has(nodeRole(n)) }))
}

// besideServer is what a node's server takes, apart from what its flavor says.
func (d Desired) besideServer(node spec.Node) cloud.Amounts {
	amounts := cloud.Amounts{}
	if node.Master() && !d.Settings.BareMetal {
		amounts[cloud.GroupMemberQuota] = 1
	}
	for _, v := range d.Settings.Volumes(node.Group) {
		amounts.Add(cloud.Amounts{cloud.VolumeQuota: 1, cloud.GigabyteQuota: v.SizeGiB}, 1)
		if v.Type != "" {
			amounts.Add(cloud.Amounts{cloud.VolumeQuota.OfType(v.Type): 1, cloud.GigabyteQuota.OfType(v.Type): v.SizeGiB}, 1)
		}
	}
	return amounts
}

// Replacing returns the plan of a new cluster as it is once another, which has those holdings, is destroyed.
func (p Plan) Replacing(holdings cloud.Amounts) Plan {
	p.movements = append([]movement{{amounts: holdings, sign: -1}}, p.movements...)
	return p
}

// Holdings is what a destroy would give back, as last seen.
func (r *Record) Holdings() cloud.Amounts {
	c, seen := newComparison(r, r.Applied), r.Seen
	c.giveServersAndPorts(c.present()...)
	held := cloud.Amounts{
		cloud.NetworkQuota: seen.Networks.Len(), cloud.SubnetQuota: seen.Subnets.Len(), cloud.RouterQuota: seen.Routers.Len(),
		cloud.PortQuota: seen.Subnets.Len()*subnetPorts + seen.Routers.Len(), cloud.FloatingIPQuota: seen.FloatingIPs.Len(),
		cloud.SecurityGroupQuota: seen.SecurityGroups.Len(), cloud.ServerGroupQuota: seen.ServerGroups.Len(),
	}
	for _, m := range c.movements {
		held.Add(m.amounts, 1)
	}
	for _, group := range seen.SecurityGroups.All() {
		held[cloud.RuleQuota] += len(group.Rules)
	}
	for _, lb := range seen.Balancers.All() {
		held.Add(lb.Amounts(), 1)
	}
	delete(held, cloud.GroupMemberQuota) // the new cluster has a group of its own
	return held
}

// need returns, for each quota that the plan takes anything of, the most that it then holds beyond what the cluster has now.
func (p Plan) need(flavors []cloud.Flavor) cloud.Amounts {
	held, peak := cloud.Amounts{}, cloud.Amounts{}
	for _, m := range p.movements {
		moved := cloud.Amounts{}
		moved.Add(m.amounts, m.sign)
		if m.flavorID != "" {
			flavor, _ := cloud.Pick("flavor", m.flavorID, flavors) // one that is gone counts as a server of no size
			moved.Add(flavor.Amounts(), m.sign)
		}
		held.Add(moved, 1)
		for quota := range moved.Growth() {
			if most, taken := peak[quota]; !taken || held[quota] > most {
				peak[quota] = held[quota]
			}
		}
	}
	if _, taken := peak[cloud.GroupMemberQuota]; taken {
		peak[cloud.GroupMemberQuota] += p.grouped
	}
	return peak
}

// CheckQuotas compares what a plan needs with what the project has left.
func (m Manager) CheckQuotas(ctx context.Context, plan Plan) cloud.QuotaReport {
	var flavors []cloud.Flavor
	var err error
	if len(plan.newNodes) > 0 {
		flavors, err = m.Cloud.Flavors(ctx)
	}
	need := plan.need(flavors)
	report := m.Cloud.CheckQuotas(ctx, need)
	report.Unread = errors.Join(err, report.Unread)
	// Each port takes an address.
	if lent, ports := plan.lent, need[cloud.PortQuota]; lent.ID != "" && ports > 0 {
		free, err := m.Cloud.FreeAddresses(ctx, lent.NetworkID, lent.ID)
		if report.Unread = errors.Join(report.Unread, err); err == nil && free < ports {
			report.Short = errors.Join(report.Short, fmt.Errorf("subnet %s has too few addresses in its allocation pools: %d needed, and %d free. "+
				"Widen its pools, free some, or ask for fewer nodes", lent.ID, ports, free))
		}
	}
	return report
}

// needQuotas goes ahead where it cannot tell. The plan has warned of that.
func (m Manager) needQuotas(ctx context.Context, plan Plan) error {
	if short := m.CheckQuotas(ctx, plan).Short; short != nil {
		return fmt.Errorf("nothing was changed: %w", short)
	}
	return context.Cause(ctx)
}
