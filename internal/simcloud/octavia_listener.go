package simcloud

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

const (
	listenerLabel = "Listener"

	// Listeners' timeouts are in milliseconds.
	defaultIdleTimeout    = 50_000
	defaultConnectTimeout = 5_000
	maxListenerTimeout    = 2_073_600_000
)

type listener struct {
	part
	Protocol             string         `json:"protocol"`
	Port                 int            `json:"protocol_port"`
	DefaultPoolID        nullable       `json:"default_pool_id"`
	Balancers            []idRef        `json:"loadbalancers"`
	AllowedCIDRs         []netip.Prefix `json:"allowed_cidrs"`
	ConnectionLimit      int            `json:"connection_limit"`
	TimeoutClientData    int            `json:"timeout_client_data"`
	TimeoutMemberData    int            `json:"timeout_member_data"`
	TimeoutMemberConnect int            `json:"timeout_member_connect"`
	TimeoutTCPInspect    int            `json:"timeout_tcp_inspect"`

	pool *pool
}

// listenerSettings are what an update takes: not the protocol or the port.
type listenerSettings struct {
	partSettings
	AllowedCIDRs         optional[[]netip.Prefix] `json:"allowed_cidrs"`
	ConnectionLimit      *int                     `json:"connection_limit"`
	TimeoutClientData    *int                     `json:"timeout_client_data"`
	TimeoutMemberData    *int                     `json:"timeout_member_data"`
	TimeoutMemberConnect *int                     `json:"timeout_member_connect"`
	TimeoutTCPInspect    *int                     `json:"timeout_tcp_inspect"`
}

type listenerCreate struct {
	listenerSettings
	Protocol    string      `json:"protocol"`
	Port        int         `json:"protocol_port"`
	DefaultPool *poolCreate `json:"default_pool"`
}

func (c *Cloud) serveListeners(s *service) {
	serveParts(s, &c.listeners, "listener", listenerLabel, &listener{})
	s.handle("PUT /v2.0/lbaas/listeners/{id}", http.StatusOK, c.updateListener)
	s.handle("DELETE /v2.0/lbaas/listeners/{id}", http.StatusNoContent, deletePart(c, &c.listeners, listenerLabel))
}

func (t *tree) addListener(lb *balancer, in listenerCreate) error {
	l := &listener{
		part: in.newPart(lb.ProjectID, lb), Protocol: in.Protocol, Port: in.Port, Balancers: []idRef{{lb.ID}}, ConnectionLimit: unlimited,
		TimeoutClientData: defaultIdleTimeout, TimeoutMemberData: defaultIdleTimeout, TimeoutMemberConnect: defaultConnectTimeout,
	}
	if err := cmp.Or(
		checkEnum("protocol", in.Protocol, "TCP", "UDP", "SCTP", "HTTP", "HTTPS"),
		checkRange("protocol_port", in.Port, 1, maxPort),
		lb.Provider.checkProtocol(in.Protocol),
		l.set(in.listenerSettings),
	); err != nil {
		return err
	}
	if slices.ContainsFunc(t.listeners, func(other *listener) bool {
		return other.Port == l.Port && transport(other.Protocol) == transport(l.Protocol)
	}) {
		return refuse(http.StatusConflict, "Another Listener on this Load Balancer is already using protocol %s and protocol_port %d", l.Protocol, l.Port)
	}
	t.listeners = append(t.listeners, l)
	lb.Listeners = append(lb.Listeners, idRef{l.ID})
	if in.DefaultPool == nil {
		return nil
	}
	return t.addPool(l, *in.DefaultPool)
}

func transport(protocol string) string {
	if protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

// set changes nothing if it fails.
func (l *listener) set(in listenerSettings) error {
	next := *l
	in.configure(&next.part)
	assign(&next.ConnectionLimit, in.ConnectionLimit)
	assign(&next.TimeoutClientData, in.TimeoutClientData)
	assign(&next.TimeoutMemberData, in.TimeoutMemberData)
	assign(&next.TimeoutMemberConnect, in.TimeoutMemberConnect)
	assign(&next.TimeoutTCPInspect, in.TimeoutTCPInspect)
	if in.AllowedCIDRs.set {
		next.AllowedCIDRs = nil // An empty list reads back as null.
		for _, cidr := range in.AllowedCIDRs.value {
			if !cidr.Addr().Is4() {
				return badRequest("Validation failure: CIDR %s IP version incompatible with all VIPs IP version.", cidr)
			}
			if !slices.Contains(next.AllowedCIDRs, cidr.Masked()) {
				next.AllowedCIDRs = append(next.AllowedCIDRs, cidr.Masked())
			}
		}
	}
	err := cmp.Or(
		in.validate(),
		checkRange("timeout_client_data", next.TimeoutClientData, 0, maxListenerTimeout),
		checkRange("timeout_member_data", next.TimeoutMemberData, 0, maxListenerTimeout),
		checkRange("timeout_member_connect", next.TimeoutMemberConnect, 0, maxListenerTimeout),
		checkRange("timeout_tcp_inspect", next.TimeoutTCPInspect, 0, maxListenerTimeout),
		l.lb.Provider.checkAllowedCIDRs(len(next.AllowedCIDRs)),
	)
	if err == nil {
		*l = next
	}
	return err
}

func (c *Cloud) updateListener(r *request) (any, error) {
	var in listenerSettings
	if err := unwrap(r.body, "listener", &in, unknownAttribute); err != nil {
		return nil, err
	}
	l, err := findMutable(r, &c.listeners, listenerLabel, r.id())
	if err != nil {
		return nil, err
	}
	if err := l.set(in); err != nil {
		return nil, err
	}
	l.Provisioning = pendingUpdate
	c.begin(l.lb, pendingUpdate, transition)
	return object{"listener": l}, nil
}
