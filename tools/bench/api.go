package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
)

type object = map[string]any

// api is the cloud with none of the provider's code in between. After a
// failed call it makes no other, so that a script can check once, at its end.
type api struct {
	ctx                          context.Context
	fail                         context.CancelCauseFunc
	neutron, nova, octavia, heat *gophercloud.ServiceClient
	glance                       *gophercloud.ServiceClient
}

// signIn goes by the environment unless it is given credentials.
func (b bench) signIn(ctx context.Context, credentials ...gophercloud.AuthOptions) (*api, error) {
	if len(credentials) == 0 {
		auth, _, _, err := clouds.Parse()
		if err != nil {
			return nil, err
		}
		credentials = append(credentials, auth)
	}
	proxy, err := url.Parse(b.meter.URL)
	if err != nil {
		return nil, err
	}
	client, err := config.NewProviderClient(ctx, credentials[0], config.WithHTTPClient(http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}))
	if err != nil {
		return nil, err
	}
	a := &api{}
	a.ctx, a.fail = context.WithCancelCause(ctx)
	var anywhere gophercloud.EndpointOpts
	var errs [4]error
	a.neutron, errs[0] = openstack.NewNetworkV2(client, anywhere)
	a.nova, errs[1] = openstack.NewComputeV2(client, anywhere)
	a.octavia, errs[2] = openstack.NewLoadBalancerV2(client, anywhere)
	a.glance, errs[3] = openstack.NewImageV2(client, anywhere)
	// Heat is optional: only the stack needs it, and reports its absence.
	a.heat, _ = openstack.NewOrchestrationV1(client, anywhere)
	return a, errors.Join(errs[:]...)
}

func (a *api) err() error { return context.Cause(a.ctx) }

// reply is a JSON value. What it lacks reads as empty.
type reply struct{ value any }

func (r reply) get(key string) reply {
	fields, _ := r.value.(object)
	return reply{fields[key]}
}

func (r reply) text(key string) string {
	text, _ := r.get(key).value.(string)
	return text
}

func (r reply) list(key string) (items []reply) {
	values, _ := r.get(key).value.([]any)
	for _, value := range values {
		items = append(items, reply{value})
	}
	return items
}

func (r reply) first(key string) reply { return append(r.list(key), reply{})[0] }

// call reads an object that is gone as empty.
func (a *api) call(service *gophercloud.ServiceClient, method, path string, body object) (r reply) {
	a.send(service, method, path, body, &r.value)
	return r
}

// send takes nil for a reply without a body.
func (a *api) send(service *gophercloud.ServiceClient, method, path string, body object, into any) {
	options := &gophercloud.RequestOpts{JSONResponse: into, OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}}
	if body != nil {
		options.JSONBody = body
	}
	response, err := service.Request(a.ctx, method, service.ServiceURL(path), options)
	if err == nil {
		err = response.Body.Close()
	}
	if err != nil && (method != http.MethodGet || !gophercloud.ResponseCodeIs(err, http.StatusNotFound)) {
		a.fail(err)
	}
}

func (a *api) get(service *gophercloud.ServiceClient, path string) reply {
	return a.call(service, http.MethodGet, path, nil)
}

func (a *api) delete(service *gophercloud.ServiceClient, path string) {
	a.send(service, http.MethodDelete, path, nil, nil)
}

func (a *api) create(service *gophercloud.ServiceClient, collection string, fields object) reply {
	kind := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(collection, "lbaas/"), "s"), "-", "_")
	return a.call(service, http.MethodPost, collection, object{kind: fields}).get(kind)
}

// await looks until nothing is left, and the more seldom the more is.
func (a *api) await(left func() int) {
	for n := left(); n > 0 && a.err() == nil; n = left() {
		time.Sleep(time.Duration(min(n+1, 30)) * time.Second / 3)
	}
}

// awaitStatus takes "" for an object that is gone.
func (a *api) awaitStatus(want string, status func() string) {
	a.await(func() int {
		switch got := status(); {
		case got == want:
			return 0
		case got == "ERROR" || strings.HasSuffix(got, "_FAILED"):
			a.fail(errors.New("the status is " + got))
		}
		return 1
	})
}
