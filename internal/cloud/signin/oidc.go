package signin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/gophercloud/gophercloud/v2"
)

// federation is how an OIDC token buys an unscoped token of Keystone's.
type federation struct {
	provider, protocol setting
	// There is either a token that the user has given, or an issuer to fetch one from.
	accessToken string
	issuer      *issuer
}

func (c *credentials) useFederation(cfg settings) error {
	for _, key := range []string{"identity_provider", "protocol"} {
		if !cfg[key].isSet() {
			return errMissing(key, key)
		}
	}
	f := &federation{provider: cfg["identity_provider"], protocol: cfg["protocol"]}
	if c.method == byAccessToken {
		given := cfg["access_token"]
		if f.accessToken = strings.TrimSpace(given.value); f.accessToken == "" {
			return errMissing("access_token", "access_token")
		}
		if strings.ContainsFunc(f.accessToken, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' }) {
			return fmt.Errorf("the value of %s is not a token: give the token alone, on one line, without Bearer, quotes or JSON around it", given.origin)
		}
		c.who = "the access token (" + given.origin + ")"
	} else {
		var err error
		if f.issuer, err = newIssuer(cfg, c.method); err != nil {
			return err
		}
		c.who = f.issuer.who
	}
	c.federation = f
	c.who += fmt.Sprintf(", through identity provider %s and protocol %s", f.provider, f.protocol)
	return nil
}

// unscopedToken starts from the OIDC token at every renewal, since a token that is got for another expires with it.
func (k *keystone) unscopedToken(ctx context.Context, client *gophercloud.ServiceClient) (string, error) {
	f := k.federation
	bearer := f.accessToken
	if f.issuer != nil {
		var err error
		if bearer, err = f.issuer.token(ctx, &client.HTTPClient); err != nil {
			return "", err
		}
	}
	address := client.ServiceURL("OS-FEDERATION", "identity_providers", url.PathEscape(f.provider.value), "protocols", url.PathEscape(f.protocol.value), "auth")
	response, err := client.Post(ctx, address, nil, nil, &gophercloud.RequestOpts{
		MoreHeaders: map[string]string{"Authorization": "Bearer " + bearer},
		OkCodes:     []int{http.StatusOK, http.StatusCreated},
	})
	if err != nil {
		return "", k.explainFederated(err)
	}
	defer response.Body.Close()
	if token := response.Header.Get("X-Subject-Token"); token != "" {
		return token, nil
	}
	return "", k.errNotKeystone("holds no token")
}

func (k *keystone) explainFederated(err error) error {
	reply, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	status := reply.Actual
	expiry := expiryOf(k.federation.accessToken)
	switch {
	case status == http.StatusNotFound:
		return k.errRefused(status, "check identity_provider and protocol, which are Keystone's names for them, and that auth_url is Keystone's address")
	case !isRedirect(status) && status != http.StatusBadRequest && status != http.StatusUnauthorized && status != http.StatusForbidden:
		return k.explain(err)
	case !expiry.IsZero() && time.Now().After(expiry):
		return k.errRefused(status, "the access token expired at "+expiry.UTC().Format(time.RFC3339)+", and the provider cannot renew it. "+
			"Fetch one just before each Terraform command, or use v3oidcclientcredentials for a run that outlasts Keystone's token")
	case isRedirect(status):
		// The web server in front of Keystone sends whoever it does not know to the issuer's login page.
		return k.errRefused(status, "the reply is a redirect, so either auth_url is not Keystone's own address, or this protocol is for browsers and takes no bearer token")
	case k.method == byAccessToken:
		return k.errRefused(status, "check identity_provider and protocol, and the access token's issuer, audience and expiry. The provider cannot renew it")
	}
	return k.errRefused(status, "the issuer gave a token that Keystone does not take, so check identity_provider, protocol, openid_scope and access_token_type")
}

// expiryOf is zero unless the token is a JWT with an expiry. It verifies nothing, and serves only messages.
func expiryOf(token string) time.Time {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct{ Exp float64 }
	if json.Unmarshal(payload, &claims) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
