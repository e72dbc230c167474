package simcloud

import (
	"net/http"
	"slices"
	"time"
	"unicode/utf8"
)

const (
	maxTextLength = 255
	maxTags       = 50

	statusActive = "ACTIVE"
	statusDown   = "DOWN"
	statusError  = "ERROR"
)

type neutron struct {
	networks    collection[*network]
	subnets     collection[*subnet]
	subnetPools collection[*subnetPool]
	routers     collection[*router]
	ports       collection[*port]
	trunks      collection[*trunk]
	floatingIPs collection[*floatingIP]
	groups      collection[*securityGroup]
	rules       collection[*rule]
}

func neutronError(e *apiError) any {
	return object{"NeutronError": object{"type": e.kind, "message": e.message, "detail": ""}}
}

func (c *Cloud) serveNeutron(mux *http.ServeMux) {
	s := c.newService(mux, "network", neutronError)
	s.handleVersions("", http.StatusOK, object{"versions": []object{s.version("v2.0", "CURRENT", "/v2.0/")}})
	s.handle("GET /v2.0/quotas/{id}/details", http.StatusOK, c.showNeutronQuota)
	s.handle("GET /v2.0/quotas/{id}/details.json", http.StatusOK, c.showNeutronQuota)
	s.handle("GET /v2.0/extensions", http.StatusOK, c.listExtensions)
	c.serveNetworks(s)
	c.serveSubnetPools(s)
	c.serveSubnets(s)
	c.serveRouters(s)
	c.servePorts(s)
	c.serveTrunks(s)
	c.serveFloatingIPs(s)
	c.serveSecurityGroups(s)
	c.serveRules(s)
}

func (c *Cloud) listExtensions(*request) (any, error) {
	aliases := slices.DeleteFunc([]string{
		"allowed-address-pairs", "external-net", "port-security", "quota_details", "revision-if-match", "router", "security-group",
		"standard-attr-description", "standard-attr-tag", "stateful-security-group", "subnet_allocation", "trunk",
	}, func(alias string) bool { return slices.Contains(c.cfg.NoExtensions, alias) })
	return object{"extensions": mapped(aliases, func(alias string) object { return object{"alias": alias} })}, nil
}

func conflict(kind, format string, args ...any) error {
	return refuseAs(http.StatusConflict, kind, format, args...)
}

func invalidInput(format string, args ...any) error {
	return refuseAs(http.StatusBadRequest, "InvalidInput", "Invalid input for operation: "+format+".", args...)
}

func badNeutronRequest(kind, format string, args ...any) error {
	return refuseAs(http.StatusBadRequest, "BadRequest", "Bad "+kind+" request: "+format+".", args...)
}

func disallowed(rule string) error {
	return refuseAs(http.StatusForbidden, "PolicyNotAuthorized", "rule:%s is disallowed by policy", rule)
}

func unrecognizedAttribute(field string) error {
	if field == "tags" {
		return badRequest("Attribute 'tags' not allowed in POST")
	}
	return badRequest("Unrecognized attribute(s) '%s'", field)
}

// standardAttrs is what every Neutron object has.
type standardAttrs struct {
	resource
	TenantID  string    `json:"tenant_id"`
	Revision  int       `json:"revision_number"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func newAttrs(project, name, description string) standardAttrs {
	t := now()
	return standardAttrs{resource: newResource(project, name, description, nil), TenantID: project, Revision: 1, CreatedAt: t, UpdatedAt: t}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (a *standardAttrs) attrs() *standardAttrs { return a }

func (a *standardAttrs) revise() {
	a.Revision++
	a.UpdatedAt = now()
}

// texts are the free-form fields of a create or update request.
type texts struct {
	Name        *string `json:"name"`
	Description *string `json:"description"`
}

func (t texts) check() error {
	for field, value := range map[string]*string{"name": t.Name, "description": t.Description} {
		if value != nil && utf8.RuneCountInString(*value) > maxTextLength {
			return badRequest("Invalid input for %s. Reason: '%s' exceeds maximum length of %d.", field, *value, maxTextLength)
		}
	}
	return nil
}

func (t texts) apply(r *resource) {
	assign(&r.Name, t.Name)
	assign(&r.Description, t.Description)
}

// creation is the part of a create request that every collection takes.
type creation struct {
	texts
	ProjectID string `json:"project_id"`
	TenantID  string `json:"tenant_id"`
}

func (in creation) common() creation { return in }

func (in creation) attrs(r *request) standardAttrs {
	a := newAttrs(r.project, "", "")
	in.apply(&a.resource)
	return a
}
