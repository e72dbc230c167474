package balancer

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/phrase"
)

// SwitchMembers returns the writes that resume the traffic to some addresses, and those that then stop it to others.
func SwitchMembers(lb cloud.LoadBalancer, up, down []netip.Addr) (resumes, stops []Write) {
	for _, pool := range lb.Tree.Pools {
		if _, follows := FollowingOf(pool); follows {
			continue
		}
		if lb.Provider != cloud.OVN {
			resumes, stops = append(resumes, setUp(pool, up, true)...), append(stops, setUp(pool, down, false)...)
		} else if pool.OwnedBy(lb.OwnerTag.Owner) {
			p := editedPool{pool, cloud.BalancerSpec{OwnerTag: lb.OwnerTag, SubnetID: lb.SubnetID}}
			resumes = append(resumes, p.putBack(up)...)
			stops = append(stops, p.takeOut(down)...)
		}
	}
	return resumes, stops
}

func setUp(pool cloud.Pool, addresses []netip.Addr, up bool) (writes []Write) {
	for _, m := range at(pool.Members, addresses) {
		if m.Enabled() != up {
			writes = append(writes, Write{
				Change: poolMembers.Update(pool.Name).To(m.Target().String()).As(lo.Ternary(up, "resume", "stop") + " the traffic of pool {name} to {value}"),
				do:     func(ctx context.Context, c *cloud.Client) error { return c.SetMemberUp(ctx, pool, m, up) },
			})
		}
	}
	return writes
}

func at(members []cloud.Member, addresses []netip.Addr) []cloud.Member {
	return lo.Filter(members, func(m cloud.Member, _ int) bool { return slices.Contains(addresses, m.Address) })
}

// editedPool is a pool as the writes so far leave it. On OVN its members are taken out instead of switched off: OVN goes on
// leaving out a checked member that is switched on again, and takes one that is off back when any other changes.
// A tag says whom to put back, for as long as the member may be missing.
type editedPool struct {
	cloud.Pool
	lb cloud.BalancerSpec
}

func (p *editedPool) takeOut(addresses []netip.Addr) []Write {
	going := at(p.Members, addresses)
	if len(going) == 0 {
		return nil
	}
	return []Write{
		p.tag("note whom pool {name} is to get back", lo.Union(p.Tags, stoppedTags(going))),
		p.set("take out "+targets(going), without(p.Members, going)),
	}
}

func (p *editedPool) putBack(addresses []netip.Addr) (writes []Write) {
	stopped := at(lo.FilterMap(p.Tags, func(tag string, _ int) (cloud.Member, bool) { return stoppedMember(tag) }), addresses)
	if missing := without(stopped, p.Members); len(missing) > 0 {
		writes = append(writes, p.set("put back "+targets(missing), slices.Concat(p.Members, missing)))
	}
	if len(stopped) > 0 {
		writes = append(writes, p.tag("note whom pool {name} has got back", lo.Without(p.Tags, stoppedTags(stopped)...)))
	}
	return writes
}

// remake is for a member that no update would bring in line.
func (p *editedPool) remake(m cloud.Member) []Write {
	one := []cloud.Member{m}
	out := p.set("take out "+targets(one), without(p.Members, one))
	return []Write{out, p.set("put back "+targets(one), slices.Concat(p.Members, one))}
}

func (p *editedPool) set(edits string, members []cloud.Member) Write {
	have := p.Members
	p.Members = members
	return setMembers(p.lb, &p.ID, have, p.Pool, edits)
}

func (p *editedPool) tag(wording string, tags []string) Write {
	p.Tags = tags
	return Write{Change: poolKind.Update(p.Name).As(wording), do: func(ctx context.Context, c *cloud.Client) error {
		return c.UpdatePart(ctx, cloud.Pools, p.ID, cloud.Settings{"tags": tags})
	}}
}

func without(members, others []cloud.Member) []cloud.Member {
	taken := lo.KeyBy(others, cloud.Member.Target)
	return lo.Reject(members, func(m cloud.Member, _ int) bool { return lo.HasKey(taken, m.Target()) })
}

func targets(members []cloud.Member) string {
	return phrase.Some(lo.Map(members, func(m cloud.Member, _ int) netip.AddrPort { return m.Target() }))
}

// stoppedPrefix starts a pool's tag for a member that is taken out. Its target and subnet follow. It is a stored format.
const stoppedPrefix = "bay-stopped="

func stoppedTags(members []cloud.Member) []string {
	return lo.Map(members, func(m cloud.Member, _ int) string { return stoppedPrefix + m.Target().String() + "@" + m.SubnetID })
}

func stoppedMember(tag string) (cloud.Member, bool) {
	value, marked := strings.CutPrefix(tag, stoppedPrefix)
	text, subnetID, _ := strings.Cut(value, "@")
	target, err := netip.ParseAddrPort(text)
	return cloud.Member{Address: target.Addr(), Port: target.Port(), SubnetID: subnetID}, marked && err == nil
}

func withoutStopped(tags []string) []string {
	return lo.Reject(tags, func(tag string, _ int) bool { return strings.HasPrefix(tag, stoppedPrefix) })
}
