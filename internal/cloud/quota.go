package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Quota is one limit on a project, under the name that its service has for it.
type Quota struct{ Service, Name string }

// The quotas that the provider's objects count against.
var (
	NetworkQuota       = Quota{"Neutron", "network"}
	SubnetQuota        = Quota{"Neutron", "subnet"}
	SubnetPoolQuota    = Quota{"Neutron", "subnetpool"}
	RouterQuota        = Quota{"Neutron", "router"}
	PortQuota          = Quota{"Neutron", "port"}
	FloatingIPQuota    = Quota{"Neutron", "floatingip"}
	SecurityGroupQuota = Quota{"Neutron", "security_group"}
	RuleQuota          = Quota{"Neutron", "security_group_rule"}

	ServerQuota      = Quota{"Nova", "instances"}
	CoreQuota        = Quota{"Nova", "cores"}
	MemoryQuota      = Quota{"Nova", "ram"}
	ServerGroupQuota = Quota{"Nova", "server_groups"}
	// GroupMemberQuota is for each group, so all of it is free to every one.
	GroupMemberQuota = Quota{"Nova", "server_group_members"}

	BalancerQuota = Quota{"Octavia", "load_balancer"}
	ListenerQuota = Quota{"Octavia", "listener"}
	PoolQuota     = Quota{"Octavia", "pool"}
	MemberQuota   = Quota{"Octavia", "member"}
	MonitorQuota  = Quota{"Octavia", "health_monitor"}

	VolumeQuota   = Quota{"Cinder", "volumes"}
	GigabyteQuota = Quota{"Cinder", "gigabytes"}
)

// OfType returns Cinder's quota for the volumes of one type.
func (q Quota) OfType(name string) Quota { return Quota{q.Service, q.Name + "_" + name} }

// Amounts says how much of each quota something takes.
type Amounts map[Quota]int

// Add adds the others, times a factor.
func (a Amounts) Add(others Amounts, times int) {
	for quota, n := range others {
		a[quota] += n * times
	}
}

// Growth returns those that are above 0.
func (a Amounts) Growth() Amounts {
	growth := maps.Clone(a)
	maps.DeleteFunc(growth, func(_ Quota, n int) bool { return n <= 0 })
	return growth
}

// usage is how a quota stands. A negative limit is none.
type usage struct{ used, limit int }

// QuotaReport is how a need compares with the project's quotas.
type QuotaReport struct {
	// Short names each quota that is too small. It is nil if none is.
	Short error
	// Unread says which quotas could not be read.
	Unread error
}

// CheckQuotas asks only the services of which something is needed. A need of 0 or less is for what
// is given back and then taken again, which a project that is over its limit cannot do.
func (c *Client) CheckQuotas(ctx context.Context, need Amounts) QuotaReport {
	readers := map[string]func(context.Context) (map[Quota]usage, error){
		c.neutron.name: c.neutronUsage, c.nova.name: c.novaUsage, c.octavia.name: c.octaviaUsage, c.cinder.name: c.cinderUsage,
	}
	services := slices.Sorted(maps.Keys(readers))
	lines, failures := make([][]string, len(services)), make([]error, len(services))
	var calls sync.WaitGroup
	for i, name := range services {
		needed := maps.Clone(need)
		if maps.DeleteFunc(needed, func(q Quota, _ int) bool { return q.Service != name }); len(needed) == 0 {
			continue
		}
		calls.Go(func() {
			usages, err := readers[name](ctx)
			lines[i], failures[i] = shortfalls(needed, usages), err
		})
	}
	calls.Wait()
	report := QuotaReport{Unread: errors.Join(failures...)}
	if short := slices.Concat(lines...); len(short) > 0 {
		report.Short = fmt.Errorf("the project's quota is too small:\n  - %s\n\n%s", strings.Join(short, "\n  - "), quotaRemedy)
	}
	return report
}

func shortfalls(need Amounts, usages map[Quota]usage) (lines []string) {
	for quota, n := range need {
		if u, known := usages[quota]; known && u.limit >= 0 && u.used+n > u.limit {
			needed := fmt.Sprintf("%d needed", n)
			if n <= 0 {
				needed = "what is deleted could not be made again"
			}
			lines = append(lines, fmt.Sprintf("%s's %s: %s, %d in use, and the limit is %d", quota.Service, quota.Name, needed, u.used, u.limit))
		}
	}
	slices.Sort(lines)
	return lines
}
