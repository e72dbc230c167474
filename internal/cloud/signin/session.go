// Package signin signs in to OpenStack as the openstack client does, from clouds.yaml, OS_* variables and the
// provider's arguments. templates/guides/authentication-settings.md lists where it differs. No error holds a secret.
package signin

import (
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Options are the provider block's arguments, under their JSON names; an empty one is unset. They win over files and environment.
type Options struct {
	Cloud     string `json:"cloud"`
	Region    string `json:"region"`
	Interface string `json:"endpoint_type"`
	AuthURL   string `json:"auth_url"`
	AuthType  string `json:"auth_type"`

	UserName       string `json:"user_name"`
	UserID         string `json:"user_id"`
	UserDomainName string `json:"user_domain_name"`
	UserDomainID   string `json:"user_domain_id"`
	Password       string `json:"password"`

	ProjectName       string `json:"tenant_name"`
	ProjectID         string `json:"tenant_id"`
	ProjectDomainName string `json:"project_domain_name"`
	ProjectDomainID   string `json:"project_domain_id"`

	// These stand in for the user's and the project's domain.
	DomainName    string `json:"domain_name"`
	DomainID      string `json:"domain_id"`
	DefaultDomain string `json:"default_domain"`

	ApplicationCredentialID     string `json:"application_credential_id"`
	ApplicationCredentialName   string `json:"application_credential_name"`
	ApplicationCredentialSecret string `json:"application_credential_secret"`

	Token string `json:"token"`

	IdentityProvider    string `json:"identity_provider"`
	Protocol            string `json:"protocol"`
	AccessToken         string `json:"access_token"`
	ClientID            string `json:"client_id"`
	ClientSecret        string `json:"client_secret"`
	DiscoveryEndpoint   string `json:"discovery_endpoint"`
	AccessTokenEndpoint string `json:"access_token_endpoint"`
	AccessTokenType     string `json:"access_token_type"`
	OpenIDScope         string `json:"openid_scope"`

	// Each is a path or the PEM text itself.
	CACertFile string `json:"cacert_file"`
	CertFile   string `json:"cert"`
	KeyFile    string `json:"key"`

	Insecure *bool `json:"insecure"`

	// KeepSystemCAs trusts a given CA beside the machine's. The openstack client trusts it alone.
	KeepSystemCAs bool `json:"-"`
}

// Session is a sign-in to one project in one region. It renews its own token.
type Session struct {
	ProjectID string
	User      User
	// Roles are the names of those that the sign-in has in the project.
	Roles []string
	// Restricted means an application credential that may make no other.
	Restricted bool
	// Region is the configured region, or else that of the catalog's first compute endpoint.
	// It is empty only on a cloud whose endpoints name no region.
	Region string

	keystone *keystone
	provider *gophercloud.ProviderClient
	catalog  []tokens.CatalogEntry
	routes   map[Service]route
}

// User is whoever has signed in, or owns the application credential.
type User struct {
	ID, Name string
	// Federation is set for a user from another identity provider.
	Federation *struct{} `json:"OS-FEDERATION"`
}

// Open reads the configuration and signs in. getenv is os.Getenv outside tests; the home directory and the proxies
// come from it too. wrap, if not nil, is put around the one transport that carries every request, Keystone's included.
func Open(ctx context.Context, opts Options, getenv func(string) string, wrap func(http.RoundTripper) http.RoundTripper) (*Session, error) {
	return open(ctx, opts, host{getenv: getenv, workDir: ".", etcDir: "/etc"}, wrap)
}

func open(ctx context.Context, opts Options, h host, wrap func(http.RoundTripper) http.RoundTripper) (*Session, error) {
	cfg, err := load(opts, h)
	if err != nil {
		return nil, err
	}
	routes, err := newRoutes(cfg)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(cfg, h, opts.KeepSystemCAs)
	if err != nil {
		return nil, err
	}
	if wrap != nil {
		transport = wrap(transport)
	}
	k, err := newKeystone(cfg, transport)
	if err != nil {
		return nil, err
	}
	first, err := k.signIn(ctx)
	if err != nil {
		return nil, err
	}

	s := &Session{ProjectID: first.project.ID, User: first.user, Roles: first.roles, Restricted: first.restricted, keystone: k, catalog: first.catalog, routes: routes}
	if s.Region, err = s.settleRegion(cfg["region_name"]); err != nil {
		return nil, err
	}
	if s.provider, err = k.renewingClient(first); err != nil {
		return nil, err
	}
	return s, nil
}
