package simcloud

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

const tokenLife = time.Hour

var (
	errUnauthorized = refuse(http.StatusUnauthorized, "The request you have made requires authentication.")
	defaultDomain   = reference{ID: "default", Name: "Default"}
)

type keystone struct {
	users       map[string]*user  // by name
	projects    map[string]string // names by ID
	tokens      map[string]*token
	credentials map[string]*credential // by ID
}

type user struct {
	id, name, password string
	projects           []string
	keypairs           map[string]*keypair
}

type token struct {
	user    *user
	project string
	expires time.Time
	// credential is set if the token came from an application credential.
	credential *credential
}

// reference names a user, project or domain by ID or by name.
type reference struct {
	ID     string     `json:"id"`
	Name   string     `json:"name"`
	Domain *reference `json:"domain,omitempty"`
}

// names reports whether r means the given user or project. Names are unique
// only within a domain, so a name without one means nothing.
func (r reference) names(id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	return r.Name == name && r.Domain != nil && (r.Domain.ID == defaultDomain.ID || r.Domain.Name == defaultDomain.Name)
}

func keystoneID() string { return strings.ReplaceAll(uuid.NewString(), "-", "") }

func keystoneError(e *apiError) any {
	return object{"error": object{"code": e.status, "title": http.StatusText(e.status), "message": e.message}}
}

func (c *Cloud) serveKeystone(mux *http.ServeMux) {
	c.keystone = keystone{
		users: map[string]*user{}, projects: map[string]string{},
		tokens: map[string]*token{}, credentials: map[string]*credential{},
	}
	s := c.newService(mux, "identity", keystoneError)
	v3 := s.version("v3.14", "stable", "/v3/")
	s.handleVersions("", http.StatusMultipleChoices, object{"versions": object{"values": []object{v3}}})
	s.handleVersions("/v3", http.StatusOK, object{"version": v3})
	s.handlePublic("POST /v3/auth/tokens", http.StatusCreated, c.createToken)
	s.handle("GET /v3/auth/tokens", http.StatusOK, c.showToken)
	s.handle("POST /v3/users/{user}/application_credentials", http.StatusCreated, c.createCredential)
	s.handle("GET /v3/users/{user}/application_credentials", http.StatusOK, c.listCredentials)
	s.handle("DELETE /v3/users/{user}/application_credentials/{id}", http.StatusNoContent, c.deleteCredential)
}

// Env returns the openrc variables of a member of DefaultProject.
func (c *Cloud) Env() map[string]string { return c.AddUser(defaultUser, DefaultProject) }

// AddUser makes a user a member of a project, creating either if need be, and
// returns the openrc variables for the pair. A new user has no key pair.
func (c *Cloud) AddUser(name, project string) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()

	u := c.users[name]
	if u == nil {
		u = &user{id: keystoneID(), name: name, password: rand.Text(), keypairs: map[string]*keypair{}}
		c.users[name] = u
	}
	if id := c.ensureProject(project); !slices.Contains(u.projects, id) {
		u.projects = append(u.projects, id)
	}
	return map[string]string{
		"OS_AUTH_URL":             c.url + "/identity/v3",
		"OS_IDENTITY_API_VERSION": "3",
		"OS_INTERFACE":            "public",
		"OS_REGION_NAME":          region,
		"OS_USERNAME":             name,
		"OS_PASSWORD":             u.password,
		"OS_USER_DOMAIN_NAME":     defaultDomain.Name,
		"OS_PROJECT_NAME":         project,
		"OS_PROJECT_DOMAIN_NAME":  defaultDomain.Name,
	}
}

func (c *Cloud) ensureProject(name string) string {
	for id, existing := range c.projects {
		if existing == name {
			return id
		}
	}
	id := projectID(name)
	c.projects[id] = name
	c.addDefaultGroup(id)
	return id
}

// ExpireTokens ends every token's hour now, so that clients must sign in again.
func (c *Cloud) ExpireTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.tokens)
}

func (c *Cloud) validToken(id string) (*token, bool) {
	t, ok := c.tokens[id]
	return t, ok && time.Now().Before(t.expires)
}

type authRequest struct {
	Identity struct {
		Password *struct {
			User struct {
				reference
				Password string `json:"password"`
			} `json:"user"`
		} `json:"password"`
		Credential *credentialLogin `json:"application_credential"`
	} `json:"identity"`
	Scope *struct {
		Project reference `json:"project"`
	} `json:"scope"`
}

func (c *Cloud) createToken(r *request) (any, error) {
	var in struct {
		Auth authRequest `json:"auth"`
	}
	if err := json.Unmarshal(r.body, &in); err != nil {
		return nil, badRequest("Expecting to find valid JSON in request body.")
	}
	t, err := c.authenticate(in.Auth)
	if err != nil {
		return nil, err
	}
	t.expires = time.Now().Add(tokenLife)
	id := rand.Text()
	c.tokens[id] = t
	r.reply.Set("X-Subject-Token", id)
	return c.tokenView(t), nil
}

func (c *Cloud) authenticate(in authRequest) (*token, error) {
	if login := in.Identity.Credential; login != nil {
		if in.Scope != nil {
			return nil, refuse(http.StatusUnauthorized,
				"Error authenticating with application credential: Application credentials cannot request a scope.")
		}
		return c.credentialToken(login)
	}
	if in.Identity.Password == nil {
		return nil, errUnauthorized
	}
	login := in.Identity.Password.User
	for _, u := range c.users {
		if !login.names(u.id, u.name) || login.Password != u.password {
			continue
		}
		if in.Scope == nil {
			return nil, refuse(http.StatusNotImplemented, "The simulated cloud does not issue unscoped tokens.")
		}
		for _, id := range u.projects {
			if in.Scope.Project.names(id, c.projects[id]) {
				return &token{user: u, project: id}, nil
			}
		}
	}
	return nil, errUnauthorized
}

func (c *Cloud) showToken(r *request) (any, error) {
	id := r.Header.Get("X-Subject-Token")
	t, ok := c.validToken(id)
	if !ok {
		return nil, refuse(http.StatusNotFound, "Failed to validate token")
	}
	r.reply.Set("X-Subject-Token", id)
	return c.tokenView(t), nil
}

func (c *Cloud) tokenView(t *token) object {
	view := object{
		"methods":    []string{"password"},
		"expires_at": t.expires.UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user":       reference{ID: t.user.id, Name: t.user.name, Domain: &defaultDomain},
		"project":    reference{ID: t.project, Name: c.projects[t.project], Domain: &defaultDomain},
		"roles":      mapped(c.cfg.Roles, func(name string) reference { return reference{ID: name, Name: name} }),
		"catalog":    c.catalog(t.project),
	}
	if c.cfg.Federated {
		view["user"] = object{"id": t.user.id, "name": t.user.name, "OS-FEDERATION": object{"groups": []any{}}}
	}
	if cred := t.credential; cred != nil {
		view["methods"] = []string{"application_credential"}
		view["application_credential"] = object{"id": cred.ID, "name": cred.Name, "restricted": !cred.Unrestricted}
	}
	return object{"token": view}
}

// catalog lists versioned and unversioned endpoints as a usual deployment does.
func (c *Cloud) catalog(project string) []object {
	entry := func(name, kind, path string) object {
		endpoints := mapped([]string{"public", "internal"}, func(visibility string) object {
			return object{"id": name + "-" + visibility, "interface": visibility, "region": region, "region_id": region, "url": c.url + path}
		})
		return object{"id": name, "name": name, "type": kind, "endpoints": endpoints}
	}
	entries := []object{
		entry("keystone", "identity", "/identity/v3"),
		entry("glance", "image", "/image"),
		entry("neutron", "network", "/network"),
		entry("nova", "compute", "/compute/v2.1"),
		entry("cinder", "volumev3", "/volume/v3/"+project),
	}
	if !c.cfg.NoOctavia {
		entries = append(entries, entry("octavia", "load-balancer", "/load-balancer"))
	}
	if !c.cfg.NoBarbican {
		entries = append(entries, entry("barbican", "key-manager", "/key-manager"))
	}
	if c.cfg.Swift {
		entries = append(entries, entry("swift", "object-store", "/object-store"))
	}
	return entries
}

// projectID is the same in every cloud, so that a stored state can be opened in a later one.
func projectID(name string) string {
	return strings.ReplaceAll(uuid.NewSHA1(uuid.Nil, []byte(name)).String(), "-", "")
}
