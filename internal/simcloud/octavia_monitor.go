package simcloud

import (
	"cmp"
	"net/http"
)

const monitorLabel = "Health Monitor"

type monitor struct {
	part
	probe
	Pools []idRef `json:"pools"`

	pool *pool
}

type probe struct {
	Type           string   `json:"type"`
	Delay          int      `json:"delay"`
	Timeout        int      `json:"timeout"`
	MaxRetries     int      `json:"max_retries"`
	MaxRetriesDown int      `json:"max_retries_down"`
	HTTPMethod     nullable `json:"http_method"`
	URLPath        nullable `json:"url_path"`
	ExpectedCodes  nullable `json:"expected_codes"`
}

type monitorCreate struct {
	partSettings
	probe
}

func (c *Cloud) serveMonitors(s *service) {
	serveParts(s, &c.monitors, "healthmonitor", monitorLabel, &monitor{})
	s.handle("POST /v2.0/lbaas/healthmonitors", http.StatusCreated, c.createMonitor)
	s.handle("DELETE /v2.0/lbaas/healthmonitors/{id}", http.StatusNoContent, deletePart(c, &c.monitors, monitorLabel))
}

func newMonitor(p *pool, in monitorCreate) (*monitor, error) {
	if in.Description != nil {
		return nil, unknownAttribute("description")
	}
	m := &monitor{part: in.newPart(p.ProjectID, p.lb), probe: in.probe, Pools: []idRef{{p.ID}}, pool: p}
	m.MaxRetriesDown = cmp.Or(m.MaxRetriesDown, 3)
	if err := cmp.Or(
		in.validate(),
		checkEnum("type", m.Type, "HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT", "SCTP"),
		checkRange("max_retries", m.MaxRetries, 1, 10),
		checkRange("max_retries_down", m.MaxRetriesDown, 1, 10),
	); err != nil {
		return nil, err
	}

	overTCP := transport(p.Protocol) == "TCP"
	switch datagram := m.Type == "UDP-CONNECT" || m.Type == "SCTP"; {
	case overTCP && datagram:
		return nil, badRequest("Validation failure: The %s type is only supported for pools of type UDP/SCTP.", m.Type)
	case !overTCP && !datagram && m.Type != "TCP" && m.Type != "HTTP":
		return nil, badRequest("Validation failure: The associated pool protocol is %s, so only a UDP-CONNECT/SCTP/TCP/HTTP health monitor is supported.", p.Protocol)
	}

	if m.Type == "HTTP" || m.Type == "HTTPS" {
		m.HTTPMethod, m.URLPath, m.ExpectedCodes = cmp.Or(m.HTTPMethod, http.MethodGet), cmp.Or(m.URLPath, "/"), cmp.Or(m.ExpectedCodes, "200")
	} else {
		for field, value := range map[string]nullable{"http_method": m.HTTPMethod, "url_path": m.URLPath, "expected_codes": m.ExpectedCodes} {
			if value != "" {
				return nil, badRequest("%s is not a valid option for health monitors of type %s", field, m.Type)
			}
		}
	}
	return m, p.lb.Provider.checkMonitor(m.Type)
}

func (c *Cloud) createMonitor(r *request) (any, error) {
	var in struct {
		monitorCreate
		PoolID string `json:"pool_id"`
	}
	if err := unwrap(r.body, "healthmonitor", &in, unknownAttribute); err != nil {
		return nil, err
	}
	p, err := findMutable(r, &c.pools, poolLabel, in.PoolID)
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
	p.MonitorID, p.Provisioning = nullable(m.ID), pendingUpdate
	c.begin(p.lb, pendingUpdate, transition)
	return object{"healthmonitor": m}, nil
}
