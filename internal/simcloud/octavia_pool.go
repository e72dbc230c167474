package simcloud

import (
	"cmp"
	"net/http"
	"slices"
)

const poolLabel = "Pool"

// poolProtocols lists, by a listener's protocol, those that its pool can have.
var poolProtocols = map[string][]string{
	"TCP":           {"TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"},
	"HTTP":          {"HTTP", "PROXY", "PROXYV2"},
	"HTTPS":         {"TCP", "HTTPS", "PROXY", "PROXYV2"},
	terminatedHTTPS: {"HTTP", "PROXY", "PROXYV2"},
	"UDP":           {"UDP"},
	"SCTP":          {"SCTP"},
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

	// broken means that the pending change will end in ERROR.
	broken bool
	// stuck means that it stays PENDING_UPDATE when the change has ended.
	stuck bool
}

type persistence struct {
	Type        string   `json:"type"`
	CookieName  nullable `json:"cookie_name"`
	Timeout     *int     `json:"persistence_timeout"`
	Granularity nullable `json:"persistence_granularity"`
}

// poolSettings are what an update takes: not the protocol.
type poolSettings struct {
	partSettings
	Algorithm   *string                `json:"lb_algorithm"`
	Persistence optional[*persistence] `json:"session_persistence"`
}

type poolFields struct {
	poolSettings
	Protocol string `json:"protocol"`
}

// poolCreate is a pool within a populated create.
type poolCreate struct {
	poolFields
	Members []memberCreate `json:"members"`
	Monitor *monitorCreate `json:"healthmonitor"`
}

func (c *Cloud) servePools(s *service) {
	serveParts(s, &c.pools, "pool", poolLabel, &pool{})
	s.handle("POST /v2.0/lbaas/pools", http.StatusCreated, c.createPool)
	s.handle("PUT /v2.0/lbaas/pools/{id}", http.StatusOK, c.updatePool)
	s.handle("DELETE /v2.0/lbaas/pools/{id}", http.StatusNoContent, c.deletePool)
}

func newPool(lb *balancer, in poolFields) (*pool, error) {
	p := &pool{part: in.newPart(lb.ProjectID, lb), Protocol: in.Protocol, Balancers: []idRef{{lb.ID}}, Listeners: []idRef{}, Members: []idRef{}}
	return p, cmp.Or(
		checkEnum("protocol", p.Protocol, "TCP", "UDP", "SCTP", "HTTP", "HTTPS", "PROXY", "PROXYV2"),
		lb.Provider.checkProtocol(p.Protocol),
		p.set(in.poolSettings),
	)
}

// set changes nothing if it fails.
func (p *pool) set(in poolSettings) error {
	next := *p
	in.configure(&next.part)
	assign(&next.Algorithm, in.Algorithm)
	in.Persistence.apply(&next.Persistence)
	err := cmp.Or(
		in.validate(),
		checkEnum("lb_algorithm", next.Algorithm, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
		next.checkPersistence(),
		p.lb.Provider.checkAlgorithm(next.Algorithm),
	)
	if err == nil {
		*p = next
	}
	return err
}

func (p *pool) checkPersistence() error {
	sp := p.Persistence
	if sp == nil {
		return nil
	}
	if err := checkEnum("type", sp.Type, "SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"); err != nil {
		return err
	}
	switch {
	case transport(p.Protocol) != "TCP" && sp.Type != "SOURCE_IP":
		return badRequest("Validation failure: Session persistence of type %s is not supported for UDP/SCTP protocol pools.", sp.Type)
	case transport(p.Protocol) == "TCP" && (sp.Timeout != nil || sp.Granularity != ""):
		return badRequest("Validation failure: persistence_timeout and persistence_granularity is only for UDP and SCTP protocol pools.")
	case sp.Type != "APP_COOKIE" && sp.CookieName != "":
		return badRequest(`Validation failure: Field "cookie_name" can only be specified with session persistence of type "APP_COOKIE".`)
	case sp.Type == "APP_COOKIE" && sp.CookieName == "":
		return badRequest(`Validation failure: Field "cookie_name" must be specified when using the "APP_COOKIE" session persistence type.`)
	}
	return p.lb.Provider.checkPersistence(sp.Type)
}

func (t *tree) addPool(lb *balancer, in poolCreate) (*pool, error) {
	p, err := newPool(lb, in.poolFields)
	switch {
	case violatesSchema(err):
		return p, err
	case p.Name == "":
		return p, badRequest("Validation failure: Pools must be named when creating a fully populated loadbalancer.")
	case slices.ContainsFunc(t.pools, func(other *pool) bool { return other.Name == p.Name }):
		return p, badRequest("Validation failure: Pool names must be unique when creating a fully populated loadbalancer.")
	}
	if err := cmp.Or(err, checkMembers(lb, in.Members)); err != nil {
		return p, err
	}

	for _, m := range in.Members {
		t.members = append(t.members, p.addMember(m))
	}
	if in.Monitor != nil {
		m, err := newMonitor(p, *in.Monitor)
		if err != nil {
			return p, err
		}
		p.MonitorID = nullable(m.ID)
		t.monitors = append(t.monitors, m)
	}
	t.pools = append(t.pools, p)
	lb.Pools = append(lb.Pools, idRef{p.ID})
	return p, nil
}

func (c *Cloud) createPool(r *request) (any, error) {
	var in struct {
		poolFields
		BalancerID string `json:"loadbalancer_id"`
		ListenerID string `json:"listener_id"`
	}
	if err := unwrap(r.body, "pool", &in, unknownAttribute); err != nil {
		return nil, err
	}
	var l *listener
	if in.ListenerID != "" {
		var err error
		if l, err = findPart(r, &c.listeners, listenerLabel, in.ListenerID); err != nil {
			return nil, err
		}
		if err := l.checkPoolProtocol(in.Protocol); err != nil {
			return nil, err
		}
		if l.pool != nil {
			return nil, refuse(http.StatusConflict, "This listener already has a default pool")
		}
		in.BalancerID = l.lb.ID
	}
	if in.BalancerID == "" {
		return nil, badRequest("Validation failure: Must provide at least one of: loadbalancer_id, listener_id")
	}
	lb, err := findMutable(r, &c.balancers, balancerLabel, in.BalancerID)
	if err != nil {
		return nil, err
	}
	p, err := newPool(lb, in.poolFields)
	if err := cmp.Or(err, c.checkOctaviaQuota(poolLabel, len(c.pools.ownedBy(r.project)), 1)); err != nil {
		return nil, err
	}
	if l != nil {
		l.use(p)
	}
	c.pools.add(p)
	lb.Pools = append(lb.Pools, idRef{p.ID})
	c.change(&p.part, pendingCreate)
	return object{"pool": p}, nil
}

func (c *Cloud) updatePool(r *request) (any, error) {
	var in poolSettings
	if err := unwrap(r.body, "pool", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := findMutable(r, &c.pools, poolLabel, r.id())
	if err != nil {
		return nil, err
	}
	if err := p.set(in); err != nil {
		return nil, err
	}
	if p.lb.Provider == providerOVN {
		p.updateInOVN(in)
	}
	c.change(&p.part, pendingUpdate)
	return object{"pool": p}, nil
}

func (c *Cloud) deletePool(r *request) (any, error) {
	p, err := findMutable(r, &c.pools, poolLabel, r.id())
	if err != nil {
		return nil, err
	}
	if c.policies.has(func(user *policy) bool { return string(user.PoolID) == p.ID }) {
		return nil, refuse(http.StatusConflict, "Pool %s is in use by L7 policy", p.ID)
	}
	for _, m := range c.membersOf(p) {
		m.Provisioning = pendingDelete
	}
	if m, ok := c.monitors.get(string(p.MonitorID)); ok {
		m.Provisioning = pendingDelete
	}
	c.change(&p.part, pendingDelete)
	return nil, nil
}
