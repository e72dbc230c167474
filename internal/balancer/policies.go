package balancer

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// preparePools plans those that the policies send to, each once.
func (d *differ) preparePools(policies []cloud.Policy) {
	for _, want := range d.want.PolicyPools {
		if d.policyPools[want.Name] == nil && slices.ContainsFunc(policies, func(p cloud.Policy) bool { return p.PoolName == want.Name }) {
			have := d.choosePool(cloud.Listener{}, want)
			d.kept[have.ID], d.policyPools[want.Name] = true, d.pool(have, want)
		}
	}
}

// policies gives a listener the wanted ones in their order, and returns the others.
func (d *differ) policies(listener string, listenerID *string, have, want []cloud.Policy) (stale []cloud.Policy) {
	// order is as the writes so far leave it, and the last wanted policy is at placed, counted from 1.
	order, placed, kept := slices.Clone(have), 0, map[string]bool{}
	for _, policy := range want {
		name := listener + " " + policy.Name
		switch at := slices.IndexFunc(order, func(p cloud.Policy) bool { return p.ID != "" && !kept[p.ID] && p.MatchesAs(policy) }); {
		case at < 0:
			order, placed = slices.Insert(order, placed, policy), placed+1
			policy.Position = placed
			d.createPolicy(name, listenerID, policy)
		case at < placed:
			found := order[at]
			order, kept[found.ID] = slices.Insert(slices.Delete(order, at, at+1), placed-1, found), true
			d.updatePolicy(name, found, policy, cloud.Settings{"position": placed})
		default:
			placed, kept[order[at].ID] = at+1, true
			d.updatePolicy(name, order[at], policy, cloud.Settings{})
		}
	}
	return lo.Reject(have, func(p cloud.Policy, _ int) bool { return kept[p.ID] })
}

// createPolicy switches it on last, as it matches too much until it has all of its rules.
func (d *differ) createPolicy(name string, listenerID *string, policy cloud.Policy) {
	id := new(string)
	d.add(policyKind.Create(name).To(destination(policy)).As("create policy {name}, to {value}"), func(ctx context.Context, c *cloud.Client) (err error) {
		policy.Up, policy.PoolID = new(false), lo.FromPtr(d.policyPools[policy.PoolName])
		*id, err = c.CreatePolicy(ctx, d.want, *listenerID, policy)
		return err
	})
	for _, rule := range policy.Rules {
		d.add(policyKind.Update(name).To(rule.Type).As("create the {value} rule of policy {name}").Hidden(), func(ctx context.Context, c *cloud.Client) error {
			return c.CreatePolicyRule(ctx, *id, rule)
		})
	}
	d.enable(policyKind, name, cloud.Policies, id)
}

func (d *differ) updatePolicy(name string, have, want cloud.Policy, settings cloud.Settings) {
	poolID := d.policyPools[want.PoolName]
	want.PoolID = lo.FromPtr(poolID)
	settings = lo.Assign(settings, want.Settings().Beyond(have.Settings()))
	if poolID != nil && (*poolID == "" || *poolID != have.PoolID) {
		settings["redirect_pool_id"] = poolID
	} else if lo.HasKey(settings, "redirect_prefix") {
		settings["redirect_http_code"] = want.RedirectCode // or Octavia would put its default back
	}
	d.update(policyKind, name, cloud.Policies, have.ID, settings)
}

func destination(p cloud.Policy) string { return cmp.Or(p.Prefix, "pool "+p.PoolName) }
