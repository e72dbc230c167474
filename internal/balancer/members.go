package balancer

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
)

// setMembers reads the pool's ID late, as an earlier write may create the pool.
func setMembers(lb cloud.BalancerSpec, id *string, have []cloud.Member, want cloud.Pool, edits string) Write {
	wanted := lo.KeyBy(want.Members, cloud.Member.Target)
	return Write{
		Change:  poolMembers.Update(want.Name).To(edits).As("set the members of pool {name}: {value}"),
		do:      func(ctx context.Context, c *cloud.Client) error { return c.SetMembers(ctx, lb, *id, want) },
		removes: lo.FilterMap(have, func(m cloud.Member, _ int) (string, bool) { return m.ID, !lo.HasKey(wanted, m.Target()) }),
	}
}

func memberEdits(have, want []cloud.Member) string {
	surplus := lo.KeyBy(have, cloud.Member.Target)
	var added, repaired []netip.AddrPort
	for _, m := range want {
		if old, ok := surplus[m.Target()]; !ok {
			added = append(added, m.Target())
		} else if old.Status == cloud.BalancerFailed || len(m.Settings().Beyond(old.Settings())) > 0 {
			repaired = append(repaired, m.Target())
		}
		delete(surplus, m.Target())
	}
	var edits []string
	note := func(verb string, targets []netip.AddrPort) {
		if len(targets) > 0 {
			edits = append(edits, verb+" "+phrase.Some(targets))
		}
	}
	note("add", added)
	note("reset", repaired)
	note("remove", slices.SortedFunc(maps.Keys(surplus), netip.AddrPort.Compare))
	return strings.Join(edits, "; ")
}
