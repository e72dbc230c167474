package simcloud_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

type object = map[string]any

// member calls a cloud over plain HTTP, with paths such as "/network/v2.0/ports".
type member struct {
	*simcloud.Cloud
	t          *testing.T
	url, token string
}

func start(t *testing.T, cfg simcloud.Config) *member {
	t.Helper()
	t.Parallel()
	cloud, err := simcloud.Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cloud.Close)
	return signIn(t, cloud, cloud.Env())
}

func signIn(t *testing.T, cloud *simcloud.Cloud, env map[string]string) *member {
	t.Helper()
	m := &member{Cloud: cloud, t: t, url: strings.TrimSuffix(env["OS_AUTH_URL"], "/identity/v3")}
	m.token = m.ok("POST", "/identity/v3/auth/tokens", login(env)).header.Get("X-Subject-Token")
	return m
}

func login(env map[string]string) object {
	user := object{"name": env["OS_USERNAME"], "password": env["OS_PASSWORD"], "domain": object{"name": env["OS_USER_DOMAIN_NAME"]}}
	project := object{"name": env["OS_PROJECT_NAME"], "domain": object{"name": env["OS_PROJECT_DOMAIN_NAME"]}}
	return object{"auth": object{"identity": object{"password": object{"user": user}}, "scope": object{"project": project}}}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// at returns the string at a dotted path of the body, such as "ports.0.id", or nothing.
func (r reply) at(path string) string {
	var value any
	if json.Unmarshal([]byte(r.body), &value) != nil {
		return ""
	}
	for step := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case object:
			value = v[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i >= len(v) {
				return ""
			}
			value = v[i]
		}
	}
	text, _ := value.(string)
	return text
}

func (m *member) try(ctx context.Context, method, path string, body any) (reply, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply{}, err
	}
	req, err := http.NewRequestWithContext(ctx, method, m.url+path, bytes.NewReader(data))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("X-Auth-Token", m.token)
	req.Header.Set("OpenStack-API-Version", "compute 2.52")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err = io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(data)}, err
}

func (m *member) call(method, path string, body any) reply {
	m.t.Helper()
	r, err := m.try(m.t.Context(), method, path, body)
	if err != nil {
		m.t.Fatal(err)
	}
	return r
}

func (m *member) ok(method, path string, body any) reply {
	m.t.Helper()
	r := m.call(method, path, body)
	if r.status >= http.StatusBadRequest {
		m.t.Fatalf("%s %s: %d %s", method, path, r.status, r.body)
	}
	return r
}

func (m *member) refused(r reply, status int, phrase string) {
	m.t.Helper()
	if r.status != status || !strings.Contains(r.body, phrase) {
		m.t.Errorf("got %d %s, want %d with %q", r.status, r.body, status, phrase)
	}
}

// create makes a Neutron object and returns its ID.
func (m *member) create(kind string, fields object) string {
	m.t.Helper()
	return m.ok("POST", "/network/v2.0/"+strings.ReplaceAll(kind, "_", "-")+"s", object{kind: fields}).at(kind + ".id")
}

func (m *member) subnet() (networkID, subnetID string) {
	m.t.Helper()
	networkID = m.create("network", object{"name": "net"})
	return networkID, m.create("subnet", object{"name": "sub", "network_id": networkID, "ip_version": 4, "cidr": "10.0.0.0/24"})
}

func (m *member) awaitStatus(path, field, want string) reply {
	m.t.Helper()
	var r reply
	await(m.t, path+" to be "+want, func() bool {
		r = m.call("GET", path, nil)
		return r.at(field) == want
	})
	return r
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// owned lists the cloud's objects as "kind name".
func (m *member) owned() []string {
	var names []string
	for _, o := range m.Objects() {
		names = append(names, strings.TrimSpace(o.Kind+" "+o.Name))
	}
	return names
}
