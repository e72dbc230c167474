package simcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

// ovnState is what OVN has been told of a load balancer, which is not always what Octavia shows.
// It follows ovn_octavia_provider/helper.py of OpenStack 2025.1.
type ovnState struct {
	// mapped has the addresses that OVN can check. A checked pool sends to no other.
	mapped   map[netip.Addr]bool
	affinity bool
	// forgotten are the listeners that the pending change will leave pending.
	forgotten []*listener
}

// settleEarly says ACTIVE while the parts are still being made.
func (c *Cloud) settleEarly(lb *balancer) {
	lb.Provisioning = statusActive
	c.after(c.cfg.BalancerBuild, func() {
		if lb.Provisioning == statusActive {
			c.settle(lb, statusActive)
		}
	})
}

// removeUnseen is the removal of a member that a report of health has made ACTIVE again.
func (c *Cloud) removeUnseen(m *member) {
	c.after(c.cfg.UnseenRemoval, func() {
		c.members.remove(m.ID)
		m.pool.Members = without(m.pool.Members, idRef{m.ID})
		delete(m.lb.ovn.mapped, m.Address)
	})
}

// programOVN carries out the pending changes: additions first, and removals last.
func (c *Cloud) programOVN(lb *balancer) {
	if lb.ovn.mapped == nil {
		lb.ovn.mapped = map[netip.Addr]bool{}
	}
	members, monitors := partsOf(&c.members, lb), partsOf(&c.monitors, lb)
	checked := slices.ContainsFunc(monitors, func(m *monitor) bool { return m.Provisioning != pendingDelete })
	switchedOff := func(m *member) bool { return m.Provisioning == pendingUpdate && !m.AdminStateUp }
	relisted := slices.ContainsFunc(members, func(m *member) bool {
		return switchedOff(m) || m.Provisioning == pendingCreate || m.Provisioning == pendingDelete
	})
	for _, m := range members {
		m.unlisted = checked && (switchedOff(m) || (m.unlisted && !relisted))
		if monitor, has := c.monitors.get(string(m.pool.MonitorID)); checked && (m.Provisioning == pendingCreate || (has && monitor.Provisioning == pendingCreate)) {
			c.mapInOVN(m)
		}
	}
	for _, m := range members {
		if m.Provisioning == pendingDelete || !checked {
			delete(lb.ovn.mapped, m.Address)
		}
	}
	if slices.ContainsFunc(partsOf(&c.pools, lb), func(p *pool) bool { return p.Provisioning == pendingDelete }) {
		lb.ovn.affinity = false
	}
}

// mapInOVN looks for a member's port on its subnet's network alone. The port for the checks is never taken away, as happens where subnets are alike.
func (c *Cloud) mapInOVN(m *member) {
	s, ok := c.subnets.get(cmp.Or(string(m.SubnetID), m.lb.VIPSubnetID))
	if !ok || !c.ports.has(func(p *port) bool { return p.network == s.network && p.has(m.Address) }) {
		return
	}
	m.lb.ovn.mapped[m.Address] = true
	if name := "ovn-lb-hm-" + s.ID; !c.ports.has(func(p *port) bool { return p.Name == name }) {
		_, _ = c.addServicePort(s, netip.Addr{}, m.ProjectID, name, "ovn-lb-hm:distributed", name) // a full subnet is left without
	}
}

func (p *pool) updateInOVN(in poolSettings) {
	if persistence := in.Persistence.value; persistence != nil {
		p.lb.ovn.affinity = persistence.Timeout != nil
	}
	p.broken = in.Persistence.set && in.AdminStateUp == nil
	// Octavia stores PENDING_UPDATE after it has told OVN, whose report can come first. Here that happens every other time.
	p.stuck = !p.stuck && !p.broken
}

// findMutablePool is for changes of members and monitors, which a pending pool does not take.
func (c *Cloud) findMutablePool(r *request, id string) (*pool, error) {
	p, err := findMutable(r, &c.pools, poolLabel, id)
	if err != nil {
		return nil, err
	}
	return p, p.checkMutable()
}

func (p *pool) checkMutable() error {
	if p.stuck {
		return refuse(http.StatusConflict, "Pool %s is immutable and cannot be updated.", p.ID)
	}
	return nil
}

// leavePending is what follows a monitor's update: OVN reports on all that it concerns but the listener.
func (c *Cloud) leavePending(m *monitor) {
	if m.lb.Provider != providerOVN {
		return
	}
	m.lb.ovn.forgotten = append(m.lb.ovn.forgotten, c.listeners.where(func(l *listener) bool { return l.pool == m.pool })...)
}

// served reports whether the member gets traffic.
func (m *member) served() bool {
	up := m.AdminStateUp
	if m.lb.Provider == providerOVN {
		if m.pool.MonitorID != "" {
			up = m.lb.ovn.mapped[m.Address]
		}
		up = up && !m.unlisted && m.Provisioning != pendingCreate
	}
	return up && m.lb.Provisioning != pendingCreate
}

// OVNView is what only the cloud's operator can see.
type OVNView struct {
	// Targets has each member that gets traffic, as address:port.
	Targets []string
	// Affinity means that some load balancer has it.
	Affinity bool
	// Orphans counts the load balancers that OVN has and Octavia does not.
	Orphans int
}

// InOVN returns the view of all load balancers.
func (c *Cloud) InOVN() OVNView {
	c.mu.Lock()
	defer c.mu.Unlock()
	targets := mapped(c.members.where((*member).served), func(m *member) string { return netip.AddrPortFrom(m.Address, uint16(m.Port)).String() })
	slices.Sort(targets)
	return OVNView{targets, c.balancers.has(func(lb *balancer) bool { return lb.ovn.affinity }), c.orphansInOVN}
}
