package service

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/pki/pkitest"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func route(host, path string, port int) RouteArgument {
	return RouteArgument{Host: host, Path: path, TargetPort: &port}
}

func certificate(t *testing.T, name string) CertificateArgument {
	chain, key := pkitest.Server(t, name)
	return CertificateArgument{chain, key}
}

func (f *fixture) secure() {
	f.args.Ports, f.args.Redirect = []PortArgument{port(cloud.TerminatedHTTPS, 443, 8000)}, new(true)
	f.args.Certificates = []CertificateArgument{certificate(f.T, "www.example.com")}
	f.args.Routes = []RouteArgument{route("api.example.com", "", 9000), route("api.example.com", "/v1", 9001)}
}

// destination says where a listener sends a request, as the cloud has it now.
func (f *fixture) destination(port int, host, path string) string {
	lb := simtest.Must(f.manager.Observe(f.Context(), f.record.Owner))(f.T)[0]
	l, _ := lo.Find(lb.Tree.Listeners, func(l cloud.Listener) bool { return l.Port == port })
	for _, p := range l.Policies {
		if p.Enabled() && len(p.Rules) > 0 && lo.EveryBy(p.Rules, func(r cloud.PolicyRule) bool {
			return regexp.MustCompile(r.Value).MatchString(lo.Ternary(r.Type == "PATH", path, host))
		}) {
			return p.Prefix + lb.Tree.Pool(p.PoolID).Name
		}
	}
	return lb.Tree.Pool(l.PoolID).Name
}

func TestTheMostSpecificRouteCounts(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	before := f.Objects()
	f.secure()
	exact := route("", "/a+b", 9004)
	exact.PathType = Exact
	f.args.Routes = append(f.args.Routes, route("*.Example.com", "/", 9002), route("", "/v1/", 9003), exact, route("", "/a+b/", 9003))
	equal(t, "the writes of a create", f.apply(), []string{"POST secrets", "POST loadbalancers", "PUT loadbalancers"})
	for request, want := range map[string]string{
		"api.example.com/": "web-to-9000", "api.example.com:443/v1": "web-to-9001", "api.example.com/v1/a": "web-to-9001", "api.example.com/v10": "web-to-9000",
		"a.example.com/v1": "web-to-9002", "a.b.example.com/v1": "web-to-9003", "apixexample.com/": "web-443", "example.com/a+b": "web-to-9004", "example.com/a+b/": "web-to-9003",
	} {
		host, path, _ := strings.Cut(request, "/")
		equal(t, request, f.destination(443, host, "/"+path), want)
	}
	equal(t, "the redirects", []string{f.destination(80, "www.example.com", "/a"), f.destination(80, "api.example.com", "/"), f.destination(80, "evil.test", "/")},
		[]string{"https://www.example.com", "https://api.example.com", ""})
	if stored := string(simtest.Must(json.Marshal(f.record))(t)); strings.Contains(stored, "PRIVATE") || strings.Contains(stored, "Bundle") {
		t.Error("the record has a key:", stored)
	}
	f.destroy(before)
}

func TestNoRequestGoesAstrayWhileRoutesChange(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.apply()
	f.args.Routes = []RouteArgument{route("api.example.com", "", 9000), route("api.example.com", "/v2", 9002), route("api.example.com", "/v1", 9005)}
	run := &env{Operator: f.manager.Operator, record: f.record}
	for _, step := range f.plan().Steps {
		f.check(step.Run(t.Context(), run))
		if got := f.destination(443, "api.example.com", "/") + " " + f.destination(443, "api.example.com", "/v1"); got != "web-to-9000 web-to-9001" && got != "web-to-9000 web-to-9005" {
			t.Fatalf("after %v, requests go to %s", step.Changes.Lines(), got)
		}
	}
	equal(t, "the next plan", f.plan().Changes().Lines(), nil)
	equal(t, "the new route, and the pools", []any{f.destination(443, "api.example.com", "/v2"), f.count("pool")}, []any{"web-to-9002", 4})
}

func TestPoliciesThatWereEditedAreRestored(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.apply()
	policies := f.record.Observed.Balancer().Tree.Listeners[1].Policies
	change := func(err error) {
		f.check(err)
		f.check(f.manager.Await(t.Context(), f.record.Observed.Balancer()))
	}
	change(f.manager.Cloud.UpdatePart(t.Context(), cloud.Policies, policies[1].ID, cloud.Settings{"position": 1}))
	equal(t, "the writes for their order", f.apply(), []string{"PUT l7policies"})
	change(f.manager.Cloud.CreatePolicyRule(t.Context(), policies[0].ID, cloud.PolicyRule{Type: "PATH", Comparison: "EQUAL_TO", Value: "/x"}))
	f.apply()
	equal(t, "the route", f.destination(443, "api.example.com", "/v1"), "web-to-9001")
}

func TestARenewalDisruptsNothing(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.apply()
	saved := &f.args.Certificates[0]
	saved.Chain, saved.Key = "\ufeff"+strings.ReplaceAll(saved.Chain, "\n", "\r\n"), "\ufeff"+strings.ReplaceAll(saved.Key, "\n", "\r\n")
	equal(t, "the writes for the same files from Windows", f.apply(), nil)

	*saved = certificate(t, "www.example.com")
	equal(t, "the disruptions", f.plan().Changes().Disruptions().Lines(), nil)
	equal(t, "the writes", f.apply(), []string{"POST secrets", "PUT listeners", "DELETE secrets"})

	f.args = reference()
	f.apply()
	equal(t, "the secrets and policies without TLS", f.count("secret")+f.count("l7policy"), 0)
}

func TestALostCertificateIsPutBackBeforeAnyOtherWrite(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.apply()
	f.check(f.manager.Cloud.DeleteSecret(t.Context(), f.record.Observed.Certificates[0]))
	f.args.Endpoints, f.args.SourceRanges = f.args.Endpoints[:1], []string{"192.0.2.0/24"}
	equal(t, "the first writes", f.apply()[:2], []string{"POST secrets", "PUT listeners"})
}

func TestAPortStaysOpenIfItsCertificateIsNotThere(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.apply()
	f.args.Ports[0].Protocol, f.args.CertificateRefs = cloud.TerminatedHTTPS, []string{"https://keys.test/v1/secrets/0b5c2f0e-0000-4000-8000-000000000000"}
	simtest.WantError(t, f.tryApply(), "nothing was changed", "cannot be read")
}

func TestNoClientCanForgeItsAddressThroughAProxyPool(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.args.ProxyProtocol = "v2"
	_, err := f.resolve()
	simtest.WantError(t, err, "x_forwarded_for = false")
	f.args.ForwardedFor = new(false)
	f.apply()
}

func TestALentCertificateIsNeverDeleted(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	lent := simtest.Must(f.manager.Cloud.CreateSecret(t.Context(), cloud.Owner{Kind: "user", Name: "ann", ID: "1"}.TagFor("own"), []byte("p12")))(t)
	before := f.Objects()
	f.secure()
	f.args.CertificateRefs = []string{lent.Ref}
	f.apply()
	equal(t, "the further certificates", f.record.Observed.Balancer().Tree.Listeners[1].MoreCertificates, []string{lent.Ref})
	_, args, err := f.manager.Import(t.Context(), "web")
	f.check(err)
	equal(t, "what an import finds", args.HTTPArguments, HTTPArguments{CertificateRefs: []string{lent.Ref}, Redirect: new(true), Routes: []RouteArgument{f.args.Routes[1], f.args.Routes[0]}})
	f.destroy(before)
}

func TestACreateDeletesTheKeysOfOneThatWasKilled(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	f.secure()
	f.Inject(simcloud.Fault{Match: on(http.MethodPost, "loadbalancers"), Status: http.StatusForbidden, Times: 1})
	simtest.WantError(t, f.tryApply(), "403")
	equal(t, "whether the state knows of the secret", f.record != nil && f.count("secret") == 1, true)
	f.record = nil
	f.apply()
	equal(t, "the secrets", f.count("secret"), 1)
}

func TestHTTPThatCannotWorkIsRefused(t *testing.T) {
	own, other := certificate(t, "*.example.com"), certificate(t, "other.example.com")
	for want, edit := range map[string]func(*Arguments){
		"neither terminate TLS nor read HTTP": func(a *Arguments) { a.Provider = cloud.OVN },
		"has no certificate":                  func(a *Arguments) { a.Certificates = nil },
		"needs a port that terminates TLS":    func(a *Arguments) { a.Ports[0].Protocol = cloud.HTTP },
		"needs a port that reads HTTP": func(a *Arguments) {
			a.Ports[0].Protocol, a.Certificates, a.Routes = TCP, nil, []RouteArgument{route("", "/a", 1)}
		},
		"not that of the first certificate": func(a *Arguments) { a.Certificates[0].Key = other.Key },
		"has a private key too":             func(a *Arguments) { a.Certificates[0].Chain += own.Key },
		"not its name":                      func(a *Arguments) { a.Certificates[0].Chain = "tls.crt" },
		"name 0 without a wildcard":         func(a *Arguments) { a.Redirect = new(true) },
		"Two routes match":                  func(a *Arguments) { a.Routes = []RouteArgument{route("", "/a", 1), route("", "/a/", 2)} },
		"a path such as /api":               func(a *Arguments) { a.Routes = []RouteArgument{route("", "/a if TRUE", 1)} },
		"with no port":                      func(a *Arguments) { a.Routes = []RouteArgument{route("a.test:443", "", 1)} },
	} {
		a := reference()
		a.Ports, a.Certificates = []PortArgument{port(cloud.TerminatedHTTPS, 443, 8000)}, []CertificateArgument{own}
		edit(&a)
		s, problems := a.Over(Service{}, nil)
		_, more := Map(s, Site{CIDR: netip.MustParsePrefix("10.0.0.0/24"), OVN: a.Provider == cloud.OVN})
		if said := fmt.Sprint(slices.Concat(problems, more)); !strings.Contains(said, want) || strings.Contains(said, "BEGIN") {
			t.Errorf("got %s, want %q", said, want)
		}
	}
}

func TestSweepRenewalAndRoutes(t *testing.T) {
	first, second := certificate(t, "www.example.com"), certificate(t, "www.example.com")
	simtest.Sweep(t, func(t *testing.T) simtest.Subject {
		s := newSwept(t)
		s.args.Ports, s.args.Certificates = []PortArgument{port(cloud.TerminatedHTTPS, 443, 8000)}, []CertificateArgument{first}
		s.check(s.tryApply())
		s.args.Certificates, s.args.Redirect, s.args.Routes = []CertificateArgument{second}, new(true), []RouteArgument{route("www.example.com", "/v1", 9001)}
		return s.subject()
	})
}
