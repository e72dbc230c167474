package simcloud

import (
	"net/netip"
	"slices"
)

// checkHealth works out operating statuses. A monitored member is ONLINE if a
// running server has its address, since nothing is ever dialled.
func (c *Cloud) checkHealth() {
	running := map[netip.Addr]bool{}
	for _, s := range c.servers.where(func(s *server) bool { return s.status == statusActive }) {
		for _, p := range s.ports {
			for _, ip := range p.FixedIPs {
				running[ip.Address] = true
			}
		}
	}
	members, pools := map[*pool][]*member{}, map[*balancer][]*pool{}
	for _, m := range c.members.rows {
		members[m.pool] = append(members[m.pool], m)
		switch {
		case m.pool.MonitorID == "":
			m.observe(statusNoMonitor)
		case running[m.Address] && m.Weight == 0:
			m.observe(statusDraining)
		case running[m.Address]:
			m.observe(statusOnline)
		default:
			m.observe(statusError)
		}
	}
	for _, m := range c.monitors.rows {
		m.observe(statusOnline)
	}
	for _, p := range c.pools.rows {
		pools[p.lb] = append(pools[p.lb], p)
		p.observe(combined(members[p]))
	}
	for _, l := range c.listeners.rows {
		l.observe(statusOnline)
	}
	for _, lb := range c.balancers.rows {
		lb.observe(combined(pools[lb]))
	}
}

func (p *part) observe(status string) {
	if !p.AdminStateUp {
		status = statusOffline
	}
	if p.Provisioning != pendingCreate && p.Provisioning != statusError {
		p.Operating = status
	}
}

func combined[T partRow](children []T) string {
	statuses := mapped(children, func(child T) string { return child.asPart().Operating })
	switch {
	case !slices.Contains(statuses, statusError) && !slices.Contains(statuses, statusDegraded):
		return statusOnline
	case len(without(statuses, statusError)) == 0:
		return statusError
	default:
		return statusDegraded
	}
}

func (p *part) statusView() object {
	return object{"id": p.ID, "name": p.Name, "provisioning_status": p.Provisioning, "operating_status": p.Operating}
}

// showStatusTree shows little but statuses: no tags, and no listener's port.
func (c *Cloud) showStatusTree(r *request) (any, error) {
	lb, err := findPart(r, &c.balancers, balancerLabel, r.id())
	if err != nil {
		return nil, err
	}
	view := lb.statusView()
	view["listeners"] = mapped(partsOf(&c.listeners, lb), func(l *listener) object {
		view := l.statusView()
		view["pools"] = mapped(c.pools.where(func(p *pool) bool { return l.pool == p }), c.poolStatusView)
		return view
	})
	return object{"statuses": object{"loadbalancer": view}}, nil
}

func (c *Cloud) poolStatusView(p *pool) object {
	view := p.statusView()
	view["members"] = mapped(c.membersOf(p), func(m *member) object {
		view := m.statusView()
		view["address"], view["protocol_port"] = m.Address, m.Port
		return view
	})
	if m, ok := c.monitors.get(string(p.MonitorID)); ok {
		monitor := m.statusView()
		monitor["type"] = m.Type
		view["health_monitor"] = monitor // Spelled "healthmonitor" everywhere else.
	}
	return view
}
