package simcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const balancerLabel = "Load Balancer"

type balancer struct {
	part
	Provider     provider   `json:"provider"`
	VIPAddress   netip.Addr `json:"vip_address"`
	VIPPortID    string     `json:"vip_port_id"`
	VIPSubnetID  string     `json:"vip_subnet_id"`
	VIPNetworkID string     `json:"vip_network_id"`
	MoreVIPs     []fixedIP  `json:"additional_vips"`
	FlavorID     nullable   `json:"flavor_id"`
	Zone         nullable   `json:"availability_zone"`
	Listeners    []idRef    `json:"listeners"`
	Pools        []idRef    `json:"pools"`

	ports []*port
	ovn   ovnState
}

type balancerCreate struct {
	partSettings
	ProjectID    string           `json:"project_id"`
	Provider     string           `json:"provider"`
	VIPAddress   netip.Addr       `json:"vip_address"`
	VIPSubnetID  string           `json:"vip_subnet_id"`
	VIPNetworkID string           `json:"vip_network_id"`
	FlavorID     string           `json:"flavor_id"`
	Zone         string           `json:"availability_zone"`
	Listeners    []listenerCreate `json:"listeners"`
	Pools        []poolCreate     `json:"pools"`
	VIPPortID    string           `json:"vip_port_id"`
	MoreVIPs     []fixedIP        `json:"additional_vips"`
}

// tree is the parts of a populated create, before any is stored.
type tree struct {
	listeners []*listener
	pools     []*pool
	members   []*member
	monitors  []*monitor
	policies  []*policy
}

func (c *Cloud) serveBalancers(s *service) {
	serveParts(s, &c.balancers, "loadbalancer", balancerLabel, &balancer{})
	s.handle("POST /v2.0/lbaas/loadbalancers", http.StatusCreated, c.createBalancer)
	s.handle("PUT /v2.0/lbaas/loadbalancers/{id}", http.StatusOK, c.updateBalancer)
	s.handle("DELETE /v2.0/lbaas/loadbalancers/{id}", http.StatusNoContent, c.deleteBalancer)
	s.handle("GET /v2.0/lbaas/loadbalancers/{id}/status", http.StatusOK, c.showStatusTree)
	s.handle("GET /v2.0/lbaas/loadbalancers/{id}/statuses", http.StatusOK, c.showStatusTree)
}

// FailDeletes makes the next so many deletes of load balancers end in ERROR.
func (c *Cloud) FailDeletes(times int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failDeletes = times
}

// FailBalancers sets whether the load balancers that are created from now on end in ERROR.
func (c *Cloud) FailBalancers(fail bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failBalancers = fail
}

// BreakBalancer puts a load balancer in ERROR, as a failed failover does. What is
// under it keeps its status. It panics if there is none with that ID.
func (c *Cloud) BreakBalancer(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lb, ok := c.balancers.get(id)
	if !ok {
		panic("simcloud: no load balancer " + id)
	}
	lb.Provisioning = statusError
}

func (c *Cloud) createBalancer(r *request) (any, error) {
	var in balancerCreate
	if err := unwrap(r.body, "loadbalancer", &in, unknownAttribute); err != nil {
		return nil, err
	}
	if err := in.validate(); err != nil {
		return nil, err
	}
	if in.ProjectID != "" && in.ProjectID != r.project {
		return nil, errOctaviaPolicy
	}
	s, err := c.vipSubnet(r, in)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(in.Provider, c.cfg.OctaviaProviders[0])
	if in.Provider == "" && in.FlavorID == balancerFlavorID && c.hasOfferings() {
		name = providerAmphora // that of the flavor's profile
	}
	if !slices.Contains(c.cfg.OctaviaProviders, name) {
		return nil, badRequest("Provider '%s' is not enabled.", name)
	}
	if err := c.checkOfferings(provider(name), in.FlavorID, in.Zone); err != nil {
		return nil, err
	}

	lb := &balancer{
		Provider: provider(name), FlavorID: nullable(in.FlavorID), Zone: nullable(in.Zone), Listeners: []idRef{}, Pools: []idRef{},
		// Until the port has an address, the subnet's stands in for its family.
		VIPAddress: s.CIDR.Addr(), VIPSubnetID: s.ID, VIPNetworkID: s.NetworkID, MoreVIPs: orEmpty(in.MoreVIPs),
	}
	lb.part = in.newPart(r.project, lb)
	var t tree
	treeErr := c.buildTree(&t, lb, in)
	if violatesSchema(treeErr) {
		return nil, treeErr
	}
	if err := c.checkOctaviaQuota(balancerLabel, len(c.balancers.ownedBy(r.project)), 1); err != nil {
		return nil, err
	}
	if in.VIPPortID != "" {
		err = c.borrowVIPPort(r, lb, in.VIPPortID)
	} else {
		err = c.addVIPPort(lb, s, in.VIPAddress)
	}
	if err != nil {
		return nil, err
	}
	if treeErr != nil {
		// Octavia makes the port before it looks at the tree or calls the provider, and
		// rolls back only its own database. The port is left for the tenant to delete.
		if lb.Provider == providerOVN && hasStatus(treeErr, http.StatusNotImplemented) {
			c.orphansInOVN++
		}
		return nil, treeErr
	}

	c.balancers.add(lb)
	c.listeners.add(t.listeners...)
	c.pools.add(t.pools...)
	c.members.add(t.members...)
	c.monitors.add(t.monitors...)
	c.policies.add(t.policies...)
	fail := c.failBalancers
	c.after(c.cfg.BalancerBuild, func() {
		switch {
		case fail || c.addAmphoraPort(lb, s) != nil:
			c.settle(lb, statusError)
		case lb.Provider == providerOVN:
			c.settleEarly(lb)
		default:
			c.settle(lb, statusActive)
		}
	})
	return object{"loadbalancer": t.view(lb)}, nil
}

func (c *Cloud) buildTree(t *tree, lb *balancer, whole balancerCreate) error {
	for _, in := range whole.Pools {
		if _, err := t.addPool(lb, in); err != nil {
			return err
		}
	}
	for _, in := range whole.Listeners {
		if err := c.addListener(t, lb, in); err != nil {
			return err
		}
	}
	return cmp.Or(
		c.checkOctaviaQuota(poolLabel, len(c.pools.ownedBy(lb.ProjectID)), len(t.pools)),
		c.checkOctaviaQuota(monitorLabel, len(c.monitors.ownedBy(lb.ProjectID)), len(t.monitors)),
		c.checkOctaviaQuota(memberLabel, len(c.members.ownedBy(lb.ProjectID)), len(t.members)),
		c.checkOctaviaQuota(listenerLabel, len(c.listeners.ownedBy(lb.ProjectID)), len(t.listeners)),
	)
}

// view shows the children in full, which only the reply to a create does. Like
// Zed's, it has no trace of the monitors.
func (t *tree) view(lb *balancer) object {
	view := fieldsOf(lb)
	view["listeners"] = orEmpty(t.listeners)
	view["pools"] = mapped(t.pools, func(p *pool) object {
		full := fieldsOf(p)
		full["members"] = slices.DeleteFunc(slices.Clone(orEmpty(t.members)), func(m *member) bool { return m.pool != p })
		delete(full, "healthmonitor_id")
		return full
	})
	return view
}

func (c *Cloud) vipSubnet(r *request, in balancerCreate) (*subnet, error) {
	if in.VIPSubnetID == "" && in.VIPNetworkID == "" {
		return nil, badRequest("Validation failure: VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.")
	}
	found := c.subnets.where(func(s *subnet) bool {
		return c.subnets.visible(r.project, s) && cmp.Or(in.VIPSubnetID, s.ID) == s.ID && cmp.Or(in.VIPNetworkID, s.NetworkID) == s.NetworkID
	})
	if len(found) == 0 {
		return nil, badRequest("Subnet %s not found.", in.VIPSubnetID)
	}
	// Given only a network, Octavia prefers IPv4.
	return slices.MinFunc(found, func(a, b *subnet) int { return a.IPVersion - b.IPVersion }), nil
}

// addVIPPort makes the port in the tenant's project. It is down even when it works.
func (c *Cloud) addVIPPort(lb *balancer, s *subnet, want netip.Addr) error {
	if c.overQuota("port", len(c.ports.ownedBy(lb.ProjectID))+1) {
		return refuse(http.StatusConflict, "Quota exceeded for resources: ['port'].")
	}
	name, owner, device := "octavia-lb-"+lb.ID, "Octavia", "lb-"+lb.ID
	if lb.Provider == providerOVN {
		name, owner, device = "ovn-lb-vip-"+lb.ID, "", ""
	}
	if want.IsValid() && !s.CIDR.Contains(want) {
		return refuse(http.StatusInternalServerError, "Provider '%s' reports error: IP address %s is not a valid IP for the specified subnet.", lb.Provider, want)
	}
	p, err := c.addServicePort(s, want, lb.ProjectID, name, owner, device)
	if err != nil {
		return err
	}
	p.Status, p.AdminStateUp, p.PortSecurity = statusDown, lb.Provider == providerOVN, true
	lb.VIPPortID, lb.VIPAddress, lb.ports = p.ID, p.FixedIPs[0].Address, []*port{p}
	for i, more := range lb.MoreVIPs {
		other, found := c.subnets.get(more.SubnetID)
		if !found || other.NetworkID != s.NetworkID {
			return badRequest("Validation failure: All VIP subnets must belong to the same network: %s", more.SubnetID)
		}
		if lb.MoreVIPs[i], err = other.allocate(more.Address); err != nil {
			return err
		}
		p.FixedIPs = append(p.FixedIPs, lb.MoreVIPs[i])
	}
	return nil
}

// borrowVIPPort takes a port that outlasts the load balancer, except under OVN.
func (c *Cloud) borrowVIPPort(r *request, lb *balancer, id string) error {
	p, err := c.ports.find(r, id)
	if err != nil {
		return err
	}
	if lb.VIPPortID, lb.VIPAddress = p.ID, p.FixedIPs[0].Address; lb.Provider == providerOVN {
		lb.ports = []*port{p}
	}
	return nil
}

// addAmphoraPort takes a second address from the subnet, for the operator's own port.
func (c *Cloud) addAmphoraPort(lb *balancer, s *subnet) error {
	if lb.Provider != providerAmphora {
		return nil
	}
	p, err := c.addServicePort(s, netip.Addr{}, operatorProject, "octavia-lb-vrrp-"+lb.ID, "compute:"+zones[0], "amphora-"+lb.ID)
	if err == nil {
		lb.ports = append(lb.ports, p)
	}
	return err
}

// checkMutable is Octavia's lock: one change at a time for a load balancer and all under it.
func (lb *balancer) checkMutable() error {
	if lb.Provisioning != statusActive {
		return refuse(http.StatusConflict, "%s %s is immutable and cannot be updated.", balancerLabel, lb.ID)
	}
	return nil
}

func (lb *balancer) errPending() error {
	return refuse(http.StatusConflict, "Invalid state %s of loadbalancer resource %s", lb.Provisioning, lb.ID)
}

// begin takes the lock, for a change that the caller has marked on the parts.
func (c *Cloud) begin(lb *balancer, status string, d time.Duration) {
	lb.Provisioning = status
	c.after(d, func() {
		if lb.Provisioning == status { // BreakBalancer may have come between.
			c.settle(lb, statusActive)
		}
	})
}

// change marks a part as pending, and takes its load balancer's lock.
func (c *Cloud) change(p *part, status string) {
	p.Provisioning = status
	p.touch()
	c.begin(p.lb, pendingUpdate, c.cfg.BalancerUpdate)
}

// settle ends a change: what was to be deleted goes, and the rest takes the status.
func (c *Cloud) settle(lb *balancer, status string) {
	if lb.Provider == providerOVN && status == statusActive {
		c.programOVN(lb)
	}
	for _, m := range settleParts(&c.monitors, lb, status) {
		m.pool.MonitorID = ""
	}
	for _, m := range settleParts(&c.members, lb, status) {
		m.pool.Members = without(m.pool.Members, idRef{m.ID})
	}
	for _, p := range settleParts(&c.pools, lb, status) {
		lb.Pools = without(lb.Pools, idRef{p.ID})
		for _, l := range c.listeners.where(func(l *listener) bool { return l.pool == p }) {
			l.use(nil)
		}
	}
	for _, l := range settleParts(&c.listeners, lb, status) {
		lb.Listeners = without(lb.Listeners, idRef{l.ID})
		l.use(nil) // The pool outlives its listener.
		for _, p := range l.policies {
			p.Provisioning = pendingDelete
		}
	}
	for _, p := range settleParts(&c.policies, lb, status) {
		p.listener.order(without(p.listener.policies, p))
	}
	for _, p := range c.pools.where(func(p *pool) bool { return p.broken && p.lb == lb }) {
		p.Provisioning, p.broken = statusError, false
	}
	for _, p := range c.pools.where(func(p *pool) bool { return p.stuck && p.lb == lb }) {
		p.Provisioning = pendingUpdate
	}
	for _, l := range lb.ovn.forgotten {
		l.Provisioning = pendingUpdate
	}
	lb.ovn.forgotten = nil
	if len(settleParts(&c.balancers, lb, status)) == 0 {
		return
	}
	for _, p := range lb.ports {
		if _, exists := c.ports.get(p.ID); exists {
			c.ports.discard(p)
		}
	}
}

func (c *Cloud) updateBalancer(r *request) (any, error) {
	var in partSettings
	if err := unwrap(r.body, "loadbalancer", &in, unknownAttribute); err != nil {
		return nil, err
	}
	lb, err := findPart(r, &c.balancers, balancerLabel, r.id())
	if err := cmp.Or(in.validate(), err); err != nil {
		return nil, err
	}
	if lb.Provisioning != statusActive {
		return nil, lb.errPending()
	}
	in.configure(&lb.part)
	c.change(&lb.part, pendingUpdate)
	return object{"loadbalancer": lb}, nil
}

func (c *Cloud) deleteBalancer(r *request) (any, error) {
	lb, err := findPart(r, &c.balancers, balancerLabel, r.id())
	if err != nil {
		return nil, err
	}
	if len(lb.Listeners)+len(lb.Pools) > 0 && !strings.EqualFold(r.URL.Query().Get("cascade"), "true") {
		return nil, badRequest("Validation failure: Cannot delete Load Balancer %s - it has children", lb.ID)
	}
	if lb.Provisioning != statusActive && lb.Provisioning != statusError {
		return nil, lb.errPending()
	}
	if c.failDeletes > 0 {
		c.failDeletes--
		lb.Provisioning = statusError
		return nil, nil
	}
	c.begin(lb, pendingDelete, c.cfg.BalancerDelete)
	return nil, nil
}
