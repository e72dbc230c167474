package spec

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The labels with which people sign in. Those of one issuer are named as in Magnum's drivers for Cluster API.
const (
	AuthenticationConfig = "authentication_config"
	OIDCScopes           = "oidc_extra_scopes"

	oidcIssuer         = "oidc_issuer_url"
	oidcClient         = "oidc_client_id"
	oidcUsernameClaim  = "oidc_username_claim"
	oidcUsernamePrefix = "oidc_username_prefix"
	oidcGroupsClaim    = "oidc_groups_claim"
	oidcGroupsPrefix   = "oidc_groups_prefix"

	// AuthenticationFlag is the API server's.
	AuthenticationFlag = "authentication-config"
	defaultOIDCPrefix  = "oidc:"
)

var oidcLabels = label.Table{
	{
		Name: oidcIssuer, Type: label.String, Check: checkIssuer, Effect: label.NewMasters,
		Help: "Let the API accept [ID tokens of this issuer](cluster-access.md#sign-in-with-oidc). Their users have no rights until a role is bound to them or their groups.",
	},
	{Name: oidcClient, Type: label.String, Effect: label.NewMasters, Help: "The client that the tokens must be for."},
	{Name: oidcUsernameClaim, Type: label.String, Effect: label.NewMasters, Help: "The claim with the user's name; by default `sub`."},
	{Name: oidcUsernamePrefix, Type: label.String, Effect: label.NewMasters, Help: "Put before that name, or `-` for nothing; by default `" + defaultOIDCPrefix + "`."},
	{Name: oidcGroupsClaim, Type: label.String, Effect: label.NewMasters, Help: "The claim with the user's groups; by default `groups`."},
	{Name: oidcGroupsPrefix, Type: label.String, Effect: label.NewMasters, Help: "Put before each group, or `-` for nothing; by default `" + defaultOIDCPrefix + "`."},
	{Name: OIDCScopes, Type: label.List, Effect: label.InPlace, Help: "What `oidc_kubeconfig` asks the issuer for beside `openid`, such as `email,groups`."},
	{
		Name: AuthenticationConfig, Type: label.YAML, Check: checkAuthentication, Effect: label.NewMasters, Guards: true,
		Help: "A whole `AuthenticationConfiguration`, for several issuers or rules of your own. The issuer of the `oidc_*` labels is added to it.",
	},
}

// Authentication returns the API server's configuration, or nil if it needs none.
func (s Settings) Authentication() *apiserver.AuthenticationConfiguration {
	if s.Labels[oidcIssuer]+s.Labels[AuthenticationConfig] == "" {
		return nil
	}
	config := &apiserver.AuthenticationConfiguration{}
	_ = json.Unmarshal([]byte(s.Labels[AuthenticationConfig]), config) // validation has refused a bad one
	// Every supported version of Kubernetes reads this one, which has the fields of v1.
	config.APIVersion, config.Kind = apiserver.ConfigSchemeGroupVersion.String(), "AuthenticationConfiguration"
	if s.Labels[oidcIssuer] != "" {
		config.JWT = slices.Insert(config.JWT, 0, s.labelledIssuer())
	}
	return config
}

func (s Settings) labelledIssuer() apiserver.JWTAuthenticator {
	claim := func(name, fallback, prefix string) apiserver.PrefixedClaimOrExpression {
		return apiserver.PrefixedClaimOrExpression{
			Claim: cmp.Or(s.Labels[name], fallback), Prefix: new(lo.Ternary(s.Labels[prefix] == "-", "", cmp.Or(s.Labels[prefix], defaultOIDCPrefix))),
		}
	}
	return apiserver.JWTAuthenticator{
		Issuer:        apiserver.Issuer{URL: s.Labels[oidcIssuer], Audiences: []string{s.Labels[oidcClient]}},
		ClaimMappings: apiserver.ClaimMappings{Username: claim(oidcUsernameClaim, "sub", oidcUsernamePrefix), Groups: claim(oidcGroupsClaim, "groups", oidcGroupsPrefix)},
		// Without a prefix, whoever can name a group at the issuer could be anyone.
		UserValidationRules: []apiserver.UserValidationRule{{
			Expression: `!user.username.matches('^((system|kubeadm|bay):|kube-apiserver)') && !user.groups.exists(g, g.matches('^(system|kubeadm|bay):'))`,
			Message:    "names that begin with system:, kubeadm:, bay: or kube-apiserver are the cluster's own",
		}},
	}
}

func checkIssuer(text string) error {
	if u, err := url.Parse(text); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?# ") || strings.Contains(u.Path, "/.well-known/") {
		return errors.New("this is not an issuer's URL; write the HTTPS address that its tokens have in iss, such as https://login.example.com/realms/staff")
	}
	return nil
}

func checkAuthentication(text string) error {
	var config apiserver.AuthenticationConfiguration
	if err := label.DecodeStrictly(text, &config); err != nil {
		return err
	}
	config.APIVersion = strings.TrimSuffix(config.APIVersion, "beta1")
	if err := checkKind(config.TypeMeta, "apiserver.config.k8s.io/v1", "AuthenticationConfiguration"); err != nil {
		return err
	}
	if a := config.Anonymous; a != nil {
		open := lo.Map(a.Conditions, func(c apiserver.AnonymousAuthCondition, _ int) string { return c.Path })
		if !a.Enabled || (len(open) > 0 && !lo.Every(open, []string{"/livez", "/readyz"})) {
			return errors.New("the kubelet and the load balancer probe /livez and /readyz anonymously; enable anonymous for those paths")
		}
	}
	for i, jwt := range config.JWT {
		if err := checkAuthenticator(jwt); err != nil {
			return fmt.Errorf("jwt[%d]: %w", i, err)
		}
	}
	return nil
}

// checkAuthenticator finds the common slips. Only the API server can judge an expression.
func checkAuthenticator(jwt apiserver.JWTAuthenticator) error {
	issuer, user, groups := jwt.Issuer, jwt.ClaimMappings.Username, jwt.ClaimMappings.Groups
	switch {
	case len(issuer.Audiences) == 0:
		return errors.New("it has no issuer.audiences; name the client there")
	case len(issuer.Audiences) > 1 && issuer.AudienceMatchPolicy == "":
		return errors.New("it has several audiences; add audienceMatchPolicy: MatchAny")
	case issuer.CertificateAuthority != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(issuer.CertificateAuthority)):
		return errors.New("certificateAuthority holds no PEM certificate; give the file's content")
	case (user.Claim == "") == (user.Expression == ""):
		return errors.New("claimMappings.username needs either a claim or an expression; give one")
	case (user.Claim != "" && user.Prefix == nil) || (groups.Claim != "" && groups.Prefix == nil):
		return errors.New(`a claim in claimMappings needs a prefix; write one, or "" for none`)
	}
	return checkIssuer(issuer.URL)
}

func (v *validator) authentication(c Cluster, s Settings) {
	at := c.LabelPath(oidcIssuer, AuthenticationConfig)
	if s.Labels[oidcIssuer] != "" && s.Labels[oidcClient] == "" {
		v.Errorf(at, "Missing label", "An issuer's tokens for any client would be accepted. Set the label %s.", oidcClient)
	}
	config := s.Authentication()
	if config == nil {
		return
	}
	if twice := lo.FindDuplicatesBy(config.JWT, func(jwt apiserver.JWTAuthenticator) string { return jwt.Issuer.URL }); len(twice) > 0 {
		v.Errorf(at, "Set twice", "The issuer %s is given twice. Keep one, with several audiences if need be.", twice[0].Issuer.URL)
	}
	for _, flag := range s.Labels.Flags(APIServerOptions) {
		if flag.Name == AuthenticationFlag || strings.HasPrefix(flag.Name, "oidc-") {
			v.Errorf(at, "Set twice", "%s has --%s, and the API server takes either that or these labels. Remove the flag.", APIServerOptions, flag.Name)
		}
	}
}

func (s Settings) idleOIDCLabels(idle map[string]string) {
	if s.Labels[oidcIssuer] == "" {
		for _, name := range []string{oidcClient, oidcUsernameClaim, oidcUsernamePrefix, oidcGroupsClaim, oidcGroupsPrefix} {
			idle[name] = "the label " + oidcIssuer + " is not set"
		}
	}
	if s.Authentication() == nil {
		idle[OIDCScopes] = "the cluster has no OIDC issuer"
	}
}
