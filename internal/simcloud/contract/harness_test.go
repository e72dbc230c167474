package contract

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

const (
	patience = 10 * time.Minute
	absentID = "00000000-0000-4000-8000-000000000000"
)

// ctx is not a test's own context, which ends before the test's cleanups run.
var ctx = context.Background()

// object is a request body that gophercloud has no options for.
type object = map[string]any

// cloud is a signed-in member's view of the cloud under test.
type cloud struct {
	real bool
	// name is unique to one test, for the objects that it makes.
	name                    string
	project                 string
	external, flavor, image string
	getenv                  func(string) string
	session                 *signin.Session
	neutron, nova           *gophercloud.ServiceClient
}

func connect(t *testing.T) *cloud {
	t.Helper()
	t.Parallel()
	c := &cloud{real: os.Getenv("TF_ACC") != "", name: "bay-contract-" + strings.ToLower(rand.Text()[:8]), getenv: os.Getenv}
	if !c.real {
		c.getenv = simulate(t)
	}
	c.external, c.flavor = c.getenv("BAY_TEST_EXTERNAL_NETWORK"), c.getenv("BAY_TEST_FLAVOR")
	c.image = cmp.Or(c.getenv("BAY_TEST_NOOP_IMAGE"), c.getenv("BAY_TEST_IMAGE"))
	if c.external == "" || c.flavor == "" || c.image == "" {
		t.Fatal("TF_ACC needs BAY_TEST_EXTERNAL_NETWORK, BAY_TEST_FLAVOR and BAY_TEST_IMAGE")
	}
	c.session = must(signin.Open(ctx, signin.Options{}, c.getenv, nil))(t)
	c.project, c.neutron, c.nova = c.session.ProjectID, c.client(t, signin.Network), c.client(t, signin.Compute)
	c.nova.Microversion = "2.52"
	return c
}

// simulate starts a cloud for one test, and returns the environment that names it.
func simulate(t *testing.T) func(string) string {
	t.Helper()
	// Builds are slow enough here for the tests to see them in progress.
	sim := must(simcloud.Start(simcloud.Config{
		ServerBuild: 300 * time.Millisecond, BalancerBuild: 300 * time.Millisecond, OctaviaProviders: []string{"amphora", "ovn"},
	}))(t)
	t.Cleanup(func() {
		equal(t, "objects left behind", sim.Objects(), nil)
		sim.Close()
	})
	env := sim.Env()
	env["BAY_TEST_EXTERNAL_NETWORK"], env["BAY_TEST_FLAVOR"], env["BAY_TEST_IMAGE"] = "public", "m1.small", "node"
	return func(name string) string { return env[name] }
}

// client skips the test if a real cloud lacks the service.
func (c *cloud) client(t *testing.T, service signin.Service) *gophercloud.ServiceClient {
	t.Helper()
	client, err := c.session.Client(ctx, service)
	if c.real && errors.Is(err, signin.ErrNoService) {
		t.Skip(err)
	}
	check(t, err)
	return client
}

// olderThanTheLab is for what the simulated cloud keeps of OpenStack Zed, because the provider must still cope with it.
func (c *cloud) olderThanTheLab(t *testing.T) {
	t.Helper()
	if c.real {
		t.Skip("later releases have mended this")
	}
}

func (c *cloud) novaAt(microversion string) *gophercloud.ServiceClient {
	client := *c.nova
	client.Microversion = microversion
	return &client
}

// await polls until done says so.
func (c *cloud) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	interval, limit := 10*time.Millisecond, time.Minute
	if c.real {
		interval, limit = time.Second, patience
	}
	for deadline := time.Now().Add(limit); !done(); time.Sleep(interval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func get(client *gophercloud.ServiceClient, path string, reply any) error {
	//nolint:bodyclose // gophercloud closes it.
	_, err := client.Get(ctx, client.ServiceURL(path), reply, nil)
	return err
}

func post(client *gophercloud.ServiceClient, path string, body, reply any) error {
	//nolint:bodyclose // gophercloud closes it.
	_, err := client.Post(ctx, client.ServiceURL(path), body, reply, nil)
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes a call's results, and then the test: must(call())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

func all[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) []T {
	t.Helper()
	var items []T
	check(t, pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		more, err := extract(page)
		items = append(items, more...)
		return true, err
	}))
	return items
}

func each[T any](items []T, field func(T) string) []string {
	var values []string
	for _, item := range items {
		values = append(values, field(item))
	}
	return values
}

// equal takes lists of strings for sets, since OpenStack promises no order.
func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(cmp.Less[string])); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// refused checks an error's status, that its body has each phrase, and that it can be traced.
func refused(t *testing.T, err error, status int, phrases ...string) {
	t.Helper()
	reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if !ok || reply.Actual != status {
		t.Errorf("got %.600v, want status %d", err, status)
		return
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(reply.Body), phrase) {
			t.Errorf("the body lacks %.100q: %.600s", phrase, reply.Body)
		}
	}
	if status != http.StatusUnauthorized && !strings.HasPrefix(reply.ResponseHeader.Get("X-Openstack-Request-Id"), "req-") {
		t.Errorf("the %d has no request ID", status)
	}
}

// neutronRefused checks the type that tells Neutron's errors of one status apart.
func neutronRefused(t *testing.T, err error, status int, kind string) {
	t.Helper()
	refused(t, err, status, `"NeutronError"`, `"`+kind+`"`)
}

func gone(err error) bool { return gophercloud.ResponseCodeIs(err, http.StatusNotFound) }

// cleanUp removes an object when the test ends, unless the test already has.
func cleanUp(t *testing.T, remove func() error) {
	t.Helper()
	t.Cleanup(func() {
		if err := remove(); err != nil && !gone(err) {
			t.Errorf("cleaning up: %v", err)
		}
	})
}
