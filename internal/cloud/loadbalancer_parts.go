package cloud

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"

	"github.com/samber/lo"
)

// Settings are the fields of an Octavia object that an update can change, by their
// names in the API. The one list serves to create, to compare and to update.
type Settings map[string]any

// Beyond returns those of the settings that the other object does not have.
func (s Settings) Beyond(other Settings) Settings {
	differing := Settings{}
	for name, value := range s {
		if !reflect.DeepEqual(value, other[name]) {
			differing[name] = value
		}
	}
	return differing
}

// Part is what listeners, pools, members and monitors have in common.
type Part struct {
	ID   string   `json:"id,omitempty"`
	Name string   `json:"name,omitempty"`
	Tags []string `json:"tags,omitempty"`
	State
}

// OwnedBy reports whether the provider made the part for that owner.
func (p Part) OwnedBy(owner Owner) bool { return slices.Contains(p.Tags, owner.Tag()) }

// Listener is a port of a load balancer.
type Listener struct {
	Part
	Description string `json:"description,omitempty"`
	Protocol    string `json:"protocol"`
	Port        int    `json:"protocol_port"`
	PoolID      string `json:"default_pool_id,omitempty"`
	// Sources is the allow-list; none admits everyone.
	Sources []string `json:"allowed_cidrs,omitempty"`
	// ConnectionLimit is none if unset.
	ConnectionLimit int `json:"connection_limit,omitempty"`
	// The timeouts are in milliseconds, and left to Octavia if unset.
	ClientIdle       int `json:"timeout_client_data,omitempty"`
	MemberIdle       int `json:"timeout_member_data,omitempty"`
	MemberConnection int `json:"timeout_member_connect,omitempty"`

	// The rest is for a listener that reads HTTP.

	Headers map[string]string `json:"insert_headers,omitempty"`
	// Certificate is for the clients that ask for none of the names of MoreCertificates. All are Barbican's references.
	Certificate      string   `json:"default_tls_container_ref,omitempty"`
	MoreCertificates []string `json:"sni_container_refs,omitempty"`
	PolicyRefs       []Named  `json:"l7policies,omitempty"`
	// Policies is filled in by ReadTree.
	Policies []Policy `json:"all_policies,omitempty"`
}

// ReadsHTTP reports whether it can have headers and policies.
func (l Listener) ReadsHTTP() bool { return l.Protocol == HTTP || l.Protocol == TerminatedHTTPS }

// Certificates returns the default one first.
func (l Listener) Certificates() []string {
	return lo.Compact(append([]string{l.Certificate}, l.MoreCertificates...))
}

// Settings returns all but the pool and the policies.
func (l Listener) Settings() Settings {
	s := Settings{
		"name": l.Name, "description": l.Description, "admin_state_up": l.Enabled(),
		"allowed_cidrs": orEmpty(slices.Sorted(slices.Values(l.Sources))), "connection_limit": cmp.Or(l.ConnectionLimit, -1),
	}
	for name, timeout := range map[string]int{"timeout_client_data": l.ClientIdle, "timeout_member_data": l.MemberIdle, "timeout_member_connect": l.MemberConnection} {
		if timeout != 0 {
			s[name] = timeout
		}
	}
	if l.ReadsHTTP() {
		s["insert_headers"] = lo.Assign(l.Headers)
	}
	if l.Protocol == TerminatedHTTPS {
		s["default_tls_container_ref"], s["sni_container_refs"] = l.Certificate, orEmpty(slices.Sorted(slices.Values(l.MoreCertificates)))
	}
	return s
}

// Pool is where a listener sends its traffic.
type Pool struct {
	Part
	Protocol    string `json:"protocol"`
	Algorithm   string `json:"lb_algorithm"`
	Persistence struct {
		Type string `json:"type"`
	} `json:"session_persistence,omitzero"`
	MonitorID string `json:"healthmonitor_id,omitempty"`
	// Updated moves with every change of a member. ReadTree keeps it only if Members is sure to be of that time.
	Updated string `json:"updated_at,omitempty"`
	// Members and Monitor are filled in by ReadTree. A pool without a monitor has the zero one.
	Members []Member `json:"all_members,omitempty"`
	Monitor Monitor  `json:"monitor,omitzero"`
}

// KeepsFamily reports whether it sends only to members of the client's address family. In an amphora, IPVS does so.
func (p Pool) KeepsFamily(ovn bool) bool { return ovn || p.Protocol == "UDP" || p.Protocol == "SCTP" }

// Settings returns all but the members and the monitor.
func (p Pool) Settings() Settings {
	s := Settings{"name": p.Name, "admin_state_up": p.Enabled(), "lb_algorithm": p.Algorithm, "session_persistence": nil}
	if p.Persistence.Type != "" {
		s["session_persistence"] = object{"type": p.Persistence.Type}
	}
	return s
}

// Member is one target of a pool.
type Member struct {
	Part
	Address netip.Addr `json:"address"`
	Port    uint16     `json:"protocol_port"`
	// SubnetID is empty for the VIP's.
	SubnetID string `json:"subnet_id,omitempty"`
	// Weight is 1 if unset.
	Weight         *int   `json:"weight,omitempty"`
	Backup         bool   `json:"backup,omitempty"`
	MonitorAddress string `json:"monitor_address,omitempty"`
	MonitorPort    int    `json:"monitor_port,omitempty"`
}

// NewMembers returns a plain member for each target.
func NewMembers(targets []netip.AddrPort, monitorPort int) []Member {
	return lo.Map(targets, func(target netip.AddrPort, _ int) Member {
		return Member{Address: target.Addr(), Port: target.Port(), MonitorPort: monitorPort}
	})
}

// Target is what identifies a member within its pool.
func (m Member) Target() netip.AddrPort { return netip.AddrPortFrom(m.Address, m.Port) }

// Settings returns all but the target.
func (m Member) Settings() Settings {
	s := Settings{"admin_state_up": m.Enabled(), "weight": *cmp.Or(m.Weight, new(1)), "backup": m.Backup, "monitor_address": nil, "monitor_port": nil}
	if m.MonitorAddress != "" {
		s["monitor_address"] = m.MonitorAddress
	}
	if m.MonitorPort != 0 {
		s["monitor_port"] = m.MonitorPort
	}
	return s
}

// Monitor is a pool's health monitor.
type Monitor struct {
	Part
	Type string `json:"type"`
	// Interval and Timeout are in seconds.
	Interval int `json:"delay"`
	Timeout  int `json:"timeout"`
	// Rise and Fall are how many checks in a row put a member in and take it out.
	Rise int `json:"max_retries"`
	Fall int `json:"max_retries_down"`
	// The rest is for HTTP and HTTPS.
	Method        string `json:"http_method,omitempty"`
	Path          string `json:"url_path,omitempty"`
	ExpectedCodes string `json:"expected_codes,omitempty"`
}

// Settings returns all but the type.
func (m Monitor) Settings() Settings {
	s := Settings{"name": m.Name, "admin_state_up": m.Enabled(), "delay": m.Interval, "timeout": m.Timeout, "max_retries": m.Rise, "max_retries_down": m.Fall}
	if m.Path != "" {
		s["http_method"], s["url_path"], s["expected_codes"] = cmp.Or(m.Method, "GET"), m.Path, cmp.Or(m.ExpectedCodes, "200")
	}
	return s
}
