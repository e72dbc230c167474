package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Each service has its own way to tell a member how the project's quotas stand.

const readingQuotas = "reading the project's quotas"

func (c *Client) neutronUsage(ctx context.Context) (map[Quota]usage, error) {
	reply, err := get[map[string]struct{ Limit, Used, Reserved int }](ctx, c.neutron, readingQuotas, "quotas/"+c.ProjectID+"/details", "quota")
	usages := map[Quota]usage{}
	for name, q := range reply {
		usages[Quota{c.neutron.name, name}] = usage{q.Used + q.Reserved, q.Limit}
	}
	return usages, err
}

func (c *Client) novaUsage(ctx context.Context) (map[Quota]usage, error) {
	reply, err := get[struct{ Absolute map[string]int }](ctx, c.nova, readingQuotas, "limits", "limits")
	usages := map[Quota]usage{}
	for quota, fields := range map[Quota]struct{ used, limit string }{
		ServerQuota:      {"totalInstancesUsed", "maxTotalInstances"},
		CoreQuota:        {"totalCoresUsed", "maxTotalCores"},
		MemoryQuota:      {"totalRAMUsed", "maxTotalRAMSize"},
		ServerGroupQuota: {"totalServerGroupsUsed", "maxServerGroups"},
		GroupMemberQuota: {limit: "maxServerGroupMembers"},
	} {
		if limit, ok := reply.Absolute[fields.limit]; ok {
			usages[quota] = usage{reply.Absolute[fields.used], limit}
		}
	}
	// With unified limits, one that is not registered shows as 0, and only that of servers is then enforced.
	// A project that is only denied server groups is likelier than an operator who has forgotten just those.
	zero := lo.Keys(lo.PickBy(usages, func(q Quota, u usage) bool { return u.limit == 0 && q != ServerQuota }))
	if len(zero) > 0 && !slices.Equal(zero, []Quota{ServerGroupQuota}) {
		names := slices.Sorted(slices.Values(lo.Map(zero, func(q Quota, _ int) string { return q.Name })))
		return lo.OmitByKeys(usages, zero), fmt.Errorf("the limit that Nova shows for %s is 0, which with unified limits may mean that there is none", strings.Join(names, ", "))
	}
	return usages, err
}

func (c *Client) cinderUsage(ctx context.Context) (map[Quota]usage, error) {
	reply, err := get[map[string]json.RawMessage](ctx, c.cinder, readingQuotas, "os-quota-sets/"+c.ProjectID+"?usage=true", "quota_set")
	usages := map[Quota]usage{}
	for name, raw := range reply {
		var q struct {
			Limit, Reserved int
			Used            int `json:"in_use"`
		}
		if json.Unmarshal(raw, &q) == nil { // one field is the project's ID
			usages[Quota{c.cinder.name, name}] = usage{q.Used + q.Reserved, q.Limit}
		}
	}
	return usages, err
}

// octaviaUsage counts, since Octavia shows only limits. Most clouds set none.
func (c *Client) octaviaUsage(ctx context.Context) (map[Quota]usage, error) {
	reply, err := get[map[string]*int](ctx, c.octavia, readingQuotas, "lbaas/quotas/"+c.ProjectID, "quota")
	usages := map[Quota]usage{}
	for _, quota := range []Quota{BalancerQuota, ListenerQuota, PoolQuota, MemberQuota, MonitorQuota} {
		// It has two spellings for each.
		if limit := cmp.Or(reply[quota.Name], reply[strings.ReplaceAll(quota.Name, "_", "")]); limit != nil && *limit >= 0 {
			usages[quota] = usage{limit: *limit}
		}
	}
	if len(usages) == 0 {
		return nil, err
	}
	used, err := c.countBalancerParts(ctx)
	if err != nil {
		return nil, err
	}
	for quota, u := range usages {
		usages[quota] = usage{used[quota], u.limit}
	}
	return usages, nil
}

func (c *Client) countBalancerParts(ctx context.Context) (Amounts, error) {
	balancers, err := c.ListLoadBalancers(ctx, Owner{})
	if err != nil {
		return nil, err
	}
	used := Amounts{BalancerQuota: len(balancers)}
	for _, lb := range balancers {
		used[ListenerQuota] += len(lb.ListenerRefs)
	}
	pools, err := List[struct {
		Pool
		MemberRefs []Named `json:"members"`
	}](ctx, c, Pools)
	for _, pool := range pools {
		if pool.Status != balancerDeleted {
			used.Add(poolAmounts(len(pool.MemberRefs), pool.MonitorID != ""), 1)
		}
	}
	return used, err
}

func poolAmounts(members int, monitored bool) Amounts {
	amounts := Amounts{PoolQuota: 1, MemberQuota: members}
	if monitored {
		amounts[MonitorQuota] = 1
	}
	return amounts
}

// Amounts is what the load balancer takes when it is built.
func (s BalancerSpec) Amounts() Amounts {
	amounts := Amounts{BalancerQuota: 1, PortQuota: 1, ListenerQuota: len(s.Routes)}
	for _, pool := range s.Pools() {
		amounts.Add(poolAmounts(len(pool.Members), pool.Monitor.Type != ""), 1)
	}
	return amounts
}

// Amounts is what the load balancer takes now; nothing for the zero one.
func (lb LoadBalancer) Amounts() Amounts {
	if lb.ID == "" {
		return nil
	}
	amounts := Amounts{BalancerQuota: 1, PortQuota: 1, ListenerQuota: len(lb.Tree.Listeners)}
	for _, pool := range lb.Tree.Pools {
		amounts.Add(poolAmounts(len(pool.Members), pool.MonitorID != ""), 1)
	}
	return amounts
}
