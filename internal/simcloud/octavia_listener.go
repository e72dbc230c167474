package simcloud

import (
	"cmp"
	"math"
	"net/http"
	"net/netip"
	"slices"
)

const (
	listenerLabel   = "Listener"
	terminatedHTTPS = "TERMINATED_HTTPS"

	// Listeners' timeouts are in milliseconds.
	defaultIdleTimeout    = 50_000
	defaultConnectTimeout = 5_000
	maxListenerTimeout    = 2_073_600_000
)

type listener struct {
	part
	Protocol             string            `json:"protocol"`
	Port                 int               `json:"protocol_port"`
	DefaultPoolID        nullable          `json:"default_pool_id"`
	Balancers            []idRef           `json:"loadbalancers"`
	AllowedCIDRs         []netip.Prefix    `json:"allowed_cidrs"`
	ConnectionLimit      int               `json:"connection_limit"`
	TimeoutClientData    int               `json:"timeout_client_data"`
	TimeoutMemberData    int               `json:"timeout_member_data"`
	TimeoutMemberConnect int               `json:"timeout_member_connect"`
	TimeoutTCPInspect    int               `json:"timeout_tcp_inspect"`
	Headers              map[string]string `json:"insert_headers"`
	Certificate          nullable          `json:"default_tls_container_ref"`
	MoreCertificates     []string          `json:"sni_container_refs"`
	PolicyRefs           []idRef           `json:"l7policies"`

	pool     *pool
	policies []*policy
}

// listenerSettings are what an update takes: not the protocol or the port.
type listenerSettings struct {
	partSettings
	AllowedCIDRs         optional[[]netip.Prefix] `json:"allowed_cidrs"`
	ConnectionLimit      optional[*int]           `json:"connection_limit"`
	TimeoutClientData    optional[*int]           `json:"timeout_client_data"`
	TimeoutMemberData    optional[*int]           `json:"timeout_member_data"`
	TimeoutMemberConnect optional[*int]           `json:"timeout_member_connect"`
	TimeoutTCPInspect    optional[*int]           `json:"timeout_tcp_inspect"`
	Headers              *map[string]string       `json:"insert_headers"`
	Certificate          *nullable                `json:"default_tls_container_ref"`
	MoreCertificates     *[]string                `json:"sni_container_refs"`
}

type listenerFields struct {
	listenerSettings
	Protocol string `json:"protocol"`
	Port     int    `json:"protocol_port"`
}

// listenerCreate is a listener within a populated create.
type listenerCreate struct {
	listenerFields
	DefaultPool *poolCreate    `json:"default_pool"`
	Policies    []policyCreate `json:"l7policies"`
}

func (c *Cloud) serveListeners(s *service) {
	serveParts(s, &c.listeners, "listener", listenerLabel, &listener{})
	s.handle("POST /v2.0/lbaas/listeners", http.StatusCreated, c.createListener)
	s.handle("PUT /v2.0/lbaas/listeners/{id}", http.StatusOK, c.updateListener)
	s.handle("DELETE /v2.0/lbaas/listeners/{id}", http.StatusNoContent, deletePart(c, &c.listeners, listenerLabel))
}

// newListener does not add the listener to lb, whose others are siblings.
func (c *Cloud) newListener(lb *balancer, in listenerFields, siblings []*listener) (*listener, error) {
	l := &listener{
		part: in.newPart(lb.ProjectID, lb), Protocol: in.Protocol, Port: in.Port, Balancers: []idRef{{lb.ID}}, ConnectionLimit: unlimited,
		TimeoutClientData: defaultIdleTimeout, TimeoutMemberData: defaultIdleTimeout, TimeoutMemberConnect: defaultConnectTimeout,
	}
	if err := cmp.Or(
		checkEnum("protocol", in.Protocol, "TCP", "UDP", "SCTP", "HTTP", "HTTPS", terminatedHTTPS),
		checkRange("protocol_port", in.Port, 1, maxPort),
		lb.Provider.checkProtocol(in.Protocol),
		l.set(in.listenerSettings, c.checkCertificates),
	); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(siblings, func(other *listener) bool {
		return other.Port == l.Port && transport(other.Protocol) == transport(l.Protocol)
	}) {
		return nil, refuse(http.StatusConflict, "Another Listener on this Load Balancer is already using protocol %s and protocol_port %d", l.Protocol, l.Port)
	}
	return l, nil
}

func (c *Cloud) addListener(t *tree, lb *balancer, in listenerCreate) error {
	l, err := c.newListener(lb, in.listenerFields, t.listeners)
	if err != nil {
		return err
	}
	t.listeners = append(t.listeners, l)
	lb.Listeners = append(lb.Listeners, idRef{l.ID})
	if in.DefaultPool != nil {
		p, err := t.addPool(lb, *in.DefaultPool)
		if violatesSchema(err) {
			return err
		}
		if err := cmp.Or(l.checkPoolProtocol(p.Protocol), err); err != nil {
			return err
		}
		l.use(p)
	}
	for _, policy := range in.Policies {
		if err := t.addPolicy(l, policy); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cloud) createListener(r *request) (any, error) {
	var in struct {
		listenerFields
		BalancerID string `json:"loadbalancer_id"`
		PoolID     string `json:"default_pool_id"`
	}
	if err := unwrap(r.body, "listener", &in, unknownAttribute); err != nil {
		return nil, err
	}
	if in.BalancerID == "" {
		return nil, invalidAttribute("loadbalancer_id", "None", "Mandatory field missing.")
	}
	lb, err := findMutable(r, &c.balancers, balancerLabel, in.BalancerID)
	if err != nil {
		return nil, err
	}
	l, err := c.newListener(lb, in.listenerFields, partsOf(&c.listeners, lb))
	if err != nil {
		return nil, err
	}
	p, err := c.poolFor(l, in.PoolID)
	if err := cmp.Or(c.checkOctaviaQuota(listenerLabel, len(c.listeners.ownedBy(r.project)), 1), err); err != nil {
		return nil, err
	}
	l.use(p)
	c.listeners.add(l)
	lb.Listeners = append(lb.Listeners, idRef{l.ID})
	c.change(&l.part, pendingCreate)
	return object{"listener": l}, nil
}

// poolFor finds a pool that l can use. For no ID it finds none.
func (c *Cloud) poolFor(l *listener, id string) (*pool, error) {
	p, ok := c.pools.get(id)
	switch {
	case id == "":
		return p, nil
	case !ok || p.lb != l.lb:
		return nil, refuse(http.StatusNotFound, "%s %s not found.", poolLabel, id)
	}
	return p, l.checkPoolProtocol(p.Protocol)
}

func (l *listener) checkPoolProtocol(protocol string) error {
	if !slices.Contains(poolProtocols[l.Protocol], protocol) {
		return badRequest("Validation failure: The pool protocol '%s' is invalid while the listener protocol is '%s'.", protocol, l.Protocol)
	}
	return nil
}

// use makes p, which other listeners may share, the default pool. It may be nil.
func (l *listener) use(p *pool) {
	if l.pool != nil {
		l.pool.Listeners = without(l.pool.Listeners, idRef{l.ID})
	}
	l.DefaultPoolID, l.pool = "", p
	if p != nil {
		l.DefaultPoolID, p.Listeners = nullable(p.ID), append(p.Listeners, idRef{l.ID})
	}
}

func transport(protocol string) string {
	if protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

// set changes nothing if it fails.
func (l *listener) set(in listenerSettings, checkCertificates func(*listener) error) error {
	next := *l
	assign(&next.Headers, in.Headers)
	assign(&next.Certificate, in.Certificate)
	assign(&next.MoreCertificates, in.MoreCertificates)
	in.configure(&next.part)
	reset(&next.ConnectionLimit, in.ConnectionLimit, unlimited)
	reset(&next.TimeoutClientData, in.TimeoutClientData, defaultIdleTimeout)
	reset(&next.TimeoutMemberData, in.TimeoutMemberData, defaultIdleTimeout)
	reset(&next.TimeoutMemberConnect, in.TimeoutMemberConnect, defaultConnectTimeout)
	reset(&next.TimeoutTCPInspect, in.TimeoutTCPInspect, 0)
	if in.AllowedCIDRs.set {
		next.AllowedCIDRs = nil // An empty list reads back as null.
		for _, cidr := range in.AllowedCIDRs.value {
			if cidr.Addr().Is4() != l.lb.VIPAddress.Is4() && len(l.lb.MoreVIPs) == 0 {
				return badRequest("Validation failure: CIDR %s IP version incompatible with VIP %s IP version.", cidr, l.lb.VIPAddress)
			}
			if !slices.Contains(next.AllowedCIDRs, cidr.Masked()) {
				next.AllowedCIDRs = append(next.AllowedCIDRs, cidr.Masked())
			}
		}
	}
	err := cmp.Or(
		in.validate(),
		checkRange("connection_limit", next.ConnectionLimit, unlimited, math.MaxInt32),
		checkRange("timeout_client_data", next.TimeoutClientData, 0, maxListenerTimeout),
		checkRange("timeout_member_data", next.TimeoutMemberData, 0, maxListenerTimeout),
		checkRange("timeout_member_connect", next.TimeoutMemberConnect, 0, maxListenerTimeout),
		checkRange("timeout_tcp_inspect", next.TimeoutTCPInspect, 0, maxListenerTimeout),
		l.lb.Provider.checkAllowedCIDRs(len(next.AllowedCIDRs)),
		checkCertificates(&next),
	)
	if err == nil {
		*l = next
	}
	return err
}

func (c *Cloud) updateListener(r *request) (any, error) {
	var in struct {
		listenerSettings
		PoolID optional[string] `json:"default_pool_id"`
	}
	if err := unwrap(r.body, "listener", &in, unknownAttribute); err != nil {
		return nil, err
	}
	l, err := findMutable(r, &c.listeners, listenerLabel, r.id())
	if err != nil {
		return nil, err
	}
	p, err := c.poolFor(l, in.PoolID.value)
	if err != nil {
		return nil, err
	}
	if err := l.set(in.listenerSettings, c.checkCertificates); err != nil {
		return nil, err
	}
	if in.PoolID.set {
		l.use(p)
	}
	if p != nil {
		p.stuck = false // OVN reports on the pool that it is told of
	}
	c.change(&l.part, pendingUpdate)
	return object{"listener": l}, nil
}
