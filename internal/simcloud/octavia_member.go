package simcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

const (
	memberLabel = "Member"
	maxWeight   = 256
)

type member struct {
	part
	endpoint
	SubnetID       nullable    `json:"subnet_id"`
	Weight         int         `json:"weight"`
	Backup         bool        `json:"backup"`
	MonitorAddress *netip.Addr `json:"monitor_address"`
	MonitorPort    *int        `json:"monitor_port"`

	pool *pool
	// unlisted means that it was switched off while OVN checked it. The report of its check's end makes OVN forget
	// that, so it is left out just until OVN next lists the members, whether it is switched on by then or not.
	unlisted bool
}

// endpoint identifies a member within its pool.
type endpoint struct {
	Address netip.Addr `json:"address"`
	Port    int        `json:"protocol_port"`
}

// memberSettings are what an update takes: not the endpoint or the subnet.
type memberSettings struct {
	partSettings
	Weight         optional[*int]        `json:"weight"`
	Backup         optional[*bool]       `json:"backup"`
	MonitorAddress optional[*netip.Addr] `json:"monitor_address"`
	MonitorPort    optional[*int]        `json:"monitor_port"`
}

type memberCreate struct {
	memberSettings
	endpoint
	SubnetID string `json:"subnet_id"`
}

func (c *Cloud) serveMembers(s *service) {
	s.handle("GET /v2.0/lbaas/pools/{pool}/members", http.StatusOK, func(r *request) (any, error) {
		p, err := findPart(r, &c.pools, poolLabel, r.PathValue("pool"))
		if err != nil {
			return nil, err
		}
		return listParts(c, r, "member", c.membersOf(p), &member{})
	})
	s.handle("PUT /v2.0/lbaas/pools/{pool}/members", http.StatusAccepted, c.replaceMembers)
	s.handle("POST /v2.0/lbaas/pools/{pool}/members", http.StatusCreated, c.createMember)
	const one = " /v2.0/lbaas/pools/{pool}/members/{id}"
	s.handle("GET"+one, http.StatusOK, c.withinPool(func(r *request) (any, error) {
		m, err := findPart(r, &c.members, memberLabel, r.id())
		return object{"member": m}, err
	}))
	s.handle("PUT"+one, http.StatusOK, c.withinPool(c.updateMember))
	s.handle("DELETE"+one, http.StatusNoContent, c.withinPool(deletePart(c, &c.members, memberLabel)))
}

// withinPool hides a member from a path that names another pool.
func (c *Cloud) withinPool(h handler) handler {
	return func(r *request) (any, error) {
		if m, ok := c.members.get(r.id()); ok && m.pool.ID != r.PathValue("pool") {
			return nil, refuse(http.StatusNotFound, "%s %s not found.", memberLabel, m.ID)
		}
		return h(r)
	}
}

func (in memberSettings) check(lb *balancer) error {
	return cmp.Or(
		in.validateUndescribed(),
		checkOptionalRange("weight", in.Weight.value, 0, maxWeight),
		checkOptionalRange("monitor_port", in.MonitorPort.value, 1, maxPort),
		lb.Provider.checkMemberMonitoring(in.MonitorAddress.value != nil || in.MonitorPort.value != nil),
	)
}

func (c *Cloud) membersOf(p *pool) []*member {
	return c.members.where(func(m *member) bool { return m.pool == p })
}

func checkMembers(lb *balancer, members []memberCreate) error {
	seen := map[endpoint]bool{}
	for _, in := range members {
		switch {
		case !in.Address.IsValid():
			return invalidAttribute("address", "None", "Mandatory field missing.")
		case seen[in.endpoint]:
			return refuse(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %d", in.Address, in.Port)
		}
		seen[in.endpoint] = true
		if err := cmp.Or(
			in.check(lb),
			checkRange("protocol_port", in.Port, 1, maxPort),
			lb.Provider.checkFamilies(lb, in.Address),
		); err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) addMember(in memberCreate) *member {
	m := &member{part: in.newPart(p.ProjectID, p.lb), endpoint: in.endpoint, SubnetID: nullable(in.SubnetID), pool: p}
	m.within = &p.part
	m.replace(in.memberSettings)
	p.Members = append(p.Members, idRef{m.ID})
	return m
}

// replace is what a batch does: all that it omits goes back to the default, but for the name and the tags.
func (m *member) replace(in memberSettings) {
	m.AdminStateUp, m.Weight, m.Backup, m.MonitorAddress, m.MonitorPort = true, 1, false, nil, nil
	m.set(in)
}

func (m *member) set(in memberSettings) {
	in.configure(&m.part)
	reset(&m.Weight, in.Weight, 1)
	reset(&m.Backup, in.Backup, false)
	in.MonitorAddress.apply(&m.MonitorAddress)
	in.MonitorPort.apply(&m.MonitorPort)
}

func (c *Cloud) checkMemberSubnet(r *request, id string) error {
	if _, err := c.subnets.find(r, id); id != "" && err != nil {
		return badRequest("Subnet %s not found.", id)
	}
	return nil
}

func (c *Cloud) createMember(r *request) (any, error) {
	var in memberCreate
	if err := unwrap(r.body, "member", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := c.findMutablePool(r, r.PathValue("pool"))
	if err != nil {
		return nil, err
	}
	siblings := mapped(c.membersOf(p), func(m *member) memberCreate { return memberCreate{endpoint: m.endpoint} })
	if err := cmp.Or(
		checkMembers(p.lb, append(siblings, in)),
		c.checkMemberSubnet(r, in.SubnetID),
		c.checkOctaviaQuota(memberLabel, len(c.members.ownedBy(r.project)), 1),
	); err != nil {
		return nil, err
	}
	m := p.addMember(in)
	c.members.add(m)
	c.change(&m.part, pendingCreate)
	return object{"member": m}, nil
}

func (c *Cloud) updateMember(r *request) (any, error) {
	var in memberSettings
	if err := unwrap(r.body, "member", &in, unknownAttribute); err != nil {
		return nil, err
	}
	m, err := findMutable(r, &c.members, memberLabel, r.id())
	if err != nil {
		return nil, err
	}
	if err := in.check(m.lb); err != nil {
		return nil, err
	}
	m.set(in)
	c.change(&m.part, pendingUpdate)
	return object{"member": m}, nil
}

// replaceMembers takes the lock even for a set that is the same as before, unless that is empty.
func (c *Cloud) replaceMembers(r *request) (any, error) {
	var wanted []memberCreate
	if err := unwrap(r.body, "members", &wanted, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := c.findMutablePool(r, r.PathValue("pool"))
	if err != nil {
		return nil, err
	}
	if err := checkMembers(p.lb, wanted); err != nil {
		return nil, err
	}
	existing := c.membersOf(p)
	if len(existing)+len(wanted) == 0 {
		return nil, nil
	}

	var added []memberCreate
	kept := map[*member]memberCreate{}
	for _, in := range wanted {
		if i := slices.IndexFunc(existing, func(m *member) bool { return m.endpoint == in.endpoint }); i >= 0 {
			kept[existing[i]] = in
			continue
		}
		if err := c.checkMemberSubnet(r, in.SubnetID); err != nil {
			return nil, err
		}
		added = append(added, in)
	}
	growth := len(wanted) - len(existing)
	if err := c.checkOctaviaQuota(memberLabel, len(c.members.ownedBy(r.project)), growth); err != nil {
		return nil, err
	}

	for _, m := range existing {
		if in, ok := kept[m]; ok {
			m.replace(in.memberSettings)
			m.Provisioning = pendingUpdate
		} else if c.cfg.UnseenRemoval > 0 && p.lb.Provider == providerOVN && p.MonitorID != "" {
			c.removeUnseen(m)
		} else {
			m.Provisioning = pendingDelete
		}
	}
	c.members.add(mapped(added, p.addMember)...)
	c.change(&p.part, pendingUpdate)
	return nil, nil
}
