package simcloud

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"unicode/utf8"
)

const (
	pendingCreate = "PENDING_CREATE"
	pendingUpdate = "PENDING_UPDATE"
	pendingDelete = "PENDING_DELETE"

	statusOnline    = "ONLINE"
	statusOffline   = "OFFLINE"
	statusDegraded  = "DEGRADED"
	statusDraining  = "DRAINING"
	statusNoMonitor = "NO_MONITOR"
)

type octavia struct {
	balancers table[*balancer]
	listeners table[*listener]
	pools     table[*pool]
	members   table[*member]
	monitors  table[*monitor]
	policies  table[*policy]

	failBalancers bool
	failDeletes   int
	orphansInOVN  int
}

func octaviaError(e *apiError) any {
	side := "Client"
	if e.status >= http.StatusInternalServerError {
		side = "Server"
	}
	return object{"faultcode": side, "faultstring": e.message, "debuginfo": nil}
}

func (c *Cloud) serveOctavia(mux *http.ServeMux) {
	s := c.newService(mux, "load-balancer", octaviaError)
	s.prepare = func(r *request) error {
		if r.Method == http.MethodGet {
			c.checkHealth()
		}
		return nil
	}
	s.handleVersions("", http.StatusOK, object{"versions": []object{s.version("v2.0", "SUPPORTED", "/v2"), s.version(fmt.Sprint("v2.", c.cfg.OctaviaMinor), "CURRENT", "/v2")}})
	s.handle("GET /v2.0/lbaas/providers", http.StatusOK, c.listProviders)
	s.handle("GET /v2.0/lbaas/quotas/{id}", http.StatusOK, c.showOctaviaQuota)
	c.serveOfferings(s)
	c.serveBalancers(s)
	c.serveListeners(s)
	c.servePools(s)
	c.serveMembers(s)
	c.serveMonitors(s)
	c.servePolicies(s)
}

// schemaViolation is the kind of error that Octavia raises before it has done anything.
const schemaViolation = "SchemaViolation"

func violatesSchema(err error) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.kind == schemaViolation
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.status == status
}

func unknownAttribute(field string) error {
	return refuseAs(http.StatusBadRequest, schemaViolation, "Unknown attribute for argument: %s", field)
}

func invalidAttribute(field string, value any, problem string) error {
	return refuseAs(http.StatusBadRequest, schemaViolation, "Invalid input for field/attribute %s. Value: '%v'. %s", field, value, problem)
}

func checkEnum(field, value string, valid ...string) error {
	if value == "" {
		return invalidAttribute(field, "None", "Mandatory field missing.")
	}
	if !slices.Contains(valid, value) {
		return invalidAttribute(field, value, "Value should be one of the known ones.")
	}
	return nil
}

func checkRange(field string, value, low, high int) error {
	if value < low || value > high {
		return invalidAttribute(field, value, fmt.Sprintf("Value should be between %d and %d", low, high))
	}
	return nil
}

// checkOptionalRange is checkRange for a field that may be absent.
func checkOptionalRange(field string, value *int, low, high int) error {
	if value == nil {
		return nil
	}
	return checkRange(field, *value, low, high)
}

// reset applies a field of an update in which null stands for the default.
func reset[T any](dst *T, src optional[*T], fallback T) {
	if src.set {
		*dst = fallback
		assign(dst, src.value)
	}
}

// part is what a load balancer and everything under it have in common.
type part struct {
	resource
	AdminStateUp bool     `json:"admin_state_up"`
	Provisioning string   `json:"provisioning_status"`
	Operating    string   `json:"operating_status"`
	CreatedAt    string   `json:"created_at"`
	UpdatedAt    nullable `json:"updated_at"`

	lb *balancer
	// within is a member's pool, which changes with it.
	within *part
}

const octaviaTime = "2006-01-02T15:04:05"

func (p *part) asPart() *part { return p }

func (p *part) touch() {
	if p.UpdatedAt = nullable(now().Format(octaviaTime)); p.within != nil {
		p.within.touch()
	}
}

// partSettings are the fields that every part's create and update take.
type partSettings struct {
	texts
	AdminStateUp *bool     `json:"admin_state_up"`
	Tags         *[]string `json:"tags"`
}

func (in partSettings) validate() error {
	var p part
	in.configure(&p)
	for field, values := range map[string][]string{"name": {p.Name}, "description": {p.Description}, "tags": p.Tags} {
		for _, value := range values {
			if utf8.RuneCountInString(value) > maxTextLength {
				return invalidAttribute(field, value, "Value should have a maximum character requirement of 255")
			}
		}
	}
	return nil
}

// validateUndescribed is validate for members and monitors, which have no description.
func (in partSettings) validateUndescribed() error {
	if in.Description != nil {
		return unknownAttribute("description")
	}
	return in.validate()
}

func (in partSettings) configure(p *part) {
	in.apply(&p.resource)
	assign(&p.AdminStateUp, in.AdminStateUp)
	assign(&p.Tags, in.Tags)
}

func (in partSettings) newPart(project string, lb *balancer) part {
	p := part{
		resource: newResource(project, "", "", nil), AdminStateUp: true,
		Provisioning: pendingCreate, Operating: statusOffline, CreatedAt: now().Format(octaviaTime), lb: lb,
	}
	in.configure(&p)
	return p
}

// idRef is how one part refers to another.
type idRef struct {
	ID string `json:"id"`
}

type partRow interface {
	row
	asPart() *part
}

// findPart answers 403 for another project's object, where Neutron and Nova say 404.
func findPart[T partRow](r *request, t *table[T], label, id string) (T, error) {
	item, ok := t.get(id)
	if !ok {
		return item, refuse(http.StatusNotFound, "%s %s not found.", label, id)
	}
	if item.base().ProjectID != r.project {
		return item, errOctaviaPolicy
	}
	return item, nil
}

var errOctaviaPolicy = refuse(http.StatusForbidden, "Policy does not allow this request to be performed.")

// serveParts adds the routes to list and show one kind of part.
func serveParts[T partRow](s *service, t *table[T], kind, label string, sample T) {
	s.handle("GET /v2.0/lbaas/"+kind+"s", http.StatusOK, func(r *request) (any, error) {
		return listParts(s.cloud, r, kind, t.ownedBy(r.project), sample)
	})
	s.handle("GET /v2.0/lbaas/"+kind+"s/{id}", http.StatusOK, func(r *request) (any, error) {
		item, err := findPart(r, t, label, r.id())
		return object{kind: item}, err
	})
}

func listParts[T partRow](c *Cloud, r *request, kind string, rows []T, sample T) (any, error) {
	query := r.URL.Query()
	if query.Has("project_id") && query.Get("project_id") != r.project {
		return nil, errOctaviaPolicy
	}
	parent := cmp.Or(take(query, "loadbalancer_id"), take(query, "load_balancer_id"))
	if _, ok := unknownFilter(query, sample); ok {
		return nil, badRequest("One or more arguments are either duplicate or invalid")
	}
	found, next := page(c, r, rows, func(item T) bool {
		return (parent == "" || item.asPart().lb.ID == parent) && matchesQuery(query, item)
	})
	if next != "" { // Octavia's links forget the filters.
		next = url.Values{"limit": {strconv.Itoa(len(found))}, "marker": {found[len(found)-1].base().ID}}.Encode()
	}
	return c.listing(r, kind+"s", found, next), nil
}

func take(query url.Values, key string) string {
	defer query.Del(key)
	return query.Get(key)
}

// partsOf returns the rows of t that belong to lb.
func partsOf[T partRow](t *table[T], lb *balancer) []T {
	return t.where(func(item T) bool { return item.asPart().lb == lb })
}

// settleParts ends the pending states of lb's rows in t, and returns those that it removed.
func settleParts[T partRow](t *table[T], lb *balancer, status string) (removed []T) {
	for _, item := range partsOf(t, lb) {
		p := item.asPart()
		if p.Provisioning == pendingDelete || lb.Provisioning == pendingDelete {
			t.remove(p.ID)
			removed = append(removed, item)
		}
		if p.Provisioning != status {
			p.touch()
		}
		p.Provisioning = status
	}
	return removed
}

// findMutable finds a part whose load balancer is free to change.
func findMutable[T partRow](r *request, t *table[T], label, id string) (T, error) {
	item, err := findPart(r, t, label, id)
	if err != nil {
		return item, err
	}
	return item, item.asPart().lb.checkMutable()
}

func deletePart[T partRow](c *Cloud, t *table[T], label string) handler {
	return func(r *request) (any, error) {
		item, err := findMutable(r, t, label, r.id())
		if err != nil {
			return nil, err
		}
		c.change(item.asPart(), pendingDelete)
		return nil, nil
	}
}
