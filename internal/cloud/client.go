// Package cloud talks to OpenStack. It has one file for each kind of object,
// with the few fields and calls that the provider needs, and it puts the
// owner's ownership tag into every create call.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// Client is one project in one region.
type Client struct {
	ProjectID string
	Region    string
	// UserID and UserName are those of whoever has signed in.
	UserID, UserName string

	session                                                    *signin.Session
	keystone, neutron, nova, glance, octavia, cinder, barbican service

	balancerTurn chan struct{}
	// deleted has the IDs of the objects that Delete has removed, which need no confirming.
	deleted sync.Map
	// facts has what the cloud has said of its capabilities.
	facts sync.Map
}

// service is one API. Its client is nil if the cloud does not have it.
type service struct {
	name   string
	client *gophercloud.ServiceClient
	// missing, if set, says why there is no client.
	missing error
	shared  *sharedLists
	// clock, if set, gets the Unix time that each reply is dated.
	clock *atomic.Int64
	// gate, if set, can refuse a call that is not a GET.
	gate func(context.Context) error
}

// Connect signs in. Clients that share a Throttle share its limit.
func Connect(ctx context.Context, options signin.Options, throttle *Throttle) (*Client, error) {
	session, err := signin.Open(ctx, options, os.Getenv, func(next http.RoundTripper) http.RoundTripper {
		return transport{next: next, Throttle: throttle}
	})
	if err != nil {
		return nil, err
	}
	c := &Client{ProjectID: session.ProjectID, Region: session.Region, UserID: session.User.ID, UserName: session.User.Name, balancerTurn: make(chan struct{}, 1)}
	shared := &sharedLists{client: c}
	for _, api := range []struct {
		into     *service
		name     string
		kind     signin.Service
		optional bool
	}{
		{&c.neutron, "Neutron", signin.Network, false},
		{&c.nova, "Nova", signin.Compute, false},
		{&c.glance, "Glance", signin.Image, false},
		{&c.octavia, "Octavia", signin.LoadBalancer, true},
		{&c.cinder, "Cinder", signin.Volume, true},
	} {
		client, err := session.Client(ctx, api.kind)
		if err != nil && (!api.optional || !errors.Is(err, signin.ErrNoService)) {
			return nil, fmt.Errorf("finding %s: %w", api.name, err)
		}
		*api.into = service{name: api.name, client: client, shared: shared}
	}
	c.session, c.keystone = session, service{name: "Keystone", client: session.Identity(), shared: shared}
	c.nova, c.octavia.clock = c.nova.at(NovaVersion), new(atomic.Int64)
	// Whatever is wrong with Barbican concerns only the calls that need it.
	c.barbican.name, c.barbican.shared = "Barbican", shared
	c.barbican.client, c.barbican.missing = session.Client(ctx, signin.KeyManager)
	return c, nil
}

// CheckScope fails unless the client is for that project and region. With other
// credentials, what is stored would look as if it were gone.
func (c *Client) CheckScope(projectID, region string) error {
	if projectID == c.ProjectID && region == c.Region {
		return nil
	}
	return fmt.Errorf("it is in project %s and region %s, but the provider is signed in to project %s and region %s; use credentials for the former",
		projectID, region, c.ProjectID, c.Region)
}

// HasLoadBalancers reports whether the cloud has Octavia.
func (c *Client) HasLoadBalancers() bool { return c.octavia.client != nil }

// HasVolumes reports whether the cloud has Cinder.
func (c *Client) HasVolumes() bool { return c.cinder.client != nil }

// at returns the service at a microversion.
func (s service) at(microversion string) service {
	client := *s.client
	client.Microversion = microversion
	s.client = &client
	return s
}

// GateWrites has gate asked before each call that may change something. It must come before the first.
func (c *Client) GateWrites(gate func(context.Context) error) {
	for _, s := range []*service{&c.neutron, &c.nova, &c.glance, &c.octavia, &c.cinder, &c.barbican} {
		s.gate = gate
	}
}
