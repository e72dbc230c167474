package signin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// longestReply is far beyond any discovery document or token.
const longestReply = 1 << 20

// issuer is the OpenID provider that access tokens are fetched from.
// x/oauth2 would not do: it escapes the client's secret, which keystoneauth sends as it is.
type issuer struct {
	// endpoint is the token endpoint or, with discover, the document that names it.
	endpoint               endpoint
	discover               bool
	clientID, clientSecret string
	form                   url.Values
	tokenType, who         string
}

// endpoint is kept as written: issuers tell /token from /token/, and some need a query.
type endpoint struct {
	url    *url.URL
	origin string
}

func newEndpoint(s setting) (endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(s.value))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil {
		return endpoint{}, fmt.Errorf("the address in %s is not usable: write it as https://host:port/path, without a user", s.origin)
	}
	return endpoint{u, s.origin}, nil
}

func (e endpoint) String() string {
	return setting{value: withoutQuery(e.url), origin: e.origin}.String()
}

func withoutQuery(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func newIssuer(cfg settings, m method) (*issuer, error) {
	required := [][2]string{{"client_id", "client_id"}, {"client_secret", "client_secret"}}
	if m == byOIDCPassword {
		required = [][2]string{{"client_id", "client_id"}, {"username", "user_name"}, {"password", "password"}}
	}
	for _, names := range required {
		if !cfg[names[0]].isSet() {
			return nil, errMissing(names[0], names[1])
		}
	}
	address := cmp.Or(cfg["access_token_endpoint"], cfg["discovery_endpoint"])
	if !address.isSet() {
		return nil, fmt.Errorf("%w. For an issuer without discovery, give access_token_endpoint", errMissing("discovery_endpoint", "discovery_endpoint"))
	}
	e, err := newEndpoint(address)
	if err != nil {
		return nil, err
	}
	i := &issuer{
		endpoint: e, discover: !cfg["access_token_endpoint"].isSet(),
		clientID: cfg["client_id"].value, clientSecret: cfg["client_secret"].value,
		form:      url.Values{"grant_type": {"client_credentials"}, "scope": {cmp.Or(cfg["openid_scope"].value, "openid profile")}},
		tokenType: cmp.Or(keyword(cfg["access_token_type"].value), "access_token"),
		who:       "client " + cfg["client_id"].String(),
	}
	if i.tokenType != "access_token" && i.tokenType != "id_token" {
		// The value is not shown: the name invites the token itself.
		return nil, fmt.Errorf("the value of %s must be access_token or id_token", cfg["access_token_type"].origin)
	}
	if i.clientSecret != "" {
		i.who = "the secret (" + cfg["client_secret"].origin + ") of " + i.who
	}
	if m == byOIDCPassword {
		i.form.Set("grant_type", "password")
		i.form.Set("client_id", i.clientID)
		i.form.Set("username", cfg["username"].value)
		i.form.Set("password", cfg["password"].value)
		i.who = fmt.Sprintf("the password (%s) of user %s, with %s", cfg["password"].origin, cfg["username"], i.who)
	}
	return i, nil
}

// token fetches a new token each time: at a renewal the last one has long expired.
func (i *issuer) token(ctx context.Context, client *http.Client) (string, error) {
	at, err := i.tokenEndpoint(ctx, client)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, at.url.String(), strings.NewReader(i.form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if i.clientSecret != "" {
		request.SetBasicAuth(i.clientID, i.clientSecret)
	}
	status, reply, err := at.ask(client, request)
	switch token := reply[i.tokenType]; {
	case err != nil:
		return "", err
	case status == http.StatusOK && token != "":
		return token, nil
	case status == http.StatusOK && reply["access_token"] != "":
		return "", fmt.Errorf("the issuer at %s gave no id_token: put openid in openid_scope, or unset access_token_type", at)
	case status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden:
		remedy := cmp.Or(issuerRemedies[reply["error"]], "check the credentials, and that the client may use this grant and scope")
		return "", permanentError{fmt.Errorf("the issuer refused the sign-in (HTTP %d): %s. Tried %s, at %s", status, remedy, i.who, at)}
	}
	return "", fmt.Errorf("the reply from %s (HTTP %d) holds no token: it must be the issuer's token endpoint", at, status)
}

// issuerRemedies go by the error codes of RFC 6749. The issuer's own words are never shown, as they may echo the request.
var issuerRemedies = map[string]string{
	"invalid_client":         "check client_id and client_secret",
	"invalid_grant":          "check the user's name and password, and that the account needs no second factor",
	"invalid_scope":          "set openid_scope to scopes that the client may ask for",
	"unauthorized_client":    "check client_secret, and have the client allowed to use this grant",
	"unsupported_grant_type": "it does not offer this grant, so choose another auth_type",
}

func (i *issuer) tokenEndpoint(ctx context.Context, client *http.Client) (endpoint, error) {
	if !i.discover {
		return i.endpoint, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, i.endpoint.url.String(), nil)
	if err != nil {
		return endpoint{}, err
	}
	status, document, err := i.endpoint.ask(client, request)
	if err != nil {
		return endpoint{}, err
	}
	if status != http.StatusOK || document["token_endpoint"] == "" {
		return endpoint{}, fmt.Errorf("the reply from %s (HTTP %d) names no token endpoint: the address usually ends in /.well-known/openid-configuration", i.endpoint, status)
	}
	found, err := newEndpoint(setting{value: document["token_endpoint"], origin: "the document named by " + i.endpoint.origin})
	if err == nil && i.endpoint.url.Scheme == "https" && found.url.Scheme != "https" {
		return endpoint{}, fmt.Errorf("the token endpoint %s would get the secret unencrypted: set access_token_endpoint to its https address", found)
	}
	return found, err
}

// ask returns the status and the strings of a JSON reply. It fails if the issuer has given no verdict.
func (e endpoint) ask(client *http.Client, request *http.Request) (int, map[string]string, error) {
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", userAgent)
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, e.explain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestReply))
	if err != nil {
		return 0, nil, e.explain(err)
	}
	status := response.StatusCode
	if unavailable(status) {
		return 0, nil, UnavailableError{fmt.Errorf("the issuer at %s failed with HTTP %d: try again later, or ask its operator", e, status)}
	}
	if target, err := response.Location(); err == nil && isRedirect(status) {
		return 0, nil, fmt.Errorf("the address %s redirects to %s: if that is the issuer, use it instead", e, withoutQuery(target))
	}
	var reply map[string]string
	_ = json.Unmarshal(body, &reply) // passes over other types; callers miss what they need
	return status, reply, nil
}

func (e endpoint) explain(err error) error {
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of the issuer at %s is not trusted: %w. "+
			"The CAs in cacert, OS_CACERT or the provider's cacert_file argument replace the system's, so give the issuer's there beside the cloud's", e, certificate.Err)
	}
	if unreachable, ok := errors.AsType[*url.Error](err); ok {
		err = unreachable.Err
	}
	return UnavailableError{fmt.Errorf("no answer from the issuer at %s: %w. Check the address, HTTPS_PROXY and NO_PROXY", e, err)}
}
