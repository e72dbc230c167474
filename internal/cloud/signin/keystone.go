package signin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/samber/lo"
)

const (
	userAgent    = "terraform-provider-bay"
	maxRedirects = 10
	// Terraform sets no deadline on configuring a provider.
	signInTimeout = 2 * time.Minute
	// Nova goes on using the caller's token while a server boots, so one that is about to expire is not good enough.
	renewalMargin = 5 * time.Minute
)

type keystone struct {
	*credentials
	address   setting
	transport http.RoundTripper
}

// grant is a token with what Keystone said about it.
type grant struct {
	result     gophercloud.AuthResult
	user       User
	project    *tokens.Project
	catalog    []tokens.CatalogEntry
	roles      []string
	restricted bool
}

// permanentError is one that a retry will not fix.
type permanentError struct{ error }

// UnavailableError means that Keystone or the issuer has given no verdict, so a later try may succeed.
type UnavailableError struct{ error }

func (e UnavailableError) Unwrap() error { return e.error }

func newKeystone(cfg settings, transport http.RoundTripper) (*keystone, error) {
	address, err := cfg.url("auth_url")
	if err != nil {
		return nil, err
	}
	c, err := newCredentials(cfg)
	if err != nil {
		return nil, err
	}
	return &keystone{c, setting{value: versionThree(address), origin: cfg["auth_url"].origin}, transport}, nil
}

func (k *keystone) newClient() *gophercloud.ProviderClient {
	client := &gophercloud.ProviderClient{
		IdentityBase:     strings.TrimSuffix(k.address.value, "v3/"),
		IdentityEndpoint: k.address.value,
		HTTPClient:       http.Client{Transport: k.transport, CheckRedirect: keepTokenHome},
	}
	client.UseTokenLock()
	client.UserAgent.Prepend(userAgent)
	return client
}

// keepTokenHome does for the token what Go does only for the headers that it knows to be secret.
func keepTokenHome(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Hostname() != first.Hostname() || (first.Scheme == "https" && next.URL.Scheme != "https") {
		next.Header.Del("X-Auth-Token")
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}

func (k *keystone) signIn(ctx context.Context) (grant, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()

	// A client of its own, because the session's waits for the renewal that this may be.
	client := &gophercloud.ServiceClient{ProviderClient: k.newClient(), Endpoint: k.address.value}
	// A redirect would lose the request's body, or hand the secret in it to another host.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	request := k.request
	if k.federation != nil {
		var err error
		if request.TokenID, err = k.unscopedToken(ctx, client); err != nil {
			return grant{}, err
		}
	}

	var result interface {
		gophercloud.AuthResult
		ExtractInto(any) error
	}
	if k.method == byToken && *k.request.Scope == (gophercloud.AuthScope{}) {
		// Exchanging the token would lose its project.
		client.SetToken(k.request.TokenID)
		result = tokens.Get(ctx, client, k.request.TokenID)
	} else {
		result = tokens.Create(ctx, client, &request)
	}

	id, err := result.ExtractTokenID()
	if err != nil {
		return grant{}, k.explain(err)
	}
	var body struct {
		User       User                      `json:"user"`
		Project    *tokens.Project           `json:"project"`
		Catalog    []tokens.CatalogEntry     `json:"catalog"`
		Roles      []tokens.Role             `json:"roles"`
		Credential struct{ Restricted bool } `json:"application_credential"`
	}
	if id == "" || result.ExtractInto(&body) != nil {
		return grant{}, k.errNotKeystone("holds no token")
	}
	roles := lo.Map(body.Roles, func(role tokens.Role, _ int) string { return role.Name })
	return grant{result, body.User, body.Project, body.Catalog, roles, body.Credential.Restricted}, k.checkProject(body.Project)
}

// renewingClient signs in again shortly before the token expires, and after a 401.
func (k *keystone) renewingClient(first grant) (*gophercloud.ProviderClient, error) {
	client := k.newClient()
	if err := client.SetTokenAndAuthResult(first.result); err != nil {
		return nil, err
	}
	// A permanent error is remembered, or a changed password would be tried until the account locks.
	var permanent error
	if k.method == byToken {
		permanent = errors.New("the token has expired or was revoked, and cannot be renewed: give a new one, or use an application credential")
	} else if time.Until(client.TokenExpiry()) > 2*renewalMargin {
		// With short-lived tokens or a fast clock, every request would be inside the margin.
		client.ReauthBeforeTokenExpiration = renewalMargin
	}
	// gophercloud runs one of these at a time, and has the other requests wait for it.
	client.ReauthFunc = func(ctx context.Context) error {
		if permanent != nil {
			return permanent
		}
		next, err := k.signIn(ctx)
		if err == nil && next.project.ID != first.project.ID {
			err = permanentError{fmt.Errorf("the credentials now lead to project %s instead of %s: name the project by its ID", next.project.ID, first.project.ID)}
		}
		if errors.As(err, &permanentError{}) {
			permanent = err
		}
		if err != nil {
			return err
		}
		return client.SetTokenAndAuthResult(next.result)
	}
	return client, nil
}

// explain never wraps gophercloud's errors: they hold the reply's body, which may echo the request.
func (k *keystone) explain(err error) error {
	var (
		reply       gophercloud.ErrUnexpectedResponseCode
		certificate *tls.CertificateVerificationError
		unreachable *url.Error
	)
	switch {
	case errors.As(err, &reply):
		return k.explainStatus(reply.Actual, reply.ResponseHeader)
	case errors.As(err, &certificate):
		return fmt.Errorf("the certificate of Keystone at %s is not trusted: %w. "+
			"Check the host name, and give the cloud's CA as cacert in clouds.yaml, OS_CACERT or the provider's cacert_file argument", k.address, certificate.Err)
	case errors.As(err, &unreachable):
		err = unreachable.Err
	case !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled):
		return k.errNotKeystone("cannot be read as JSON")
	}
	return UnavailableError{fmt.Errorf("no answer from Keystone at %s: %w. Check the address, HTTPS_PROXY and NO_PROXY, and whether the cloud wants a client certificate", k.address, err)}
}

func unavailable(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

func isRedirect(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

func (k *keystone) errRefused(status int, remedy string) error {
	return permanentError{fmt.Errorf("the sign-in was refused (HTTP %d): %s. Tried %s, at %s", status, remedy, k.who, k.address)}
}

func (k *keystone) explainStatus(status int, header http.Header) error {
	rejected := func(remedy string) error { return k.errRefused(status, remedy) }
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	target, err := url.Parse(header.Get("Location"))
	switch {
	case denied && header.Get("Openstack-Auth-Receipt") != "":
		return rejected("the user needs a second factor, so use an application credential or a token")
	case k.method == byToken && status == http.StatusForbidden:
		return rejected("this token may not be exchanged for another, so unset the project to use it as it is")
	case k.method == byToken && (denied || status == http.StatusNotFound):
		return rejected("the token may have expired, or have no access to the project; get a new one with openstack token issue")
	case status == http.StatusNotFound && k.method == byApplicationCredential:
		return rejected("the credential was deleted or belongs to another cloud, unless auth_url is not Keystone's address")
	case denied && k.method == byApplicationCredential:
		return rejected("check the secret, and that the credential has not expired and its user still has its roles")
	case denied && k.method.isOIDC():
		return rejected("Keystone knows the user, so check the project and its domain, and that the cloud's mapping gives the user a role there")
	case denied || status == http.StatusBadRequest:
		return rejected("check the password, the names and their domains, and that the user has a role in the project")
	case unavailable(status):
		return UnavailableError{fmt.Errorf("signing in at %s failed with HTTP %d: try again later, or ask the cloud's operator", k.address, status)}
	case err == nil && target.Host != "":
		return fmt.Errorf("the address %s redirects to %s://%s%s: if that is the cloud's Keystone, use it as auth_url",
			k.address, target.Scheme, target.Host, strings.TrimSuffix(target.Path, "/auth/tokens"))
	}
	return k.errNotKeystone(fmt.Sprintf("is HTTP %d", status))
}

func (k *keystone) errNotKeystone(problem string) error {
	return fmt.Errorf("the reply from %s %s: auth_url must be the address of Keystone's version 3 API, as in the dashboard's API Access page", k.address, problem)
}
