package acceptance

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/pki/pkitest"
)

// browser asks for URLs at one address, whatever their hosts. It returns a redirect's status and target, or else the body.
type browser struct {
	address string
	trusted *x509.CertPool
}

func (b browser) get(url string) asker {
	client := http.Client{
		Timeout: askTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: b.trusted, MinVersion: tls.VersionTLS12},
			DialContext: func(ctx context.Context, network, to string) (net.Conn, error) {
				_, port, _ := net.SplitHostPort(to)
				return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(b.address, port))
			},
		},
	}
	return func(ctx context.Context) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return "", err
		}
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		if to := response.Header.Get("Location"); to != "" {
			return fmt.Sprint(response.StatusCode, " ", to), nil
		} else if response.StatusCode != http.StatusOK {
			return "", fmt.Errorf("%s: %s", url, response.Status)
		}
		body, err := io.ReadAll(response.Body)
		return strings.TrimSpace(string(body)), err
	}
}

// only fails on any other answer.
func only(ask asker, suffix string) asker {
	return func(ctx context.Context) (string, error) {
		answer, err := ask(ctx)
		if err == nil && !strings.HasSuffix(answer, suffix) {
			err = fmt.Errorf("%q does not end in %q", answer, suffix)
		}
		return answer, err
	}
}

func certificatesOf(t *testing.T, ownerID string) []cloud.Secret {
	t.Helper()
	client := must(cloud.Connect(t.Context(), signin.Options{}, cloud.NewThrottle(askTimeout, func(context.Context, string, ...map[string]any) {})))(t)
	return must(client.ListCertificates(t.Context(), ownerID))(t)
}

// site is a service of testdata/service_https.tf in front of two servers.
type site struct {
	desk
	own          existing
	servers      []node
	chains, keys []string
	now          balanced
}

func (s *site) apply(what string, words ...string) browser {
	s.t.Helper()
	s.set(vars{"chains": s.chains, "keys": s.keys})
	said := s.succeed("apply", "-auto-approve")
	contains(s.t, what, said, words...)
	contains(s.t, "the plan after "+what, s.succeed("plan"), "No changes.")
	for _, key := range s.keys {
		lacks(s.t, "the state and the plan", s.file("terraform.tfstate")+said, strings.Split(key, "\n")[2])
	}
	s.now = s.state()[serviceAddress]
	equal(s.t, "the secrets after "+what, len(certificatesOf(s.t, s.now["id"])), len(s.chains))
	return browser{s.now["floating_ip"], pkitest.Trusting(s.chains...)}
}

func TestAccServiceHTTPS(t *testing.T) {
	if onOVN() {
		t.Skip("OVN reads no HTTP")
	}
	s := &site{desk: newDesk(newScenario(t, "service_https.tf")), chains: make([]string, 2), keys: make([]string, 2)}
	s.own, s.servers = s.plainServers(2)
	s.chains[0], s.keys[0] = pkitest.Server(t, "www.example.com")
	s.chains[1], s.keys[1] = pkitest.Server(t, "api.example.org", "*.example.org")
	s.set(vars{"subnet": s.own.name, "endpoints": addressesOf(s.servers...), "chains": s.chains, "keys": s.keys})
	s.succeed("init")
	s.routes()
	s.renewal()
	s.reimport()
	s.succeed("destroy", "-auto-approve")
	equal(t, "the secrets after a destroy", len(certificatesOf(t, s.now["id"])), 0)
	s.fromManifest()
}

var siteRoutes = []vars{
	{"host": "api.example.org", "target_port": 9000},
	{"host": "api.example.org", "path": "/v1.0", "target_port": 9001},
	{"host": "*.example.org", "path": "/only", "path_type": "Exact", "target_port": 9001},
}

func (s *site) routes() {
	t := s.t
	s.set(vars{"routes": siteRoutes, "octavia_provider": "ovn"})
	contains(t, "the plan on OVN", s.fail("plan"), "can neither terminate TLS nor read HTTP")
	s.set(vars{"octavia_provider": nil})
	b := s.apply("a create", "store certificate")
	for url, port := range map[string]int{
		"https://www.example.com/v1.0": 8000, "https://api.example.org/": 9000, "https://api.example.org:443/v1.0/users?x=1": 9001,
		"https://api.example.org/v1.01": 9000, "https://api.example.org/v1x0": 9000, "https://a.example.org/only": 9001, "https://a.example.org/only/": 8000,
	} {
		checkAnswers(t, b.get(url), answersOf(port, s.servers...))
	}
	checkAnswers(t, b.get("http://www.example.com/a?b=c"), []string{"308 https://www.example.com/a?b=c"})
	checkAnswers(t, b.get("http://api.example.org/"), []string{"308 https://api.example.org/"})
	contains(t, "the headers", must(b.get("https://www.example.com/forwarded")(t.Context()))(t), "https 443 "+need(t, "BAY_TEST_OWN_ADDRESS"))
}

// renewal also adds a route and removes one. No request may fail, or go astray.
func (s *site) renewal() {
	t, old := s.t, s.chains[0]
	s.chains[0], s.keys[0] = pkitest.Server(t, "www.example.com")
	b := browser{s.now["floating_ip"], pkitest.Trusting(old, s.chains[0], s.chains[1])}
	stop := keepAsking(t, only(b.get("https://www.example.com/"), ":8000"), only(b.get("https://api.example.org/"), ":9000"), only(b.get("https://api.example.org/v1.0"), ":9001"))
	s.set(vars{"routes": append(siteRoutes[:2:2], vars{"host": "www.example.com", "path": "/one", "target_port": 9000, "endpoints": addressesOf(s.servers[1])})})
	b = s.apply("a renewal", "delete certificate", "create policy")
	stop()
	checkAnswers(t, b.get("https://www.example.com/one"), answersOf(9000, s.servers[1]))
	checkAnswers(t, b.get("https://a.example.org/only"), answersOf(8000, s.servers...))
}

func (s *site) reimport() {
	t, was := s.t, certificatesOf(s.t, s.now["id"])
	must(s.command("state", "rm", serviceAddress).Output())(t)
	noError(t, s.Write("import.tf", fmt.Appendf(nil, "import {\nto = %s\nid = %q\n}\n", serviceAddress, s.name)))
	lacks(t, "the plan of an import", s.succeed("plan"), "policy", "store certificate", "listener")
	s.apply("an import", "1 imported")
	equal(t, "the secrets", certificatesOf(t, s.now["id"]), was)
	noError(t, s.Write("import.tf", nil))
}

func (s *site) fromManifest() {
	t, neutron := s.t, s.cloud.neutron
	port := must(ports.Create(t.Context(), neutron, ports.CreateOpts{NetworkID: s.own.networkID}).Extract())(t)
	defer func() { noError(t, ports.Delete(t.Context(), neutron, port.ID).Err) }()
	s.set(vars{"subnet": nil, "routes": nil, "manifest": fmt.Sprintf(testdata(t, "service_https.yaml"), port.ID, s.own.subnetID)})
	b := s.apply("a manifest")
	equal(t, "the VIP", s.now["vip_address"], port.FixedIPs[0].IPAddress)
	checkAnswers(t, b.get("https://www.example.com/"), answersOf(8000, s.servers...))
	checkAnswers(t, b.get("https://api.example.org/v1/"), answersOf(9000, s.servers...))
	checkAnswers(t, b.get("http://api.example.org/v1"), []string{"308 https://api.example.org/v1"})
	s.succeed("destroy", "-auto-approve")
	kept := must(floatingips.ExtractFloatingIPs(must(floatingips.List(neutron, floatingips.ListOpts{FloatingIP: b.address}).AllPages(t.Context()))(t)))(t)
	if len(kept) != 1 || kept[0].PortID != "" || kept[0].Description != "Kept from "+s.name {
		t.Fatalf("of the floating IP that was to be kept, there is %+v", kept)
	}
	noError(t, floatingips.Delete(t.Context(), neutron, kept[0].ID).Err)
}
