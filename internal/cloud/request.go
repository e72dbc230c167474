package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// createGrace lets a create call finish after its run is cancelled, so that the
// object is there to be found by whatever looks next.
const createGrace = 15 * time.Second

// maxSignIns bounds those for one call.
const maxSignIns = 3

var successes = []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}

// object is a JSON body.
type object = map[string]any

// request is one call. doing says what for, as in "creating network prod".
type request struct {
	doing   string
	method  string
	path    string
	body    object
	headers map[string]string
	// repeatable marks a POST that makes nothing, and so may be sent again.
	repeatable bool
}

// rawReply takes a reply that is not JSON.
type rawReply []byte

func (s service) send(ctx context.Context, r request, reply any) error {
	if s.missing != nil {
		return fmt.Errorf("%s: finding %s: %w", r.doing, s.name, s.missing)
	}
	if s.client == nil {
		return fmt.Errorf("%s: the cloud's catalog has no %s in this region", r.doing, s.name)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", r.doing, context.Cause(ctx))
	}
	if s.gate != nil && r.method != http.MethodGet {
		if err := s.gate(ctx); err != nil {
			return fmt.Errorf("%s: %w", r.doing, err)
		}
	}
	if r.method != http.MethodGet && !r.repeatable {
		defer s.shared.forget()
	}
	options := &gophercloud.RequestOpts{JSONResponse: reply, OkCodes: successes, MoreHeaders: r.headers}
	if r.body != nil {
		options.JSONBody = r.body
	}
	raw, wantsRaw := reply.(*rawReply)
	if wantsRaw {
		options.JSONResponse, options.KeepResponseBody = nil, true
	}
	callCtx := ctx
	if r.repeatable {
		callCtx = context.WithValue(ctx, repeatableKey{}, true)
	} else if r.method == http.MethodPost {
		var cancel context.CancelFunc
		callCtx, cancel = context.WithCancel(context.WithValue(context.WithoutCancel(ctx), callerKey{}, ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(createGrace, cancel) })()
	}
	response, err := s.authenticated(callCtx, r, options)
	if err == nil && wantsRaw {
		*raw, err = io.ReadAll(response.Body)
	}
	switch {
	case err == nil:
		if date, undated := http.ParseTime(response.Header.Get("Date")); undated == nil && s.clock != nil {
			s.clock.Store(date.Unix())
		}
		return response.Body.Close()
	case callCtx.Err() != nil || errors.Is(err, errNotSent):
		return fmt.Errorf("%s: no answer from %s: %w", r.doing, s.name, context.Cause(ctx))
	default:
		return s.translate(r.doing, err)
	}
}

// authenticated goes on where gophercloud gives up: when the new token is refused too, as happens
// while a cloud's token keys are being rotated. A call that is answered with 401 has done nothing.
func (s service) authenticated(ctx context.Context, r request, options *gophercloud.RequestOpts) (*http.Response, error) {
	for try := 1; ; try++ {
		response, err := s.client.Request(ctx, r.method, s.client.ServiceURL(r.path), options)
		replayed, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err)
		if !ok || !gophercloud.ResponseCodeIs(replayed.ErrOriginal, http.StatusUnauthorized) || try == maxSignIns {
			return response, err
		}
	}
}

// fetch sends a request and returns what its reply has under key.
func fetch[T any](ctx context.Context, s service, r request, key string) (T, error) {
	var value T
	var reply map[string]json.RawMessage
	if err := s.send(ctx, r, &reply); err != nil {
		return value, err
	}
	if err := json.Unmarshal(reply[key], &value); err != nil {
		return value, fmt.Errorf("%s: reading %q in the reply of %s: %w", r.doing, key, s.name, err)
	}
	return value, nil
}

func get[T any](ctx context.Context, s service, doing, path, key string) (T, error) {
	return fetch[T](ctx, s, request{doing: doing, method: http.MethodGet, path: path}, key)
}

func create[T any](ctx context.Context, s service, doing, path, key string, fields any) (T, error) {
	return fetch[T](ctx, s, request{doing: doing, method: http.MethodPost, path: path, body: object{key: fields}}, key)
}

func update[T any](ctx context.Context, s service, doing, path, key string, fields object) (T, error) {
	return fetch[T](ctx, s, request{doing: doing, method: http.MethodPut, path: path, body: object{key: fields}}, key)
}

// remove deletes an object. One that is gone already is no error.
func (s service) remove(ctx context.Context, doing, path string) error {
	return ignoreNotFound(s.send(ctx, request{doing: doing, method: http.MethodDelete, path: path}, nil))
}

// list returns all pages, or an error: part of a list would look like lost objects.
func list[T any](ctx context.Context, s service, path, key string, query url.Values) ([]T, error) {
	if sharing(ctx) && s.client != nil {
		return listShared[T](ctx, s, path, key, query)
	}
	return listPages[T](ctx, s, path, key, query)
}

func listPages[T any](ctx context.Context, s service, path, key string, query url.Values) ([]T, error) {
	doing := "listing " + strings.ReplaceAll(key, "_", " ")
	var all []T
	filters := url.Values{}
	maps.Copy(filters, query)
	for {
		var reply map[string]json.RawMessage
		address := strings.TrimSuffix(path+"?"+filters.Encode(), "?")
		if err := s.send(ctx, request{doing: doing, method: http.MethodGet, path: address}, &reply); err != nil {
			return nil, err
		}
		var page []T
		if err := json.Unmarshal(reply[key], &page); err != nil {
			return nil, fmt.Errorf("%s: reading the reply of %s: %w", doing, s.name, err)
		}
		all = append(all, page...)
		marker, err := nextMarker(reply, key)
		if err != nil {
			return nil, fmt.Errorf("%s: reading the link to the next page: %w", doing, err)
		}
		if marker == "" || marker == filters.Get("marker") {
			return all, nil
		}
		// Only the marker is taken from the link, whose host is often wrong behind a proxy.
		filters.Set("marker", marker)
	}
}

func nextMarker(reply map[string]json.RawMessage, key string) (string, error) {
	var next string
	var links []struct{ Rel, Href string }
	// Glance has a "next" field and the others a list of links, which Cinder names in the singular.
	for field, into := range map[string]any{"next": &next, key + "_links": &links, strings.TrimSuffix(key, "s") + "_links": &links} {
		if raw, ok := reply[field]; ok {
			if err := json.Unmarshal(raw, into); err != nil {
				return "", err
			}
		}
	}
	for _, link := range links {
		if link.Rel == "next" {
			next = link.Href
		}
	}
	u, err := url.Parse(next)
	if err != nil {
		return "", err
	}
	return u.Query().Get("marker"), nil
}

// inProject keeps out what other projects share, and all that an admin could see.
func (c *Client) inProject() url.Values { return url.Values{"project_id": {c.ProjectID}} }
