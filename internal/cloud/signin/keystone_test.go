package signin

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestKeystoneFailures(t *testing.T) {
	token := setup{env: vars{"OS_AUTH_URL": "$URL", "OS_TOKEN": secret}}
	credential := openrc(nil).and(Options{ApplicationCredentialID: "a1", ApplicationCredentialSecret: secret})
	for name, tt := range map[string]struct {
		setup
		reply http.HandlerFunc
		want  []string
	}{
		"wrong password":     {prodWith("", vars{"OS_PASSWORD": secret}), echo(401), []string{"password (OS_PASSWORD)", `"u1" (user_id in`, "line 5", "HTTP 401"}},
		"assumed domain":     {openrc(nil), echo(401), []string{"user_domain_name is not set"}},
		"second factor":      {openrc(nil), echo(401, "Openstack-Auth-Receipt", secret), []string{"second factor", "application credential"}},
		"wrong secret":       {credential, echo(401), []string{`"a1"`, "expired"}},
		"deleted credential": {credential, echo(404), []string{`"a1"`, "was deleted"}},
		"old token":          {token, echo(404), []string{"OS_TOKEN", "openstack token issue"}},
		"token not for us":   {openrc(nil).and(Options{Token: secret}), echo(403), []string{"unset the project"}},
		"outage":             {openrc(nil), echo(503), []string{"HTTP 503", "try again"}},
		"wrong path":         {openrc(nil), echo(404), []string{"OS_AUTH_URL", "HTTP 404", "version 3"}},
		"a web page":         {openrc(nil), echo(201), []string{"JSON", "version 3"}},
		"redirect":           {openrc(nil), echo(307, "Location", "https://127.0.0.1/v3/auth/tokens?hush"), []string{"redirects to https://127.0.0.1/v3:"}},
		"hang-up":            {openrc(nil), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, []string{"no answer", "OS_AUTH_URL"}},
		"another project":    {credential.and(Options{ApplicationCredentialID: "a1", ApplicationCredentialSecret: secret, ProjectName: "db"}), nil, []string{`project "web"`, `"db"`}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t)
			cloud.change(func() { cloud.keystone = tt.reply })
			_, err := tt.open(t, cloud)
			wantError(t, err, tt.want...)
		})
	}
}

func TestTokenWithoutProject(t *testing.T) {
	cloud := newCloud(t)
	cloud.change(func() { cloud.project = "" })
	_, err := openrc(vars{"OS_PROJECT_ID": ""}).open(t, cloud)
	wantError(t, err, "no project", "OS_PROJECT_NAME")
}

func TestStalledKeystone(t *testing.T) {
	cloud := newCloud(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cloud.change(func() {
		cloud.keystone = func(http.ResponseWriter, *http.Request) {
			cancel()
			<-t.Context().Done()
		}
	})
	_, err := Open(ctx, Options{AuthURL: cloud.URL, Token: secret}, func(string) string { return "" }, nil)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func listServers(ctx context.Context, session *Session) error {
	client, err := session.Client(ctx, Compute)
	if err != nil {
		return err
	}
	response, err := client.Get(ctx, client.ServiceURL("servers"), nil, nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestRenewal(t *testing.T) {
	expire := func(c *fakeCloud) { c.token = "" }
	for name, tt := range map[string]struct {
		setup
		life    time.Duration
		event   func(*fakeCloud)
		signIns int
		failure string
	}{
		"not while the token is good":  {openrc(nil), time.Hour, func(*fakeCloud) {}, 1, ""},
		"not for every short token":    {openrc(nil), time.Minute, func(*fakeCloud) {}, 1, ""},
		"once for all requests":        {openrc(nil), time.Hour, expire, 2, ""},
		"once with a changed password": {openrc(nil), time.Hour, func(c *fakeCloud) { c.keystone = echo(401); expire(c) }, 2, "was refused"},
		"never into another project":   {openrc(nil), time.Hour, func(c *fakeCloud) { c.project = "p2"; expire(c) }, 2, "p2 instead of p1"},
		"never with a token":           {openrc(nil).and(Options{Token: secret}), time.Hour, expire, 1, "cannot be renewed"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t)
			cloud.change(func() { cloud.life = tt.life })
			session := tt.mustOpen(t, cloud)
			cloud.change(func() { tt.event(cloud) })

			errs := make([]error, 16)
			var group sync.WaitGroup
			for i := range errs {
				group.Go(func() { errs[i] = listServers(t.Context(), session) })
			}
			group.Wait()
			for _, err := range errs {
				if tt.failure != "" {
					wantError(t, err, tt.failure)
				} else if err != nil {
					t.Error(err)
				}
			}
			if got := len(cloud.signIns()); got != tt.signIns {
				t.Errorf("signed in %d times, want %d", got, tt.signIns)
			}
		})
	}
}

func TestRenewalAfterAnOutage(t *testing.T) {
	cloud := newCloud(t)
	session := openrc(nil).mustOpen(t, cloud)
	cloud.change(func() { cloud.token, cloud.keystone = "", echo(503) })
	wantError(t, listServers(t.Context(), session), "HTTP 503")

	cloud.change(func() { cloud.keystone = nil })
	if err := listServers(t.Context(), session); err != nil {
		t.Error(err)
	}
}

func TestRenewalBeforeExpiry(t *testing.T) {
	cloud := newCloud(t)
	session := openrc(nil).mustOpen(t, cloud)
	// A renewal that brings a token with a minute left stands in for the passing of an hour.
	cloud.change(func() { cloud.life = time.Minute })
	if err := session.provider.Reauthenticate(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	cloud.change(func() { cloud.life = time.Hour })
	if err := listServers(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	if left := time.Until(session.provider.TokenExpiry()); left < renewalMargin {
		t.Errorf("still using a token with %s left", left)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEveryRequestIsWrappedAndNamed(t *testing.T) {
	var seen []string
	s := openrc(nil)
	s.wrap = func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if !strings.HasPrefix(r.UserAgent(), "terraform-provider-bay ") {
				t.Errorf("User-Agent is %q", r.UserAgent())
			}
			seen = append(seen, r.URL.Path)
			return next.RoundTrip(r)
		})
	}
	cloud := newCloud(t)
	session := s.mustOpen(t, cloud)
	cloud.change(func() { cloud.token = "" })
	if err := listServers(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(seen, " "), "/v3/auth/tokens /one/v2.1/servers /v3/auth/tokens /one/v2.1/servers"; got != want {
		t.Errorf("saw %s, want %s", got, want)
	}
}
