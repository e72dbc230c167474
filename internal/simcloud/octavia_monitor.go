package simcloud

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"strings"
)

const (
	monitorLabel = "Health Monitor"

	defaultRetriesDown = 3
	minUDPConnectDelay = 3
)

var expectedCodes = regexp.MustCompile(`^(\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3})$`)

type monitor struct {
	part
	Type           string   `json:"type"`
	Delay          int      `json:"delay"`
	Timeout        int      `json:"timeout"`
	MaxRetries     int      `json:"max_retries"`
	MaxRetriesDown int      `json:"max_retries_down"`
	HTTPMethod     nullable `json:"http_method"`
	URLPath        nullable `json:"url_path"`
	ExpectedCodes  nullable `json:"expected_codes"`
	HTTPVersion    *float64 `json:"http_version"`
	DomainName     nullable `json:"domain_name"`
	Pools          []idRef  `json:"pools"`

	pool *pool
}

// monitorSettings are what an update takes: not the type.
type monitorSettings struct {
	partSettings
	Delay          *int               `json:"delay"`
	Timeout        *int               `json:"timeout"`
	MaxRetries     *int               `json:"max_retries"`
	MaxRetriesDown optional[*int]     `json:"max_retries_down"`
	HTTPMethod     optional[nullable] `json:"http_method"`
	URLPath        optional[nullable] `json:"url_path"`
	ExpectedCodes  optional[nullable] `json:"expected_codes"`
	HTTPVersion    optional[*float64] `json:"http_version"`
	DomainName     optional[nullable] `json:"domain_name"`
}

type monitorCreate struct {
	monitorSettings
	Type string `json:"type"`
}

func (c *Cloud) serveMonitors(s *service) {
	serveParts(s, &c.monitors, "healthmonitor", monitorLabel, &monitor{})
	s.handle("POST /v2.0/lbaas/healthmonitors", http.StatusCreated, c.createMonitor)
	s.handle("PUT /v2.0/lbaas/healthmonitors/{id}", http.StatusOK, c.updateMonitor)
	s.handle("DELETE /v2.0/lbaas/healthmonitors/{id}", http.StatusNoContent, deletePart(c, &c.monitors, monitorLabel))
}

func newMonitor(p *pool, in monitorCreate) (*monitor, error) {
	for field, value := range map[string]*int{"delay": in.Delay, "timeout": in.Timeout, "max_retries": in.MaxRetries} {
		if value == nil {
			return nil, invalidAttribute(field, "None", "Mandatory field missing.")
		}
	}
	// A create lets null pass for an HTTP field of any type of monitor. An update does not.
	for _, field := range in.httpFields() {
		field.set = field.value != ""
	}
	m := &monitor{part: in.newPart(p.ProjectID, p.lb), Type: in.Type, MaxRetriesDown: defaultRetriesDown, Pools: []idRef{{p.ID}}, pool: p}
	return m, cmp.Or(
		checkEnum("type", m.Type, "HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT", "SCTP"),
		m.set(in.monitorSettings),
		p.checkMonitorType(m.Type),
		p.lb.Provider.checkMonitor(m.Type),
	)
}

func (p *pool) checkMonitorType(kind string) error {
	overTCP := transport(p.Protocol) == "TCP"
	switch datagram := kind == "UDP-CONNECT" || kind == "SCTP"; {
	case overTCP && datagram:
		return badRequest("Validation failure: The %s type is only supported for pools of type UDP/SCTP.", kind)
	case !overTCP && !datagram && kind != "TCP" && kind != "HTTP":
		return badRequest("Validation failure: The associated pool protocol is %s, so only a UDP-CONNECT/SCTP/TCP/HTTP health monitor is supported.", p.Protocol)
	}
	return nil
}

func (in *monitorSettings) httpFields() map[string]*optional[nullable] {
	return map[string]*optional[nullable]{"http_method": &in.HTTPMethod, "url_path": &in.URLPath, "expected_codes": &in.ExpectedCodes}
}

// set changes nothing if it fails.
func (m *monitor) set(in monitorSettings) error {
	next := *m
	in.configure(&next.part)
	assign(&next.Delay, in.Delay)
	assign(&next.Timeout, in.Timeout)
	assign(&next.MaxRetries, in.MaxRetries)
	reset(&next.MaxRetriesDown, in.MaxRetriesDown, defaultRetriesDown)
	if err := cmp.Or(
		in.validateUndescribed(),
		checkRange("delay", next.Delay, 0, math.MaxInt32),
		checkRange("timeout", next.Timeout, 0, math.MaxInt32),
		checkRange("max_retries", next.MaxRetries, 1, 10),
		checkRange("max_retries_down", next.MaxRetriesDown, 1, 10),
		next.setHTTP(in),
	); err != nil {
		return err
	}
	if m.Type == "UDP-CONNECT" && transport(m.pool.Protocol) != "TCP" && next.Delay < minUDPConnectDelay {
		return badRequest("Validation failure: The request delay value %d should be larger than %d for UDP-CONNECT health monitor type.", next.Delay, minUDPConnectDelay)
	}
	*m = next
	return nil
}

func (m *monitor) setHTTP(in monitorSettings) error {
	in.HTTPVersion.apply(&m.HTTPVersion)
	in.DomainName.apply(&m.DomainName)
	switch {
	case m.DomainName != "" && m.HTTPVersion == nil:
		return badRequest("Validation failure: 'http_version' must be specified when 'domain_name' is provided.")
	case m.DomainName != "" && *m.HTTPVersion < 1.1:
		return badRequest("http_version %.1f is not a valid option for health monitors HTTP 1.1 domain name health check", *m.HTTPVersion)
	}
	if m.Type != "HTTP" && m.Type != "HTTPS" {
		for name, field := range in.httpFields() {
			if field.set {
				return badRequest("%s is not a valid option for health monitors of type %s", name, m.Type)
			}
		}
		return nil
	}

	in.HTTPMethod.apply(&m.HTTPMethod)
	in.URLPath.apply(&m.URLPath)
	in.ExpectedCodes.apply(&m.ExpectedCodes)
	m.HTTPMethod, m.URLPath, m.ExpectedCodes = cmp.Or(m.HTTPMethod, http.MethodGet), cmp.Or(m.URLPath, "/"), cmp.Or(m.ExpectedCodes, "200")
	switch {
	case m.URLPath[0] != '/' || strings.ContainsAny(string(m.URLPath), " \t\r\n"):
		return invalidAttribute("url_path", m.URLPath, "Value must be a valid URL Path string")
	case !expectedCodes.MatchString(string(m.ExpectedCodes)):
		return invalidAttribute("expected_codes", m.ExpectedCodes, "Value should match the pattern "+expectedCodes.String())
	}
	return checkEnum("http_method", string(m.HTTPMethod), "GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
}

func (c *Cloud) updateMonitor(r *request) (any, error) {
	var in monitorSettings
	if err := unwrap(r.body, "healthmonitor", &in, unknownAttribute); err != nil {
		return nil, err
	}
	m, err := findMutable(r, &c.monitors, monitorLabel, r.id())
	if err != nil {
		return nil, err
	}
	if m.Type == "UDP-CONNECT" && in.Delay == nil { // Zed compares the absent delay with its minimum.
		return nil, refuse(http.StatusInternalServerError, "'<' not supported between instances of 'UnsetType' and 'int'")
	}
	if err := m.pool.checkMutable(); err != nil {
		return nil, err
	}
	if err := m.set(in); err != nil {
		return nil, err
	}
	c.leavePending(m)
	c.change(&m.part, pendingUpdate)
	return object{"healthmonitor": m}, nil
}

func (c *Cloud) createMonitor(r *request) (any, error) {
	var in struct {
		monitorCreate
		PoolID string `json:"pool_id"`
	}
	if err := unwrap(r.body, "healthmonitor", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := c.findMutablePool(r, in.PoolID)
	if err != nil {
		return nil, err
	}
	if p.MonitorID != "" {
		return nil, refuse(http.StatusConflict, "This pool already has a health monitor")
	}
	m, err := newMonitor(p, in.monitorCreate)
	if err := cmp.Or(err, c.checkOctaviaQuota(monitorLabel, len(c.monitors.ownedBy(r.project)), 1)); err != nil {
		return nil, err
	}
	c.monitors.add(m)
	p.MonitorID = nullable(m.ID)
	c.change(&p.part, pendingUpdate)
	return object{"healthmonitor": m}, nil
}
