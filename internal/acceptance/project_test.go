package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// project is the cloud as the tests see it, apart from the provider's own client.
type project struct {
	id, region    string
	nova, neutron *gophercloud.ServiceClient
	// These are nil on a cloud that lacks the service.
	octavia, cinder *gophercloud.ServiceClient
}

func signIn(t *testing.T) *project {
	t.Helper()
	// Not the test's context, which ends before its clean-ups run.
	ctx := context.WithoutCancel(t.Context())
	session := must(signin.Open(ctx, signin.Options{}, os.Getenv, nil))(t)
	// Neutron fails a list of ports while it deletes one's network.
	session.Identity().RetryFunc = func(_ context.Context, method, _ string, _ *gophercloud.RequestOpts, err error, failures uint) error {
		if method == http.MethodGet && failures < 3 && gophercloud.ResponseCodeIs(err, http.StatusInternalServerError) {
			return nil
		}
		return err
	}
	optional := func(service signin.Service) *gophercloud.ServiceClient {
		client, err := session.Client(ctx, service)
		if errors.Is(err, signin.ErrNoService) {
			return nil
		}
		return must(client, err)(t)
	}
	return &project{
		id:      session.ProjectID,
		region:  session.Region,
		nova:    must(session.Client(ctx, signin.Compute))(t),
		neutron: must(session.Client(ctx, signin.Network))(t),
		octavia: optional(signin.LoadBalancer),
		cinder:  optional(signin.Volume),
	}
}

func (p *project) server(t *testing.T, id string) *servers.Server {
	t.Helper()
	return must(servers.Get(t.Context(), p.nova, id).Extract())(t)
}

func (p *project) console(t *testing.T, id string) string {
	t.Helper()
	return must(servers.ShowConsoleOutput(t.Context(), p.nova, id, servers.ShowConsoleOutputOpts{}).Extract())(t)
}

func (p *project) stopServer(t *testing.T, id string) {
	t.Helper()
	noError(t, servers.Stop(t.Context(), p.nova, id).ExtractErr())
	p.awaitStatus(t, id, "SHUTOFF")
}

func (p *project) awaitStatus(t *testing.T, id, want string) {
	t.Helper()
	eventually(t, "the server to be "+want, func() error {
		if status := p.server(t, id).Status; status != want {
			return fmt.Errorf("it is %s", status)
		}
		return nil
	})
}

func (p *project) deleteServer(t *testing.T, id string) {
	t.Helper()
	noError(t, servers.Delete(t.Context(), p.nova, id).ExtractErr())
	eventually(t, "the server to go", func() error {
		err := servers.Get(t.Context(), p.nova, id).Err
		if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return nil
		}
		return errors.Join(errors.New("it is still there"), err)
	})
}
