package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	affinityOn, affinityOff = "ClientIP", "None"
	// longestTimeout is the most that haproxy takes.
	longestTimeout = 24 * 24 * time.Hour
)

// Arguments is a service written in HCL. JSON names are the Terraform argument names.
type Arguments struct {
	Name      string         `json:"name,omitempty"`
	Subnet    string         `json:"subnet_id,omitempty"`
	Ports     []PortArgument `json:"ports,omitempty"`
	Endpoints []string       `json:"endpoints,omitzero"`
	Workers
	HTTPArguments
	Families         []string       `json:"ip_families,omitempty"`
	FamilyPolicy     string         `json:"ip_family_policy,omitempty"`
	Headless         bool           `json:"headless,omitempty"`
	VIP              string         `json:"vip_address,omitempty"`
	ExternalNetwork  string         `json:"external_network_id,omitempty"`
	FloatingIP       string         `json:"floating_ip,omitempty"`
	HealthCheck      *ProbeArgument `json:"health_check,omitempty"`
	SessionAffinity  string         `json:"session_affinity,omitempty"`
	SourceRanges     []string       `json:"source_ranges,omitempty"`
	Algorithm        string         `json:"algorithm,omitempty"`
	ProxyProtocol    string         `json:"proxy_protocol,omitempty"`
	ConnectionLimit  *int           `json:"connection_limit,omitempty"`
	ClientIdle       string         `json:"client_idle_timeout,omitempty"`
	MemberIdle       string         `json:"member_idle_timeout,omitempty"`
	MemberConnection string         `json:"member_connect_timeout,omitempty"`
	Provider         string         `json:"loadbalancer_provider,omitempty"`
	Flavor           string         `json:"flavor,omitempty"`
	Zone             string         `json:"availability_zone,omitempty"`
}

// PortArgument is an item of ports.
type PortArgument struct {
	Name       string `json:"name,omitempty"`
	Protocol   string `json:"protocol,omitempty"`
	Port       *int   `json:"port,omitempty"`
	TargetPort *int   `json:"target_port,omitempty"`
}

// ProbeArgument is health_check.
type ProbeArgument struct {
	Type               string `json:"type,omitempty"`
	Path               string `json:"path,omitempty"`
	ExpectedCodes      string `json:"expected_codes,omitempty"`
	Port               *int   `json:"port,omitempty"`
	Interval           *int   `json:"interval,omitempty"`
	Timeout            *int   `json:"timeout,omitempty"`
	HealthyThreshold   *int   `json:"healthy_threshold,omitempty"`
	UnhealthyThreshold *int   `json:"unhealthy_threshold,omitempty"`
}

// Addresses returns the endpoints, sorted.
func (a Arguments) Addresses() ([]netip.Addr, spec.Problems) {
	var r reader
	addresses := r.endpoints(spec.Path{"endpoints"}, a.Endpoints)
	return addresses, r.Problems
}

// Blanks finds empty strings where reading them as unset would drop an endpoint, an allow-list or a check.
func (a Arguments) Blanks(unknown spec.Unknowns) (problems spec.Problems) {
	check := func(at spec.Path, blank bool) {
		if blank && unknown.Known(at) {
			problems.Errorf(at, "Invalid value", "%s has an empty or null value. Fill it in, or remove it.", at)
		}
	}
	check(spec.Path{"endpoints"}, slices.Contains(a.Endpoints, ""))
	check(spec.Path{"certificate_refs"}, slices.Contains(a.CertificateRefs, ""))
	check(spec.Path{"routes"}, slices.ContainsFunc(a.Routes, func(r RouteArgument) bool { return r.TargetPort == nil || slices.Contains(r.Endpoints, "") }))
	check(spec.Path{"source_ranges"}, slices.Contains(a.SourceRanges, ""))
	check(spec.Path{"health_check", "type"}, a.HealthCheck != nil && a.HealthCheck.Type == "")
	check(spec.Path{"ports"}, slices.ContainsFunc(a.Ports, func(p PortArgument) bool { return p.Port == nil }))
	return problems
}

// Over lays the arguments over the service of a manifest, or over the zero one.
// What is not known yet reads as unset.
func (a Arguments) Over(s Service, addresses []netip.Addr) (Service, spec.Problems) {
	var r reader
	s.Name, s.Subnet, s.Headless = cmp.Or(a.Name, s.Name), cmp.Or(a.Subnet, s.Subnet), s.Headless || a.Headless
	s.Provider, s.Flavor, s.Zone = cmp.Or(a.Provider, s.Provider), cmp.Or(a.Flavor, s.Flavor), cmp.Or(a.Zone, s.Zone)
	s.VIP = cmp.Or(r.address(spec.Path{"vip_address"}, a.VIP), s.VIP)
	s.FloatingIP = cmp.Or(r.address(spec.Path{"floating_ip"}, a.FloatingIP), s.FloatingIP)
	s.ExternalNetwork = cmp.Or(a.ExternalNetwork, s.ExternalNetwork)
	s.External = s.External || s.FloatingIP.IsValid() || s.ExternalNetwork != ""
	s.Algorithm = cmp.Or(r.choice("algorithm", a.Algorithm, roundRobin, "LEAST_CONNECTIONS", sourceIP, sourceIPPort), s.Algorithm)
	s.ProxyProtocol = cmp.Or(r.choice("proxy_protocol", a.ProxyProtocol, "v1", "v2"), s.ProxyProtocol)
	s.ConnectionLimit = cmp.Or(r.number(spec.Path{"connection_limit"}, a.ConnectionLimit, 1_000_000), s.ConnectionLimit)
	s.ClientIdle = cmp.Or(r.duration("client_idle_timeout", a.ClientIdle), s.ClientIdle)
	s.MemberIdle = cmp.Or(r.duration("member_idle_timeout", a.MemberIdle), s.MemberIdle)
	s.MemberConnection = cmp.Or(r.duration("member_connect_timeout", a.MemberConnection), s.MemberConnection)
	if r.choice("session_affinity", a.SessionAffinity, affinityOn, affinityOff) != "" {
		s.Affinity = a.SessionAffinity == affinityOn
	}
	if a.SourceRanges != nil {
		s.SourceRanges = r.ranges(a.SourceRanges)
	}
	if a.SourceRanges == nil && s.SourceRanges != nil && len(s.SourceRanges) == 0 {
		r.Errorf(spec.Path{"manifest"}, "Empty allow-list", `The manifest's source ranges are empty, which Kubernetes takes for everyone. `+
			`Say who may connect in source_ranges: ["0.0.0.0/0"] is everyone.`)
	}
	if a.HealthCheck != nil {
		s.Probe = r.probe(*a.HealthCheck)
	}
	if a.Endpoints != nil {
		s.Addresses = addresses
	}
	if a.Ports != nil {
		s.Ports = r.ports(a.Ports, addresses)
	}
	s.HTTP, s.Families = r.http(a.HTTPArguments, s.HTTP, s.Addresses), r.families(a, s.Families)
	r.check(spec.Path{"cluster_id"}, a.ClusterID, checkClusterID)
	r.check(spec.Path{"worker_group"}, a.Group, checkGroup)
	if s.Name != "" {
		r.check(spec.Path{"name"}, s.Name, checkName)
	}
	return s, r.Problems
}

var (
	checkName      = label.Matches(`[a-zA-Z0-9][\w.-]{0,126}`, "up to 127 letters, digits, hyphens, underscores and dots")
	checkClusterID = label.Matches(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, "the id of a bay_cluster")
	checkGroup     = label.Matches(`[a-z0-9][a-z0-9-]{0,62}`, "the name of a node group, such as worker")
	checkPath      = label.Matches(`/[\w./~%=&?:@+,;-]*`, "a path such as /healthz, without spaces or quotes")
	checkCodes     = label.Matches(`\d{3}(-\d{3}|(,\d{3})*)`, `"200", "200,204" or "200-399"`)
)

// BalancerSettings names the arguments that are set and that only a load balancer can honour.
func (a Arguments) BalancerSettings() []string {
	// The subnet is let through, so that one module can serve every kind of service.
	a.Name, a.Subnet, a.Ports, a.Endpoints, a.Headless = "", "", nil, nil, false
	var set map[string]any
	text, _ := json.Marshal(a) // plain data cannot fail, either way
	_ = json.Unmarshal(text, &set)
	return slices.Sorted(maps.Keys(set))
}
