package simcloud

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// credential is an application credential.
type credential struct {
	ID           string       `json:"id"`
	Name         string       `json:"name"`
	Description  string       `json:"description"`
	Roles        []reference  `json:"roles"`
	Secret       string       `json:"secret,omitempty"`
	ProjectID    string       `json:"project_id"`
	Unrestricted bool         `json:"unrestricted"`
	Rules        []accessRule `json:"access_rules,omitempty"`

	user *user
}

type accessRule struct {
	Service string `json:"service"`
	Method  string `json:"method"`
	Path    string `json:"path"`
}

var wildcards = strings.NewReplacer("**", ".*", "*", "[^/]+")

// allows is keystonemiddleware's check.
func (c *Cloud) allows(cred *credential, service string, r *http.Request) bool {
	return cred == nil || cred.Rules == nil || (!c.cfg.NoAccessRules && slices.ContainsFunc(cred.Rules, func(rule accessRule) bool {
		return rule.Service == service && rule.Method == r.Method && regexp.MustCompile("^"+wildcards.Replace(rule.Path)+"$").MatchString(r.URL.Path)
	}))
}

type credentialLogin struct {
	ID     string    `json:"id"`
	Name   string    `json:"name"`
	Secret string    `json:"secret"`
	User   reference `json:"user"`
}

// AddCredential gives the default user a restricted application credential.
func (c *Cloud) AddCredential(name string) (id, secret string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cred := &credential{ID: keystoneID(), Name: name, Secret: rand.Text(), ProjectID: projectID(DefaultProject), user: c.users[defaultUser]}
	c.credentials[cred.ID] = cred
	return cred.ID, cred.Secret
}

func (c *Cloud) credentialToken(login *credentialLogin) (*token, error) {
	for _, cred := range c.credentials {
		if login.ID != cred.ID && (login.Name != cred.Name || !login.User.names(cred.user.id, cred.user.name)) {
			continue
		}
		if login.Secret != cred.Secret {
			return nil, errUnauthorized
		}
		return &token{user: cred.user, project: cred.ProjectID, credential: cred}, nil
	}
	return nil, refuse(http.StatusNotFound, "Could not find Application Credential: %s.", cmp.Or(login.ID, login.Name))
}

func mayManageCredentials(r *request) error {
	if r.PathValue("user") != r.user.id {
		return refuse(http.StatusForbidden, "You are not authorized to perform the requested action.")
	}
	if r.credential != nil && !r.credential.Unrestricted {
		return refuse(http.StatusForbidden, "You are not authorized to perform the requested action: "+
			"Using method 'application_credential' is not allowed for managing additional application credentials.")
	}
	return nil
}

func (c *Cloud) createCredential(r *request) (any, error) {
	if err := mayManageCredentials(r); err != nil {
		return nil, err
	}
	var in struct {
		Name         string       `json:"name"`
		Description  string       `json:"description"`
		Secret       string       `json:"secret"`
		Roles        []reference  `json:"roles"`
		Unrestricted bool         `json:"unrestricted"`
		Rules        []accessRule `json:"access_rules"`
	}
	if err := unwrap(r.body, "application_credential", &in, unexpectedProperty); err != nil {
		return nil, err
	}
	if c.cfg.Federated {
		return nil, badRequest("Invalid application credential: Could not find role assignment with role: member, user or group: %s.", r.user.id)
	}
	cred := &credential{
		ID: keystoneID(), Name: in.Name, Description: in.Description, Roles: in.Roles, Secret: cmp.Or(in.Secret, rand.Text()),
		ProjectID: r.project, Unrestricted: in.Unrestricted, Rules: in.Rules, user: r.user,
	}
	c.credentials[cred.ID] = cred
	return object{"application_credential": cred}, nil
}

func (c *Cloud) listCredentials(r *request) (any, error) {
	if r.PathValue("user") != r.user.id {
		return nil, refuse(http.StatusForbidden, "You are not authorized to perform the requested action.")
	}
	found := []credential{}
	for _, id := range slices.Sorted(maps.Keys(c.credentials)) {
		if cred := *c.credentials[id]; cred.user == r.user {
			cred.Secret = ""
			found = append(found, cred)
		}
	}
	return object{"application_credentials": found}, nil
}

func (c *Cloud) deleteCredential(r *request) (any, error) {
	if err := mayManageCredentials(r); err != nil {
		return nil, err
	}
	cred, ok := c.credentials[r.id()]
	if !ok || cred.user != r.user {
		return nil, refuse(http.StatusNotFound, "Could not find Application Credential: %s.", r.id())
	}
	delete(c.credentials, cred.ID)
	for id, t := range c.tokens {
		if t.credential == cred {
			delete(c.tokens, id)
		}
	}
	return nil, nil
}
