package provider

import (
	"context"
	"sync"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/converge"
)

// connection signs in when a resource first needs the cloud, so that a
// configuration of templates alone needs no credentials.
type connection struct {
	options signin.Options
	// known is false while the provider's arguments wait for another resource.
	known    bool
	pace     converge.Pace
	throttle *cloud.Throttle

	mu      sync.Mutex
	clients map[string]*cloud.Client

	// remains has the clusters that Read has found unfinished. Terraform shows the
	// plan of a tainted resource nothing of its state.
	remains sync.Map
}

func (c *connection) noteUnfinished(region, name string) {
	c.remains.Store([2]string{region, name}, true)
}

func (c *connection) unfinished(region, name string) bool {
	_, found := c.remains.Load([2]string{region, name})
	return found
}

// client returns the client for a region, or for the provider's if region is empty.
func (c *connection) client(ctx context.Context, region string) (*cloud.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client, ok := c.clients[region]; ok {
		return client, nil
	}
	options := c.options
	if region != "" {
		options.Region = region
	}
	client, err := cloud.Connect(ctx, options, c.throttle)
	if err == nil {
		c.clients[region] = client
	}
	return client, err
}
