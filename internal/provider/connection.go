package provider

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
	"terraform.local/local/terraform-provider-bay/internal/reconcile"
)

// connection signs in when a resource first needs the cloud, so that a
// configuration of templates alone needs no credentials.
type connection struct {
	options            signin.Options
	auditFile, version string
	// known is false while the provider's arguments wait for another resource.
	known    bool
	second   time.Duration
	throttle *cloud.Throttle

	mu      sync.Mutex
	clients map[string]*cloud.Client

	run
}

// paceOf adds a resource's name to what is logged, as resources are at work side by side.
func (c *connection) paceOf(kind, name string) reconcile.Pace {
	return reconcile.Pace{Second: c.second, Log: func(ctx context.Context, message string, fields ...map[string]any) {
		tflog.Info(ctx, strings.TrimSpace(kind+" "+name)+": "+message, fields...)
	}}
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

// connected is the part of a resource that reaches the cloud.
type connected struct {
	connection *connection
}

func (c *connected) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	c.connection, _ = req.ProviderData.(*connection) // nil during validation
}

// signIn returns nil if it fails, or if something has failed already.
func (c *connected) signIn(ctx context.Context, region string, diags *diag.Diagnostics) *cloud.Client {
	if diags.HasError() {
		return nil
	}
	client, err := c.connection.client(ctx, region)
	failed(diags, "Cannot sign in to OpenStack", err)
	return client
}
