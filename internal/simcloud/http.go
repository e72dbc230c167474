package simcloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// object is a JSON object that is only ever written.
type object = map[string]any

// rawBody is a reply that is not JSON.
type rawBody struct {
	contentType string
	data        []byte
}

// nullable is a string that OpenStack shows as null when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

// optional tells a field that was left out of a request from one set to null.
type optional[T any] struct {
	set   bool
	value T
}

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	o.set = true
	return json.Unmarshal(data, &o.value)
}

// apply overwrites dst if the field was in the request, even as null.
func (o *optional[T]) apply(dst *T) {
	if o.set {
		*dst = o.value
	}
}

// apiError is a refusal, which each service wraps in a body of its own shape.
type apiError struct {
	status int
	// kind names the exception. Only Neutron shows it.
	kind    string
	message string
}

func (e *apiError) Error() string { return e.message }

func refuse(status int, format string, args ...any) error {
	return refuseAs(status, "HTTP"+strings.ReplaceAll(http.StatusText(status), " ", ""), format, args...)
}

func refuseAs(status int, kind, format string, args ...any) error {
	return &apiError{status: status, kind: kind, message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

// request is an API call, read in full.
type request struct {
	*http.Request
	// token is nil on the routes that need none.
	*token
	body  []byte
	reply http.Header
	// status is what success is answered with. It starts as the route's.
	status int
	// microversion is the minor part of Nova's version: 52 for 2.52.
	microversion int
}

func (r *request) id() string { return r.PathValue("id") }

// handler returns the body of a successful reply, if it has one.
type handler func(*request) (any, error)

// service is one API, served under its own prefix.
type service struct {
	cloud     *Cloud
	mux       *http.ServeMux
	name      string
	errorBody func(*apiError) any
	// prepare, if set, sees each signed-in request before its handler.
	prepare func(*request) error
}

func (c *Cloud) newService(mux *http.ServeMux, name string, errorBody func(*apiError) any) *service {
	s := &service{cloud: c, mux: mux, name: name, errorBody: errorBody}
	mux.Handle("/"+name+"/", s.serve(0, func(r *request) (any, error) {
		return nil, refuse(http.StatusNotImplemented, "The simulated cloud does not serve %s %s.", r.Method, r.URL.Path)
	}))
	return s
}

// handlePublic adds a route that needs no token. The status is that of success.
func (s *service) handlePublic(pattern string, status int, h handler) {
	method, path, _ := strings.Cut(pattern, " ")
	s.mux.Handle(method+" /"+s.name+path, s.serve(status, h))
}

// handle adds a route for signed-in users. The status is that of success.
func (s *service) handle(pattern string, status int, h handler) {
	s.handlePublic(pattern, status, func(r *request) (any, error) {
		var ok bool
		if r.token, ok = s.cloud.validToken(r.Header.Get("X-Auth-Token")); !ok || !s.cloud.allows(r.credential, s.name, r.Request) {
			return nil, errUnauthorized
		}
		if slices.Contains(s.cloud.cfg.Forbidden, s.name) {
			return nil, refuse(http.StatusForbidden, "Policy does not allow this request to be performed.")
		}
		if s.prepare != nil {
			if err := s.prepare(r); err != nil {
				return nil, err
			}
		}
		return h(r)
	})
}

// handleVersions adds a version discovery document, with and without a final slash.
func (s *service) handleVersions(path string, status int, document any) {
	h := func(*request) (any, error) { return document, nil }
	s.handlePublic("GET "+path+"/{$}", status, h)
	s.handlePublic("GET "+path, status, h)
}

func (s *service) version(id, status, path string) object {
	return object{"id": id, "status": status, "links": []link{{Rel: "self", Href: s.cloud.url + "/" + s.name + path}}}
}

func (s *service) serve(success int, h handler) http.HandlerFunc {
	c := s.cloud
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client has gone.
		}
		call := Call{Service: s.name, Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, "/"+s.name), Query: r.URL.RawQuery, Body: string(body), Token: r.Header.Get("X-Auth-Token")}
		fault := c.FaultFor(call)
		if fault.Until != nil {
			select {
			case <-fault.Until:
			case <-r.Context().Done():
				return
			}
		}

		c.mu.Lock()
		var result any
		req := &request{Request: r, body: body, reply: w.Header(), status: success}
		if fault.Acts() {
			result, err = h(req)
		}
		if status := fault.Answer(); fault.Reply != "" {
			result, req.status = json.RawMessage(fault.Reply), cmp.Or(status, http.StatusOK)
		} else if status != 0 {
			err = refuse(status, "%s (injected fault).", http.StatusText(status))
		}
		status, reply := s.encode(req.status, result, err) // The result points into the cloud's state.
		if !fault.Stall {
			call.Status, call.Reply = status, string(reply)
		}
		c.Record(call)
		c.mu.Unlock()

		if fault.Stall {
			<-r.Context().Done()
			panic(http.ErrAbortHandler) // Returning would send a 200.
		}
		w.Header().Set("X-Openstack-Request-Id", "req-"+uuid.NewString())
		if raw, ok := result.(rawBody); ok && err == nil {
			w.Header().Set("Content-Type", raw.contentType)
		} else if reply != nil {
			w.Header().Set("Content-Type", "application/json")
		}
		w.WriteHeader(status)
		_, _ = w.Write(reply) // a client that has gone needs no answer
	}
}

func (s *service) encode(status int, result any, err error) (int, []byte) {
	if err != nil {
		refusal := &apiError{status: http.StatusInternalServerError, message: err.Error()}
		errors.As(err, &refusal)
		status, result = refusal.status, s.errorBody(refusal)
		if status == http.StatusUnauthorized {
			result = keystoneError(refusal) // Keystone's middleware answers for every service.
		}
	}
	if result == nil {
		return status, nil
	}
	if raw, ok := result.(rawBody); ok {
		return status, raw.data
	}
	body, err := json.Marshal(result)
	if err != nil {
		return s.encode(0, nil, err)
	}
	return status, body
}

// unwrap decodes the value under one key of a request's body. Like OpenStack, it
// refuses a field that it does not know; unknown words that refusal.
func unwrap(body []byte, key string, into any, unknown func(field string) error) error {
	var envelope map[string]json.RawMessage
	if err := json.Unmarshal(body, &envelope); err != nil || envelope[key] == nil {
		return badRequest("Unable to find '%s' in request body.", key)
	}
	decoder := json.NewDecoder(bytes.NewReader(envelope[key]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		// encoding/json has no type for this error.
		if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
			return unknown(strings.Trim(field, `"`))
		}
		return badRequest("Invalid input for %s. Reason: %v.", key, err)
	}
	return nil
}

func hasKey(body []byte, key string) bool {
	var envelope map[string]json.RawMessage
	return json.Unmarshal(body, &envelope) == nil && envelope[key] != nil
}
