package balancer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
)

// A pool can follow a cluster's workers. A tag says all that its members need, so that
// whoever adds or removes a worker can do the same to the pool, and needs no service's state.

// followPrefix starts that tag. It is a stored format.
const followPrefix = "bay-follows="

// Following says whose workers a pool sends to, and on which ports.
type Following struct {
	ClusterID string
	// Group is empty for all workers.
	Group       string
	Port        uint16
	MonitorPort int
}

// Worker is one of a cluster's.
type Worker struct {
	Group    string        `json:"group"`
	Address  netip.Addr    `json:"address"`
	SubnetID string        `json:"subnet_id"`
	IPv6     cloud.FixedIP `json:"ipv6,omitzero"`
}

// Front is what the members of a load balancer depend on.
type Front struct {
	OVN bool
	// SubnetID is that of the first VIP, which is the IPv4 one if there is one.
	SubnetID   string
	IPv4, IPv6 bool
}

func frontOf(lb cloud.LoadBalancer) Front {
	return Front{lb.Provider == cloud.OVN, lb.SubnetID, !lb.VIP.Is6(), lb.VIP.Is6() || len(lb.MoreVIPs) > 0}
}

// Tag returns the pool's.
func (f Following) Tag() string {
	return fmt.Sprintf("%s%s:%d:%d:%s", followPrefix, f.ClusterID, f.Port, f.MonitorPort, lo.CoalesceOrEmpty(f.Group, "*"))
}

// FollowingOf reports whether a pool follows a cluster.
func FollowingOf(pool cloud.Pool) (f Following, follows bool) {
	for _, tag := range pool.Tags {
		if _, err := fmt.Sscanf(strings.ReplaceAll(tag, ":", " "), followPrefix+"%s %d %d %s", &f.ClusterID, &f.Port, &f.MonitorPort, &f.Group); err == nil {
			f.Group = strings.TrimPrefix(f.Group, "*")
			return f, true
		}
	}
	return Following{}, false
}

// withFollowing returns a pool's tags with that of the wanted one, if any, in place of its own.
func withFollowing(have []string, want cloud.Pool) []string {
	return lo.Union(lo.Reject(have, func(tag string, _ int) bool {
		return strings.HasPrefix(tag, followPrefix) && !slices.Contains(want.Tags, tag)
	}), want.Tags)
}

// Among returns those of the workers that are followed.
func (f Following) Among(workers []Worker) []Worker {
	return lo.Filter(workers, func(w Worker, _ int) bool { return f.Group == "" || w.Group == f.Group })
}

// Members returns the pool's for those workers. A proxy needs each in one family only. OVN needs both,
// and checks a member only on the subnet that it is given.
func (f Following) Members(front Front, pool cloud.Pool, workers []Worker) (members []cloud.Member) {
	add := func(address netip.Addr, subnetID string) {
		subnetID = lo.Ternary(front.OVN && subnetID != front.SubnetID, subnetID, "")
		if address.IsValid() {
			members = append(members, cloud.Member{Address: address, Port: f.Port, MonitorPort: f.MonitorPort, SubnetID: subnetID})
		}
	}
	for _, w := range f.Among(workers) {
		if front.IPv4 {
			add(w.Address, w.SubnetID)
		}
		if front.IPv6 && (pool.KeepsFamily(front.OVN) || !front.IPv4) {
			add(w.IPv6.Address, w.IPv6.SubnetID)
		}
	}
	return members
}

func addressesOf(workers []Worker) []netip.Addr {
	return lo.Compact(lo.FlatMap(workers, func(w Worker, _ int) []netip.Addr { return []netip.Addr{w.Address, w.IPv6.Address} }))
}

// Follow returns the writes that give some of a cluster's workers to the pools which follow it, and those that then take others out.
func Follow(lb cloud.LoadBalancer, clusterID string, up, down []Worker) (additions, removals []Write) {
	for _, pool := range lb.Tree.Pools {
		f, _ := FollowingOf(pool)
		if f.ClusterID != clusterID {
			continue
		}
		p := editedPool{pool, cloud.BalancerSpec{OwnerTag: lb.OwnerTag, SubnetID: lb.SubnetID}}
		if missing := without(f.Members(frontOf(lb), pool, up), p.Members); len(missing) > 0 {
			additions = append(additions, p.set("add "+targets(missing), slices.Concat(p.Members, missing)))
		}
		if going := at(p.Members, addressesOf(down)); len(going) > 0 {
			removals = append(removals, p.set("remove "+targets(going), without(p.Members, going)))
		}
	}
	return additions, removals
}

// Strays returns those that a pool which follows the cluster sends to, and that are none of its workers.
func Strays(lb cloud.LoadBalancer, clusterID string, workers []Worker) (strays []Worker) {
	known := lo.Keyify(addressesOf(workers))
	for _, pool := range lb.Tree.Pools {
		f, _ := FollowingOf(pool)
		for _, member := range pool.Members {
			if f.ClusterID == clusterID && !lo.HasKey(known, member.Address) {
				strays = append(strays, Worker{Address: member.Address})
			}
		}
	}
	return strays
}
