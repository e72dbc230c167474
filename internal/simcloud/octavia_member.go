package simcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const memberLabel = "Member"

type member struct {
	part
	endpoint
	SubnetID       nullable `json:"subnet_id"`
	Weight         int      `json:"weight"`
	Backup         bool     `json:"backup"`
	MonitorAddress *string  `json:"monitor_address"`
	MonitorPort    *int     `json:"monitor_port"`

	pool *pool
}

// endpoint identifies a member within its pool.
type endpoint struct {
	Address netip.Addr `json:"address"`
	Port    int        `json:"protocol_port"`
}

type memberCreate struct {
	partSettings
	endpoint
	SubnetID       string  `json:"subnet_id"`
	Weight         *int    `json:"weight"`
	Backup         bool    `json:"backup"`
	MonitorAddress *string `json:"monitor_address"`
	MonitorPort    *int    `json:"monitor_port"`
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
	s.handle("DELETE /v2.0/lbaas/pools/{pool}/members/{id}", http.StatusNoContent, func(r *request) (any, error) {
		if m, ok := c.members.get(r.id()); ok && m.pool.ID != r.PathValue("pool") {
			return nil, refuse(http.StatusNotFound, "%s %s not found.", memberLabel, m.ID)
		}
		return deletePart(c, &c.members, memberLabel)(r)
	})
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
		case in.Description != nil:
			return unknownAttribute("description")
		case seen[in.endpoint]:
			return refuse(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %d", in.Address, in.Port)
		}
		seen[in.endpoint] = true
		if err := cmp.Or(
			in.validate(),
			checkRange("protocol_port", in.Port, 1, maxPort),
			lb.Provider.checkMemberMonitoring(in.MonitorAddress != nil || in.MonitorPort != nil),
		); err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) addMember(in memberCreate) *member {
	m := &member{part: in.newPart(p.ProjectID, p.lb), endpoint: in.endpoint, SubnetID: nullable(in.SubnetID), pool: p}
	m.set(in)
	p.Members = append(p.Members, idRef{m.ID})
	return m
}

// set leaves the subnet alone, which cannot change.
func (m *member) set(in memberCreate) {
	in.configure(&m.part)
	m.Weight, m.Backup, m.MonitorAddress, m.MonitorPort = 1, in.Backup, in.MonitorAddress, in.MonitorPort
	assign(&m.Weight, in.Weight)
}

// replaceMembers takes the lock even for a set that is the same as before, unless that is empty.
func (c *Cloud) replaceMembers(r *request) (any, error) {
	var wanted []memberCreate
	if err := unwrap(r.body, "members", &wanted, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := findMutable(r, &c.pools, poolLabel, r.PathValue("pool"))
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
		if _, err := c.subnets.find(r, in.SubnetID); in.SubnetID != "" && err != nil {
			return nil, badRequest("Subnet %s not found.", in.SubnetID)
		}
		added = append(added, in)
	}
	additive := strings.EqualFold(r.URL.Query().Get("additive_only"), "true")
	growth := len(wanted) - len(existing)
	if additive {
		growth = len(added)
	}
	if err := c.checkOctaviaQuota(memberLabel, len(c.members.ownedBy(r.project)), growth); err != nil {
		return nil, err
	}

	for _, m := range existing {
		if in, ok := kept[m]; ok {
			m.set(in)
			m.Provisioning = pendingUpdate
		} else if !additive {
			m.Provisioning = pendingDelete
		}
	}
	c.members.add(mapped(added, p.addMember)...)
	p.Provisioning = pendingUpdate
	c.begin(p.lb, pendingUpdate, transition)
	return nil, nil
}
