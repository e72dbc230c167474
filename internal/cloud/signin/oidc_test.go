package signin

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	discoveryPath = "/.well-known/openid-configuration"
	tokenPath     = "/token/"
	federatedPath = "/v3/OS-FEDERATION/identity_providers/corp/protocols/openid/auth"
)

// federatedCloud is a fakeCloud whose address has an issuer too. Both note their requests among its sign-ins.
type federatedCloud struct {
	*fakeCloud
	replies map[string]http.HandlerFunc // replace the usual ones, by path
	issued  int
}

func newFederatedCloud(t *testing.T) *federatedCloud {
	t.Helper()
	c := &federatedCloud{fakeCloud: newUnstartedCloud(t), replies: map[string]http.HandlerFunc{}}
	mux := http.NewServeMux()
	mux.Handle("/", c.fakeCloud)
	handle := func(method, path string, usual http.HandlerFunc) {
		mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
			c.change(func() {
				if reply := c.replies[path]; reply != nil {
					c.requests = append(c.requests, path)
					reply(w, r)
					return
				}
				usual(w, r)
			})
		})
	}
	handle(http.MethodGet, discoveryPath, func(w http.ResponseWriter, r *http.Request) {
		replyWith(200, map[string]any{"claims_supported": []string{"sub"}, "token_endpoint": c.URL + tokenPath})(w, r)
	})
	handle(http.MethodPost, tokenPath, func(w http.ResponseWriter, r *http.Request) {
		id, password, _ := r.BasicAuth()
		_ = r.ParseForm()
		c.issued++
		c.requests = append(c.requests, id+":"+password+" "+r.PostForm.Encode())
		replyWith(200, map[string]any{"access_token": fmt.Sprint("hush-access", c.issued), "expires_in": 300, "id_token": "hush-id"})(w, r)
	})
	handle(http.MethodPost, federatedPath, func(w http.ResponseWriter, r *http.Request) {
		c.requests = append(c.requests, r.Header.Get("Authorization"))
		echo(201, "X-Subject-Token", "hush-unscoped")(w, r)
	})
	c.Config.Handler = mux
	c.Start()
	return c
}

func replyWith(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

// oidcrc has what every auth type needs, so that a test shows which parts are used.
func oidcrc(authType string, changes vars) setup {
	return openrc(with(vars{
		"OS_AUTH_TYPE": authType, "OS_IDENTITY_PROVIDER": "corp", "OS_PROTOCOL": "openid", "OS_ACCESS_TOKEN": "hush-given\n",
		"OS_CLIENT_ID": "ci", "OS_CLIENT_SECRET": "hush+/", "OS_DISCOVERY_ENDPOINT": "$URL" + discoveryPath,
	}, changes))
}

const (
	asClient = "ci:hush+/ grant_type=client_credentials&scope=openid+profile"
	annsForm = " client_id=ci&grant_type=password&password=hush&scope=openid+profile&username=ann"
	scoping  = "token.id=hush-unscoped project.id=p1"
)

func TestOIDCRequests(t *testing.T) {
	const sso = `clouds:
  sso:
    auth_type: v3oidcpassword
    auth: {auth_url: $URL, identity_provider: corp, protocol: openid, project_id: p1,
      username: ann, client_id: ci, client_secret: hush+/, discovery_endpoint: $URL` + discoveryPath + `}`
	given := []string{"Bearer hush-given", scoping}
	client := []string{asClient, "Bearer hush-access1", scoping}
	ann := []string{"ci:hush+/" + annsForm, "Bearer hush-access1", scoping}
	for name, tt := range map[string]struct {
		setup
		want []string
	}{
		"an access token":    {oidcrc("v3oidcaccesstoken", nil), given},
		"client credentials": {oidcrc("v3oidcclientcredentials", nil), client},
		"a password":         {oidcrc("v3oidcpassword", nil), ann},
		"a public client":    {oidcrc("v3oidcpassword", vars{"OS_CLIENT_SECRET": ""}), []string{":" + annsForm, "Bearer hush-access1", scoping}},
		"an ID token of another scope": {
			oidcrc("v3oidcclientcredentials", vars{"OS_ACCESS_TOKEN_TYPE": "id_token", "OS_OPENID_SCOPE": "openid"}),
			[]string{"ci:hush+/ grant_type=client_credentials&scope=openid", "Bearer hush-id", scoping},
		},
		"a project by name": {
			oidcrc("v3oidcaccesstoken", vars{"OS_PROJECT_ID": "", "OS_PROJECT_NAME": "web"}),
			[]string{"Bearer hush-given", "token.id=hush-unscoped project.domain.id=default project.name=web"},
		},
		"the token endpoint before discovery": {oidcrc("v3oidcclientcredentials", vars{"OS_ACCESS_TOKEN_ENDPOINT": "$URL" + tokenPath, "OS_DISCOVERY_ENDPOINT": "$URL/no"}), client},
		"a token argument over the shell":     {oidcrc("v3oidcdeviceauthz", nil).and(Options{AccessToken: "hush-given"}), given},
		"a secret argument over the shell":    {oidcrc("password", nil).and(Options{ClientSecret: "hush+/"}), client},
		"the issuer's password as argument":   {oidcrc("v3oidcpassword", nil).and(Options{Password: secret, ClientSecret: "hush+/"}), ann},
		"auth_type as argument":               {oidcrc("password", nil).and(Options{AuthType: "v3oidcpassword", Password: secret}), ann},
		"a named entry keeps its issuer": {
			setup{files: vars{"work/clouds.yaml": sso}, env: vars{"OS_PASSWORD": secret, "OS_ACCESS_TOKEN_ENDPOINT": "$URL/no"}, opts: Options{Cloud: "sso"}}, ann,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newFederatedCloud(t)
			tt.mustOpen(t, cloud.fakeCloud)
			if diff := cmp.Diff(tt.want, cloud.signIns()); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOIDCMistakesAreNamedBeforeAnyRequest(t *testing.T) {
	for name, tt := range map[string]struct {
		setup
		want string
	}{
		"authorization code":  {oidcrc("v3oidcauthcode", nil), "needs a browser"},
		"device":              {oidcrc("v3oidcdeviceauthz", nil), "v3oidcaccesstoken"},
		"no provider":         {oidcrc("v3oidcaccesstoken", vars{"OS_IDENTITY_PROVIDER": ""}), "OS_IDENTITY_PROVIDER"},
		"no protocol":         {oidcrc("v3oidcaccesstoken", vars{"OS_PROTOCOL": ""}), "OS_PROTOCOL"},
		"no token":            {oidcrc("v3oidcaccesstoken", vars{"OS_ACCESS_TOKEN": " "}), "no access_token"},
		"a header":            {oidcrc("v3oidcaccesstoken", vars{"OS_ACCESS_TOKEN": "Bearer hush"}), "token alone"},
		"a whole reply":       {oidcrc("v3oidcaccesstoken", vars{"OS_ACCESS_TOKEN": `{"value":"hush"}`}), "token alone"},
		"no client":           {oidcrc("v3oidcpassword", vars{"OS_CLIENT_ID": ""}), "OS_CLIENT_ID"},
		"no secret":           {oidcrc("v3oidcclientcredentials", vars{"OS_CLIENT_SECRET": ""}), "OS_CLIENT_SECRET"},
		"no user":             {oidcrc("v3oidcpassword", vars{"OS_USERNAME": ""}), "user_name argument"},
		"no issuer":           {oidcrc("v3oidcpassword", vars{"OS_DISCOVERY_ENDPOINT": ""}), "access_token_endpoint"},
		"a secret in address": {oidcrc("v3oidcpassword", vars{"OS_DISCOVERY_ENDPOINT": "http://ci:hush@127.0.0.1"}), "without a user"},
		"a token as its type": {oidcrc("v3oidcpassword", vars{"OS_ACCESS_TOKEN_TYPE": secret}), "access_token or id_token"},
		"no auth_type":        {oidcrc("", nil).and(Options{IdentityProvider: "corp", Password: secret}), "set auth_type"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newFederatedCloud(t)
			_, err := tt.open(t, cloud.fakeCloud)
			wantError(t, err, tt.want)
			if got := cloud.signIns(); len(got) > 0 {
				t.Errorf("signed in with %q", got)
			}
		})
	}
}

func TestOIDCFailures(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	redirect := echo(307, "Location", elsewhere.URL+"/in?hush")
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	ann, given := oidcrc("v3oidcpassword", nil), oidcrc("v3oidcaccesstoken", nil)
	expiring := func(at string) setup {
		return oidcrc("v3oidcaccesstoken", vars{"OS_ACCESS_TOKEN": "hush." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":`+at+`}`)) + ".hush"})
	}
	for name, tt := range map[string]struct {
		setup
		path      string
		reply     http.HandlerFunc
		want      string
		transient bool
	}{
		"no document":         {ann, discoveryPath, echo(200), "names no token endpoint", false},
		"moved document":      {ann, discoveryPath, redirect, "redirects to " + elsewhere.URL + "/in:", false},
		"moved endpoint":      {ann, tokenPath, redirect, "redirects to " + elsewhere.URL + "/in:", false},
		"wrong password":      {ann, tokenPath, replyWith(400, vars{"error": "invalid_grant", "error_description": secret}), "name and password", false},
		"an error of its own": {ann, tokenPath, replyWith(403, vars{"error": secret}), `password (OS_PASSWORD) of user "ann"`, false},
		"a web page":          {ann, tokenPath, echo(200), "holds no token", false},
		"no ID token":         {ann.and(Options{AccessTokenType: "id_token"}), tokenPath, replyWith(200, vars{"access_token": secret}), "no id_token", false},
		"issuer's outage":     {ann, tokenPath, echo(503), "try again", true},
		"issuer hangs up":     {oidcrc("v3oidcpassword", vars{"OS_ACCESS_TOKEN_ENDPOINT": "$URL/token/?hush"}), tokenPath, hangUp, "no answer from the issuer", true},
		"token not taken":     {ann, federatedPath, echo(401), "Keystone does not take", false},
		"unknown provider":    {given, federatedPath, echo(404), `"corp" (OS_IDENTITY_PROVIDER)`, false},
		"login page":          {given, federatedPath, redirect, "for browsers", false},
		"not Keystone":        {given, federatedPath, echo(200), "version 3", false},
		"Keystone's outage":   {given, federatedPath, echo(503), "try again", true},
		"Keystone hangs up":   {given, federatedPath, hangUp, "no answer from Keystone", true},
		"expired token":       {expiring("1700000000"), federatedPath, echo(401), "expired at 2023-11-14T22:13:20Z", false},
		"another audience":    {expiring("99999999999"), federatedPath, echo(401), "audience", false},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newFederatedCloud(t)
			cloud.change(func() { cloud.replies[tt.path] = tt.reply })
			_, err := tt.open(t, cloud.fakeCloud)
			wantError(t, err, tt.want)
			if got := errors.As(err, &UnavailableError{}); got != tt.transient {
				t.Errorf("worth another try = %t, want %t", got, tt.transient)
			}
		})
	}
}

func TestOIDCWithoutARole(t *testing.T) {
	cloud := newFederatedCloud(t)
	cloud.change(func() { cloud.keystone = echo(401) })
	_, err := oidcrc("v3oidcaccesstoken", nil).open(t, cloud.fakeCloud)
	wantError(t, err, "mapping", `"p1" (OS_PROJECT_ID)`)
}

func TestIssuerOverTLS(t *testing.T) {
	cloud := newFederatedCloud(t)
	server := httptest.NewUnstartedServer(cloud.Config.Handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s := oidcrc("v3oidcclientcredentials", vars{"OS_DISCOVERY_ENDPOINT": server.URL + discoveryPath})

	_, err := s.open(t, cloud.fakeCloud)
	wantError(t, err, "certificate of the issuer", "OS_CACERT")
	_, err = s.and(Options{CACertFile: ca}).open(t, cloud.fakeCloud)
	wantError(t, err, "unencrypted")
	if got := cloud.signIns(); len(got) > 0 {
		t.Errorf("signed in with %q", got)
	}
	s.and(Options{CACertFile: ca, AccessTokenEndpoint: server.URL + tokenPath}).mustOpen(t, cloud.fakeCloud)
}

func TestOIDCRenewal(t *testing.T) {
	for name, tt := range map[string]struct {
		authType, refusing string
		want               []string
		failure            string
	}{
		"with a new access token":      {"v3oidcclientcredentials", "", []string{asClient, "Bearer hush-access2", scoping}, ""},
		"while a given token lasts":    {"v3oidcaccesstoken", "", []string{"Bearer hush-given", scoping}, ""},
		"once with an expired token":   {"v3oidcaccesstoken", federatedPath, []string{federatedPath}, "cannot renew"},
		"once with a changed password": {"v3oidcpassword", tokenPath, []string{tokenPath}, "issuer refused"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newFederatedCloud(t)
			session := oidcrc(tt.authType, nil).mustOpen(t, cloud.fakeCloud)
			cloud.change(func() { cloud.token, cloud.requests, cloud.replies[tt.refusing] = "", nil, echo(401) })
			for range 2 {
				if err := listServers(t.Context(), session); tt.failure != "" {
					wantError(t, err, tt.failure)
				} else if err != nil {
					t.Error(err)
				}
			}
			if diff := cmp.Diff(tt.want, cloud.signIns()); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}

func TestKeystonesTokenOutlivesTheAccessToken(t *testing.T) {
	cloud := newFederatedCloud(t)
	session := oidcrc("v3oidcaccesstoken", nil).mustOpen(t, cloud.fakeCloud)
	cloud.change(func() { cloud.replies[federatedPath] = echo(401) })
	session.provider.ReauthBeforeTokenExpiration = cloud.life // as in the token's last minutes
	if err := listServers(t.Context(), session); err != nil {
		t.Error(err)
	}
	if got := cloud.signIns(); got[len(got)-1] != federatedPath {
		t.Errorf("no renewal was tried: %q", got)
	}
}
