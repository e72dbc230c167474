package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// MaxRoutes bounds the calls of a refresh, and of a change.
const MaxRoutes = 100

// maxPolicyText is the longest name or rule that Octavia takes.
const maxPolicyText = 255

// The ways in which a route's path matches, by an Ingress's names for them.
const (
	Prefix = "Prefix"
	Exact  = "Exact"
)

// What a route may have. Nothing in them is special to haproxy, whose configuration Octavia writes them into.
var (
	CheckHost      = label.Matches(`(\*\.)?[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*`, "a host name such as www.example.com or *.example.com, with no port")
	CheckRoutePath = label.Matches(`/[\w./~%:@+,;=-]*`, "a path such as /api, with no query or regular expression")
)

// HTTP is what concerns the ports that read it.
type HTTP struct {
	// Certificates has the default one first.
	Certificates []Certificate
	Routes       []Route
	// Redirect makes the ports that read plain HTTP redirect to HTTPS.
	Redirect bool
	// Hosts are to be redirected, beside those of the routes and certificates.
	Hosts []string
	// HidesClients adds no X-Forwarded headers.
	HidesClients bool
}

// Certificate is one that is in Barbican already, under Ref, or one that the service puts there.
type Certificate struct {
	Ref   string
	Chain pki.Chain
	// Bundle has the key too. It is missing while that is not known.
	Bundle []byte
}

// ReadCertificate takes PEM. The key may be empty.
func ReadCertificate(chain, key string) (c Certificate, err error) {
	if c.Chain, err = pki.ReadChain(chain); err == nil && key != "" {
		c.Bundle, err = c.Chain.Bundle(key)
	}
	return c, err
}

// reference stands for one of the service's own by the role that its secret has.
func (c Certificate) reference() string {
	if c.Ref != "" {
		return c.Ref
	}
	return cloud.CertificateRole + c.Chain.Fingerprint()
}

// Route sends some requests to other targets than their port's.
type Route struct {
	// Host is empty for any.
	Host, Path, PathType string
	// Backend has a Name, which routes with the same targets share, and the targets.
	Backend Port
}

// Name is how plans and policies call it.
func (r Route) Name() string { return r.Host + r.Path }

// mostSpecificFirst is the order of an Ingress.
func mostSpecificFirst(a, b Route) int {
	vagueness := func(r Route) int { return lo.Ternary(r.Host == "", 2, strings.Count(r.Host, "*")) }
	length := func(r Route) int { return len(strings.TrimSuffix(r.Path, "/")) }
	return cmp.Or(vagueness(a)-vagueness(b), cmp.Compare(a.Host, b.Host), length(b)-length(a), cmp.Compare(a.PathType, b.PathType), cmp.Compare(a.Path, b.Path))
}

// literally uses no backslash, which Octavia would double.
var literally = strings.NewReplacer(".", "[.]", "+", "[+]", "*", "[^.]+")

func (r Route) rules() (rules []cloud.PolicyRule) {
	add := func(kind, pattern string) {
		rules = append(rules, cloud.PolicyRule{Type: kind, Comparison: "REGEX", Value: "^" + pattern})
	}
	if r.Host != "" {
		add("HOST_NAME", literally.Replace(r.Host)+"(:[0-9]+)?$")
	}
	if r.PathType == Exact {
		add("PATH", literally.Replace(r.Path)+"$")
	} else if r.Path != "/" || r.Host == "" {
		add("PATH", literally.Replace(strings.TrimSuffix(r.Path, "/"))+"(/|$)")
	}
	return rules
}

func (m *mapper) portsReading(protocols ...string) []Port {
	return lo.Filter(m.Ports, func(p Port, _ int) bool { return slices.Contains(protocols, p.Reads) })
}

// addRedirectPort is for a service that redirects and has no port to do it on.
func (m *mapper) addRedirectPort() {
	if m.HTTP.Redirect && len(m.portsReading(cloud.HTTP)) == 0 {
		m.Ports = append([]Port{{Protocol: TCP, Reads: cloud.HTTP, Number: 80}}, m.Ports...)
	}
}

func (m *mapper) redirects(port Port) bool { return m.HTTP.Redirect && port.Reads == cloud.HTTP }

func (m *mapper) checkHTTP() {
	h, secure, reading := m.HTTP, len(m.portsReading(cloud.TerminatedHTTPS)) > 0, len(m.portsReading(cloud.HTTP, cloud.TerminatedHTTPS)) > 0
	switch {
	case reading && m.site.OVN:
		m.refuse("ports", "Octavia's ovn provider only rewrites packets, so it can neither terminate TLS nor read HTTP. Use TCP ports, or choose another loadbalancer_provider.")
	case len(m.Ports) == 0: // they are not known yet
	case reading && m.ProxyProtocol != "" && !h.HidesClients:
		m.refuse("proxy_protocol", "With proxy_protocol, Octavia adds no X-Forwarded-For, and passes on a client's own. Remove it, or set x_forwarded_for = false.")
	case secure && len(h.Certificates) == 0:
		m.refuse("certificates", "A port terminates TLS, and the service has no certificate. Set certificates or certificate_refs.")
	case !secure:
		m.refuseEach(map[string]bool{"certificates": len(h.Certificates) > 0, "http_redirect": h.Redirect}, "%s needs a port that terminates TLS. Give one the protocol "+cloud.TerminatedHTTPS+".")
		m.refuseEach(map[string]bool{"routes": !reading && len(h.Routes) > 0, "x_forwarded_for": !reading && h.HidesClients},
			"%s needs a port that reads HTTP. Give one the protocol HTTP or "+cloud.TerminatedHTTPS+".")
	}
}

// serveHTTP completes the listener of a port that reads it.
func (m *mapper) serveHTTP(l *cloud.Listener, port Port) {
	l.Protocol = port.Reads
	if m.redirects(port) {
		l.Policies = m.redirectPolicies()
		return
	}
	if !m.HTTP.HidesClients {
		l.Headers = map[string]string{"X-Forwarded-For": "true", "X-Forwarded-Port": "true", "X-Forwarded-Proto": "true"}
	}
	if refs := lo.Uniq(lo.Map(m.HTTP.Certificates, func(c Certificate, _ int) string { return c.reference() })); port.Reads == cloud.TerminatedHTTPS && len(refs) > 0 {
		l.Certificate, l.MoreCertificates = refs[0], refs[1:]
	}
	for _, r := range slices.SortedStableFunc(slices.Values(m.HTTP.Routes), mostSpecificFirst) {
		policy := m.policy(cloud.Policy{PoolName: m.Name + "-to-" + r.Backend.Name}, r)
		if same, found := lo.Find(l.Policies, policy.MatchesAs); !found {
			l.Policies = append(l.Policies, policy)
		} else if same.PoolName != policy.PoolName {
			m.refuse("routes", "Two routes match %s, and go to different places. Keep one.", r.Name())
		}
	}
}

func (m *mapper) policy(action cloud.Policy, r Route) cloud.Policy {
	action.Name, action.Description, action.Rules = r.Name(), r.PathType, r.rules()
	if max(len(action.Name), len(action.PoolName)) > maxPolicyText || slices.ContainsFunc(action.Rules, func(rule cloud.PolicyRule) bool { return len(rule.Value) > maxPolicyText }) {
		m.refuse("routes", "The route %.60s... is longer than Octavia takes. Shorten its host or path.", action.Name)
	}
	return action
}

var plainHost = regexp.MustCompile(`^[a-z0-9.-]+$`)

// redirectPolicies has one for each host, as Octavia cannot put a request's own into its answer.
func (m *mapper) redirectPolicies() []cloud.Policy {
	hosts := slices.Concat(m.HTTP.Hosts, lo.Map(m.HTTP.Routes, func(r Route, _ int) string { return r.Host }))
	for _, c := range m.HTTP.Certificates {
		if c.Chain != nil {
			hosts = append(hosts, c.Chain.Names()...)
		}
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(lo.Filter(hosts, func(host string, _ int) bool { return plainHost.MatchString(host) }))))
	secure := lo.FirstOrEmpty(m.portsReading(cloud.TerminatedHTTPS)).Number
	if secure != 0 && len(m.HTTP.Certificates) > 0 && (len(hosts) == 0 || len(hosts) > MaxRoutes) {
		m.refuse("http_redirect", "Octavia redirects only to hosts that it is told of, from 1 to %d, and the certificates and routes name %d without a wildcard. Give each a route.", MaxRoutes, len(hosts))
	}
	return lo.Map(hosts, func(host string, _ int) cloud.Policy {
		return m.policy(cloud.Redirect(strings.TrimSuffix(fmt.Sprintf("https://%s:%d", host, secure), ":443")), Route{Host: host, Path: "/", PathType: Prefix})
	})
}

func (m *mapper) policyPools() []cloud.Pool {
	backends := lo.UniqBy(slices.SortedStableFunc(slices.Values(m.HTTP.Routes), mostSpecificFirst), func(r Route) string { return r.Backend.Name })
	return lo.Map(backends, func(r Route, _ int) cloud.Pool {
		r.Backend.Protocol, r.Backend.Reads = TCP, cloud.HTTP
		// The service's own check may mean nothing to another program.
		var probe *Probe
		if p := m.Probe; p != nil {
			probe = &Probe{Type: TCP, Interval: p.Interval, Timeout: p.Timeout, HealthyThreshold: p.HealthyThreshold, UnhealthyThreshold: p.UnhealthyThreshold}
		}
		return m.pool(cloud.Part{Name: m.Name + "-to-" + r.Backend.Name}, r.Backend, probe)
	})
}

// ports returns the service's, and its routes' backends.
func (s Service) ports() []Port {
	return append(slices.Clone(s.Ports), lo.Map(s.HTTP.Routes, func(r Route, _ int) Port { return r.Backend })...)
}

// onPort returns the addresses with a port.
func onPort(addresses []netip.Addr, port int) (targets []netip.AddrPort) {
	for _, address := range addresses {
		targets = append(targets, netip.AddrPortFrom(address, uint16(port)))
	}
	return targets
}
