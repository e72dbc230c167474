package acceptance

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

func discoveryEndpoint(t *testing.T) string {
	t.Helper()
	return strings.TrimSuffix(need(t, "BAY_TEST_OIDC_ISSUER"), "/") + "/.well-known/openid-configuration"
}

// issuedTokens are those of the issuer's user, by the password grant.
func issuedTokens(t *testing.T) (accessToken, idToken string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(need(t, "BAY_TEST_OIDC_CA")))(t))
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	var reply struct {
		TokenEndpoint string `json:"token_endpoint"`
		AccessToken   string `json:"access_token"`
		IDToken       string `json:"id_token"`
	}
	ask := func(request *http.Request) {
		response, err := client.Do(request)
		noError(t, err)
		defer response.Body.Close()
		equal(t, "the status of "+request.URL.Path, response.StatusCode, http.StatusOK)
		noError(t, json.NewDecoder(response.Body).Decode(&reply))
	}
	ask(must(http.NewRequestWithContext(t.Context(), http.MethodGet, discoveryEndpoint(t), nil))(t))

	form := url.Values{
		"grant_type": {"password"}, "scope": {"openid"},
		"username": {need(t, "BAY_TEST_OIDC_USER")}, "password": {need(t, "BAY_TEST_OIDC_PASSWORD")},
	}
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, reply.TokenEndpoint, strings.NewReader(form.Encode())))(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(need(t, "BAY_TEST_OIDC_CLIENT_ID"), need(t, "BAY_TEST_OIDC_CLIENT_SECRET"))
	ask(request)
	return reply.AccessToken, reply.IDToken
}

func TestAccSignInByOIDC(t *testing.T) {
	s := newScenario(t, "signin.tf")
	identityProvider := need(t, "BAY_TEST_OIDC_PROVIDER")
	token, _ := issuedTokens(t)
	session := must(signin.Open(t.Context(), signin.Options{}, os.Getenv, nil))(t)
	d := newDesk(s)
	use := func(authType string, credentials ...map[string]string) {
		// Without OS_CLOUD no clouds.yaml is read, so no password of Keystone's is left.
		d.Unset(func(name string) bool { return strings.HasPrefix(name, "OS_") })
		d.Set(map[string]string{
			"OS_AUTH_TYPE": authType, "OS_IDENTITY_PROVIDER": identityProvider, "OS_PROTOCOL": "openid", "OS_CACERT": need(t, "BAY_TEST_OIDC_CA"),
			"OS_AUTH_URL": session.PublicAuthURL(), "OS_PROJECT_ID": session.ProjectID, "OS_REGION_NAME": session.Region,
		})
		for _, variables := range credentials {
			d.Set(variables)
		}
	}

	client := map[string]string{
		"OS_DISCOVERY_ENDPOINT": discoveryEndpoint(t),
		"OS_CLIENT_ID":          need(t, "BAY_TEST_OIDC_CLIENT_ID"), "OS_CLIENT_SECRET": need(t, "BAY_TEST_OIDC_CLIENT_SECRET"),
	}
	user := map[string]string{"OS_USERNAME": need(t, "BAY_TEST_OIDC_USER"), "OS_PASSWORD": need(t, "BAY_TEST_OIDC_PASSWORD")}
	for authType, credentials := range map[string][]map[string]string{
		"v3oidcaccesstoken":       {{"OS_ACCESS_TOKEN": token}},
		"v3oidcclientcredentials": {client},
		"v3oidcpassword":          {client, user},
	} {
		t.Log("signing in with", authType)
		use(authType, credentials...)
		d.succeed("apply", "-auto-approve")
		equal(t, "the member role with "+authType, d.state()["data.bay_cloud.test"]["features.member_role.available"], "true")
		lacks(t, "the state", d.file("terraform.tfstate"), token)
	}

	damaged := token[:len(token)-8] + "AAAAAAAA"
	use("v3oidcaccesstoken", map[string]string{"OS_ACCESS_TOKEN": damaged})
	said := d.fail("plan")
	contains(t, "the plan", said, "sign-in was refused (HTTP 401)", "OS_ACCESS_TOKEN")
	lacks(t, "the plan", said, damaged)
}
