package signin

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"
)

func TestTLS(t *testing.T) {
	cloud := newUnstartedCloud(t)
	cloud.StartTLS()
	strict := newUnstartedCloud(t)
	strict.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	strict.StartTLS()

	// httptest has one self-signed certificate, which serves here as CA and client certificate too.
	der, err := x509.MarshalPKCS8PrivateKey(cloud.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cloud.Certificate().Raw}))
	files := vars{"home/cert.pem": cert, "home/key.pem": key, "home/both.pem": cert + key, "home/bom.pem": "\ufeff" + cert}
	const untrusted = "OS_CACERT"

	for name, tt := range map[string]struct {
		setup
		cloud   *fakeCloud
		failure string
	}{
		"unknown CA":                   {prodWith("", nil), cloud, untrusted},
		"cacert":                       {prodWith("    cacert: ~/cert.pem", nil), cloud, ""},
		"cacert with a BOM":            {prodWith("    cacert: ~/bom.pem", nil), cloud, ""},
		"a directory of CAs":           {openrc(vars{"OS_CACERT": "$ROOT/home"}), cloud, ""},
		"inline CA":                    {openrc(nil).and(Options{CACertFile: cert}), cloud, ""},
		"REQUESTS_CA_BUNDLE":           {openrc(vars{"REQUESTS_CA_BUNDLE": "$ROOT/home/cert.pem"}), cloud, ""},
		"verify as a path":             {prodWith("    verify: ~/cert.pem", nil), cloud, ""},
		"verify off":                   {prodWith("    verify: no\n    cacert: ~/gone.pem", nil), cloud, ""},
		"insecure over verify":         {prodWith("    verify: true\n    insecure: true", nil), cloud, ""},
		"OS_INSECURE":                  {openrc(vars{"OS_INSECURE": "1"}), cloud, ""},
		"argument turns checks on":     {prodWith("    verify: false", vars{"OS_INSECURE": "true"}).and(Options{Insecure: new(false)}), cloud, untrusted},
		"no client certificate":        {prodWith("    verify: false", nil), strict, "client certificate"},
		"client certificate":           {openrc(vars{"OS_CACERT": "~/cert.pem", "OS_CERT": "~/cert.pem", "OS_KEY": "~/key.pem"}), strict, ""},
		"certificate and key together": {prodWith("    verify: false\n    cert: ~/both.pem", nil), strict, ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tt.plus(files).open(t, tt.cloud)
			if tt.failure != "" {
				wantError(t, err, tt.failure)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAGivenCAIsTrustedAloneOrBesideTheSystems(t *testing.T) {
	cloud := newUnstartedCloud(t)
	cloud.StartTLS()
	cfg := Options{CACertFile: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cloud.Certificate().Raw}))}.settings()
	system, err := x509.SystemCertPool()
	if err != nil {
		t.Fatal(err)
	}
	for keep, want := range map[bool]*x509.CertPool{false: x509.NewCertPool(), true: system} {
		want.AddCert(cloud.Certificate())
		if config, err := newTLSConfig(cfg, host{getenv: func(string) string { return "" }}, keep); err != nil || !config.RootCAs.Equal(want) {
			t.Errorf("KeepSystemCAs = %v gives other CAs: %v", keep, err)
		}
	}
}

func TestProxyChoice(t *testing.T) {
	const proxy = "http://127.0.0.1:3128"
	for name, tt := range map[string]struct {
		env  vars
		want string
	}{
		"HTTPS_PROXY":      {vars{"HTTPS_PROXY": proxy}, proxy},
		"lower case first": {vars{"https_proxy": proxy, "HTTPS_PROXY": "http://127.0.0.1:1"}, proxy},
		"ALL_PROXY":        {vars{"ALL_PROXY": proxy}, proxy},
		"another scheme":   {vars{"HTTP_PROXY": proxy}, ""},
		"NO_PROXY":         {vars{"HTTPS_PROXY": proxy, "NO_PROXY": ".cloud.test"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			transport, err := newTransport(settings{}, host{getenv: func(name string) string { return tt.env[name] }}, false)
			if err != nil {
				t.Fatal(err)
			}
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://keystone.cloud.test", http.NoBody)
			if err != nil {
				t.Fatal(err)
			}
			chosen, err := transport.(*http.Transport).Proxy(request)
			got := ""
			if chosen != nil {
				got = chosen.String()
			}
			if err != nil || got != tt.want {
				t.Errorf("proxy = %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}
