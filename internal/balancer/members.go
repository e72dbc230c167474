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

// remakeMembers returns both pools as the writes leave them, after which the members that stay differ only in what an update can change.
// No update changes a member's subnet, or has OVN send to one that was switched off.
func (d *differ) remakeMembers(have, want cloud.Pool) (cloud.Pool, cloud.Pool) {
	pool, present := editedPool{have, d.want}, lo.KeyBy(have.Members, cloud.Member.Target)
	want.Members = slices.Clone(want.Members)
	for i, m := range want.Members {
		old, stays := present[m.Target()]
		if stays && d.ovn && want.Monitor.Type == "" {
			want.Members[i].SubnetID = old.SubnetID // only a monitor needs the right one
		}
		if m = want.Members[i]; stays && ((d.ovn && !old.Enabled()) || old.SubnetID != m.SubnetID) {
			d.writes = append(d.writes, pool.remake(m)...)
		}
	}
	return pool.Pool, want
}
