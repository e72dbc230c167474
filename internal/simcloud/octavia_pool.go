package simcloud

import (
	"cmp"
	"net/http"
	"slices"
)

const poolLabel = "Pool"

// poolProtocols lists, by a listener's protocol, those that its pool can have.
var poolProtocols = map[string][]string{
	"TCP":   {"TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"},
	"HTTP":  {"HTTP", "PROXY", "PROXYV2"},
	"HTTPS": {"TCP", "HTTPS", "PROXY", "PROXYV2"},
	"UDP":   {"UDP"},
	"SCTP":  {"SCTP"},
}

type pool struct {
	part
	Protocol    string       `json:"protocol"`
	Algorithm   string       `json:"lb_algorithm"`
	Persistence *persistence `json:"session_persistence"`
	MonitorID   nullable     `json:"healthmonitor_id"`
	Balancers   []idRef      `json:"loadbalancers"`
	Listeners   []idRef      `json:"listeners"`
	Members     []idRef      `json:"members"`

	listener *listener
}

type persistence struct {
	Type       string   `json:"type"`
	CookieName nullable `json:"cookie_name"`
}

type poolCreate struct {
	partSettings
	Protocol    string         `json:"protocol"`
	Algorithm   string         `json:"lb_algorithm"`
	Persistence *persistence   `json:"session_persistence"`
	Members     []memberCreate `json:"members"`
	Monitor     *monitorCreate `json:"healthmonitor"`
}

func (c *Cloud) servePools(s *service) {
	serveParts(s, &c.pools, "pool", poolLabel, &pool{})
	s.handle("DELETE /v2.0/lbaas/pools/{id}", http.StatusNoContent, c.deletePool)
}

func (t *tree) addPool(l *listener, in poolCreate) error {
	lb := l.lb
	p := &pool{
		part: in.newPart(lb.ProjectID, lb), Protocol: in.Protocol, Algorithm: in.Algorithm, Persistence: in.Persistence,
		Balancers: []idRef{{lb.ID}}, Listeners: []idRef{{l.ID}}, Members: []idRef{}, listener: l,
	}
	switch {
	case p.Name == "":
		return badRequest("Validation failure: Pools must be named when creating a fully populated loadbalancer.")
	case slices.ContainsFunc(t.pools, func(other *pool) bool { return other.Name == p.Name }):
		return badRequest("Validation failure: Pool names must be unique when creating a fully populated loadbalancer.")
	case !slices.Contains(poolProtocols[l.Protocol], p.Protocol):
		return badRequest("Validation failure: The pool protocol '%s' is invalid while the listener protocol is '%s'.", p.Protocol, l.Protocol)
	}
	err := cmp.Or(
		in.validate(),
		checkEnum("lb_algorithm", p.Algorithm, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
		lb.Provider.checkProtocol(p.Protocol),
		lb.Provider.checkAlgorithm(p.Algorithm),
		checkMembers(lb, in.Members),
	)
	if err == nil && p.Persistence != nil {
		err = lb.Provider.checkPersistence(p.Persistence.Type)
	}
	if err != nil {
		return err
	}

	for _, m := range in.Members {
		t.members = append(t.members, p.addMember(m))
	}
	if in.Monitor != nil {
		m, err := newMonitor(p, *in.Monitor)
		if err != nil {
			return err
		}
		p.MonitorID = nullable(m.ID)
		t.monitors = append(t.monitors, m)
	}
	t.pools = append(t.pools, p)
	lb.Pools = append(lb.Pools, idRef{p.ID})
	l.DefaultPoolID, l.pool = nullable(p.ID), p
	return nil
}

func (c *Cloud) deletePool(r *request) (any, error) {
	p, err := findMutable(r, &c.pools, poolLabel, r.id())
	if err != nil {
		return nil, err
	}
	p.Provisioning = pendingDelete
	for _, m := range c.membersOf(p) {
		m.Provisioning = pendingDelete
	}
	if m, ok := c.monitors.get(string(p.MonitorID)); ok {
		m.Provisioning = pendingDelete
	}
	c.begin(p.lb, pendingUpdate, transition)
	return nil, nil
}
