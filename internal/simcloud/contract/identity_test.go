package contract

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
)

func keystoneOf(t *testing.T, provider *gophercloud.ProviderClient) *gophercloud.ServiceClient {
	t.Helper()
	return must(openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{}))(t)
}

func (c *cloud) token(t *testing.T) tokens.GetResult {
	t.Helper()
	return tokens.Get(ctx, keystoneOf(t, c.nova.ProviderClient), c.nova.Token())
}

func (c *cloud) userID(t *testing.T) string {
	t.Helper()
	return must(c.token(t).ExtractUser())(t).ID
}

// stranger returns a client that has no token, and will not fetch one.
func (c *cloud) stranger(t *testing.T) *gophercloud.ProviderClient {
	t.Helper()
	provider := must(openstack.NewClient(c.nova.IdentityEndpoint))(t)
	provider.HTTPClient = c.nova.HTTPClient
	return provider
}

func TestTokens(t *testing.T) {
	c := connect(t)

	t.Run("a token says when it expires", func(t *testing.T) {
		equal(t, "expires in the future", must(c.token(t).ExtractToken())(t).ExpiresAt.After(time.Now()), true)
	})

	t.Run("a service answers 401, in Keystone's words, to a token that is not valid", func(t *testing.T) {
		neutron := *c.neutron
		neutron.ProviderClient = c.stranger(t)
		neutron.SetToken("lapsed")
		refused(t, networks.Get(ctx, &neutron, absentID).Err, http.StatusUnauthorized, `"error"`, "requires authentication")
	})
}

func TestApplicationCredentials(t *testing.T) {
	c := connect(t)
	keystone, user := keystoneOf(t, c.nova.ProviderClient), c.userID(t)
	cred, err := applicationcredentials.Create(ctx, keystone, user, applicationcredentials.CreateOpts{Name: c.name}).Extract()
	if c.real && gophercloud.ResponseCodeIs(err, http.StatusForbidden) {
		t.Skip("this user cannot make an application credential")
	}
	check(t, err)
	cleanUp(t, func() error { return applicationcredentials.Delete(ctx, keystone, user, cred.ID).Err })
	auth := gophercloud.AuthOptions{ApplicationCredentialID: cred.ID, ApplicationCredentialSecret: cred.Secret}
	provider := c.stranger(t)
	check(t, openstack.Authenticate(ctx, provider, auth))

	t.Run("its token is scoped to the project", func(t *testing.T) {
		equal(t, "project", must(provider.GetAuthResult().(tokens.CreateResult).ExtractProject())(t).ID, c.project)
	})

	t.Run("it cannot make another", func(t *testing.T) {
		err := applicationcredentials.Create(ctx, keystoneOf(t, provider), user, applicationcredentials.CreateOpts{Name: c.name + "-2"}).Err
		refused(t, err, http.StatusForbidden, "application_credential")
	})

	t.Run("a wrong secret is 401", func(t *testing.T) {
		auth.ApplicationCredentialSecret = "wrong"
		refused(t, openstack.Authenticate(ctx, c.stranger(t), auth), http.StatusUnauthorized)
	})
}
