package signin

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// secret is in every password, secret and token of these tests, so that one check finds any leak.
const secret = "hush"

type vars = map[string]string

// fakeCloud is a Keystone that accepts anyone, and services that accept only its latest token.
type fakeCloud struct {
	*httptest.Server

	mu       sync.Mutex
	project  string
	life     time.Duration
	catalog  []tokens.CatalogEntry
	keystone http.HandlerFunc // replaces Keystone's reply
	requests []string         // what each sign-in asked for
	token    string
}

func newUnstartedCloud(t *testing.T) *fakeCloud {
	t.Helper()
	c := &fakeCloud{project: "p1", life: time.Hour}
	c.Server = httptest.NewUnstartedServer(c)
	c.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(c.Close)
	base := "http://" + c.Listener.Addr().String()
	c.catalog = []tokens.CatalogEntry{
		entry("identity", "Global public "+base+"/v3"),
		entry("compute", "One public "+base+"/one/v2.1", "One internal "+base+"/inner/v2.1", "Two public "+base+"/two/v2.1"),
	}
	return c
}

func newCloud(t *testing.T) *fakeCloud {
	t.Helper()
	c := newUnstartedCloud(t)
	c.Start()
	return c
}

// entry takes each endpoint as "region interface url".
func entry(serviceType string, endpoints ...string) tokens.CatalogEntry {
	e := tokens.CatalogEntry{Type: serviceType}
	for _, endpoint := range endpoints {
		f := strings.Fields(endpoint)
		e.Endpoints = append(e.Endpoints, tokens.Endpoint{RegionID: f[0], Interface: f[1], URL: f[2]})
	}
	return e
}

func (c *fakeCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !strings.HasSuffix(r.URL.Path, "/v3/auth/tokens") {
		if r.Header.Get("X-Auth-Token") != c.token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return
	}

	var request struct{ Auth any }
	status := http.StatusCreated
	if r.Method == http.MethodGet {
		c.token, status = r.Header.Get("X-Subject-Token"), http.StatusOK
		c.requests = append(c.requests, "validate "+c.token)
	} else {
		_ = json.NewDecoder(r.Body).Decode(&request)
		c.requests = append(c.requests, strings.Join(leaves("", request.Auth), " "))
		c.token = fmt.Sprint(secret, len(c.requests))
	}
	if c.keystone != nil {
		c.keystone(w, r)
		return
	}
	token := map[string]any{"catalog": c.catalog, "expires_at": time.Now().Add(c.life)}
	if c.project != "" {
		token["project"] = vars{"id": c.project, "name": "web"}
	}
	w.Header().Set("X-Subject-Token", c.token)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"token": token})
}

// leaves spells a request as path=value words, without the levels that every request has.
func leaves(path string, value any) []string {
	object, ok := value.(map[string]any)
	if !ok {
		return []string{fmt.Sprintf("%s=%v", strings.TrimPrefix(path, "."), value)}
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch _, nested := object[key].(map[string]any); {
		case key == "methods":
		case nested && (key == "identity" || key == "scope" || key == "password"):
			words = append(words, leaves(path, object[key])...)
		default:
			words = append(words, leaves(path+"."+key, object[key])...)
		}
	}
	return words
}

func (c *fakeCloud) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *fakeCloud) signIns() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// echo replies with the worst body there could be.
func echo(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<p>bad password "+secret)
	}
}

// setup is a user's machine. $URL stands for the cloud and $ROOT for the directory that holds the files:
// work is the working directory, home the home directory and etc is /etc.
type setup struct {
	files vars
	env   vars
	opts  Options
	wrap  func(http.RoundTripper) http.RoundTripper
}

func (s setup) open(t *testing.T, c *fakeCloud) (*Session, error) {
	t.Helper()
	root := t.TempDir()
	expand := strings.NewReplacer("$URL", c.URL, "$ROOT", root).Replace
	for name, text := range s.files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(expand(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := with(vars{"HOME": "$ROOT/home"}, s.env)
	h := host{func(name string) string { return expand(env[name]) }, filepath.Join(root, "work"), filepath.Join(root, "etc")}
	return open(t.Context(), s.opts, h, s.wrap)
}

func (s setup) mustOpen(t *testing.T, c *fakeCloud) *Session {
	t.Helper()
	session, err := s.open(t, c)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func with(base, changes vars) vars {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

func openrc(changes vars) setup {
	return setup{env: with(vars{"OS_AUTH_URL": "$URL/v3", "OS_USERNAME": "ann", "OS_PASSWORD": secret, "OS_PROJECT_ID": "p1"}, changes)}
}

const prod = `clouds:
  prod:
    auth:
      auth_url: $URL
      user_id: u1
      password: hush
      project_id: p1
`

// prodWith is the prod cloud with further lines, chosen by OS_CLOUD.
func prodWith(lines string, env vars) setup {
	return setup{files: vars{"work/clouds.yaml": prod + lines}, env: with(vars{"OS_CLOUD": "prod"}, env)}
}

func (s setup) and(opts Options) setup {
	s.opts = opts
	return s
}

func (s setup) plus(files vars) setup {
	s.files = with(with(vars{}, s.files), files)
	return s
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("error holds a secret: %v", err)
	}
}
