package signin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/samber/lo"
)

type method int

const (
	byPassword method = iota
	byApplicationCredential
	byToken
	byAccessToken
	byClientCredentials
	byOIDCPassword
)

func (m method) isOIDC() bool { return m >= byAccessToken }

var authTypes = map[string]method{
	"password": byPassword, "v3password": byPassword,
	"v3applicationcredential": byApplicationCredential,
	"token":                   byToken, "v3token": byToken,
	"v3oidcaccesstoken":       byAccessToken,
	"v3oidcclientcredentials": byClientCredentials,
	"v3oidcpassword":          byOIDCPassword,
}

// methodKeys are the settings that imply each method, in the order that methods are tried.
var methodKeys = [...][]string{
	byPassword:              {"password"},
	byApplicationCredential: {"application_credential_secret", "application_credential_id", "application_credential_name"},
	byToken:                 {"token"},
	byAccessToken:           {"access_token"},
	byClientCredentials:     {"client_secret"},
}

// chooseMethod goes by the arguments, then by auth_type, then by the credentials at hand.
func chooseMethod(cfg settings) (method, error) {
	var present, argued []method
	for m, keys := range methodKeys {
		var highest rank
		for _, key := range keys {
			highest = max(highest, cfg[key].rank)
		}
		if highest >= fromFile {
			present = append(present, method(m))
		}
		if highest == fromArgument {
			argued = append(argued, method(m))
		}
	}
	authType := cfg["auth_type"]
	typed, known := authTypes[keyword(authType.value)]
	// That password is the issuer's, and must not go to Keystone.
	forIssuer := typed == byOIDCPassword && lo.Every([]method{byPassword, byClientCredentials}, argued)
	switch {
	case authType.rank == fromArgument || forIssuer:
	case len(argued) > 1:
		return 0, errors.New("the provider block has more than one of a password, an application credential, a token, an access token and a client secret: keep one, or set auth_type")
	case len(argued) == 1:
		return argued[0], nil
	case keyword(authType.value) == "":
		return append(present, byPassword)[0], nil
	}
	if !known {
		return 0, errAuthType(authType)
	}
	return typed, nil
}

func errAuthType(authType setting) error {
	const remedy = "Sign in with an application credential (openstack application credential create) or a token (openstack token issue)"
	if name := keyword(authType.value); name == "v3oidcauthcode" || name == "v3oidcdeviceauthz" {
		return fmt.Errorf("auth type %s needs a browser, and Terraform gives a provider no way to prompt. %s, or give the issuer's token to v3oidcaccesstoken", authType, remedy)
	}
	return fmt.Errorf("auth type %s is not supported; %s are. %s", authType, quoted(lo.Keys(authTypes)), remedy)
}

// reference names a user, project, domain or application credential.
type reference struct {
	setting
	isID bool
}

// reference prefers the ID, as keystoneauth does.
func (cfg settings) reference(idKey, nameKey string) reference {
	return reference{cmp.Or(cfg[idKey], cfg[nameKey]), cfg[idKey].isSet()}
}

func (r reference) split() (id, name string) {
	if r.isID {
		return r.value, ""
	}
	return "", r.value
}

func (r reference) String() string {
	if r.isID {
		return "with ID " + r.setting.String()
	}
	return r.setting.String()
}

// domain is the domain of the user or of the project.
func (cfg settings) domain(of string) reference {
	return cmp.Or(
		cfg.reference(of+"_domain_id", of+"_domain_name"),
		cfg.reference("domain_id", "domain_name"),
		cfg.reference("default_domain_id", "default_domain_name"),
		reference{cmp.Or(cfg["default_domain"], setting{value: "default", origin: "as " + of + "_domain_name is not set"}), true},
	)
}

// credentials are a request for a token.
type credentials struct {
	method  method
	request gophercloud.AuthOptions
	// federation, if set, supplies the token that the request exchanges.
	federation *federation
	// project is the one that the token must be for, if the request cannot say so.
	project reference
	// who says what was tried and where each part came from, since Keystone never says which was wrong.
	who string
}

func newCredentials(cfg settings) (*credentials, error) {
	m, err := chooseMethod(cfg)
	if err != nil {
		return nil, err
	}
	if provider := cfg["identity_provider"]; provider.rank == fromArgument && !m.isOIDC() {
		return nil, fmt.Errorf("identity provider %s would not be used: set auth_type to v3oidcaccesstoken, v3oidcclientcredentials or v3oidcpassword", provider)
	}
	c := &credentials{method: m, request: gophercloud.AuthOptions{Scope: &gophercloud.AuthScope{}}}
	switch m {
	case byApplicationCredential:
		return c, c.useApplicationCredential(cfg)
	case byAccessToken, byClientCredentials, byOIDCPassword:
		if err := c.useFederation(cfg); err != nil {
			return nil, err
		}
	case byToken:
		c.request.TokenID = strings.TrimSpace(cfg["token"].value)
		if c.request.TokenID == "" {
			return nil, errMissing("token", "token")
		}
		c.who = "the token (" + cfg["token"].origin + ")"
	case byPassword:
		if !cfg["password"].isSet() {
			return nil, fmt.Errorf("%w. To use an application credential or a token instead, give that and leave auth_type unset", errMissing("password", "password"))
		}
		c.request.Password = cfg["password"].value
		c.who = "the password (" + cfg["password"].origin + ")"
		if err := c.useUser(cfg); err != nil {
			return nil, err
		}
	}
	return c, c.useScope(cfg)
}

func (c *credentials) useUser(cfg settings) error {
	user := cfg.reference("user_id", "username")
	if !user.isSet() {
		return errMissing("username", "user_name")
	}
	c.request.UserID, c.request.Username = user.split()
	c.who += " of user " + user.String()
	if !user.isID {
		domain := cfg.domain("user")
		c.request.DomainID, c.request.DomainName = domain.split()
		c.who += " in domain " + domain.String()
	}
	return nil
}

func (c *credentials) useApplicationCredential(cfg settings) error {
	credential := cfg.reference("application_credential_id", "application_credential_name")
	secret := cfg["application_credential_secret"]
	if !credential.isSet() {
		return errMissing("application_credential_id", "application_credential_id")
	}
	if !secret.isSet() {
		return errMissing("application_credential_secret", "application_credential_secret")
	}
	c.request.ApplicationCredentialID, c.request.ApplicationCredentialName = credential.split()
	c.request.ApplicationCredentialSecret = secret.value
	c.who = fmt.Sprintf("the secret (%s) of application credential %s", secret.origin, credential)

	// The credential has its own project. One from a weaker source belongs to the sign-in that it replaced.
	if project := cfg.reference("project_id", "project_name"); project.rank >= credential.rank {
		c.project = project
	}
	if credential.isID {
		return nil
	}
	return c.useUser(cfg)
}

func (c *credentials) useScope(cfg settings) error {
	scope, project := c.request.Scope, cfg.reference("project_id", "project_name")
	switch wider := cmp.Or(cfg["system_scope"], cfg["domain_id"], cfg["domain_name"]); {
	case cfg["trust_id"].isSet():
		scope.TrustID = cfg["trust_id"].value
		c.who += ", for trust " + cfg["trust_id"].String()
	case project.isSet():
		scope.ProjectID, scope.ProjectName = project.split()
		c.who += ", for project " + project.String()
		if !project.isID {
			domain := cfg.domain("project")
			scope.DomainID, scope.DomainName = domain.split()
			c.who += " in domain " + domain.String()
		}
	case wider.isSet():
		// Going on would land in the user's default project, which nobody asked for.
		return fmt.Errorf("the scope %s is not a project: %s", wider, nameAProject)
	}
	return nil
}

const nameAProject = "clusters live in a project, so set project_name in clouds.yaml, OS_PROJECT_NAME or the provider's tenant_name argument"

// checkProject rejects a token that would put clusters in the wrong place, or nowhere.
func (c *credentials) checkProject(got *tokens.Project) error {
	if got == nil || got.ID == "" {
		return fmt.Errorf("signing in with %s gave access to no project: %s", c.who, nameAProject)
	}
	id, name := c.project.split()
	if c.project.isSet() && id != got.ID && !strings.EqualFold(name, got.Name) {
		return fmt.Errorf("the application credential belongs to project %q (%s), not to project %s: unset that, or use a credential made in it",
			got.Name, got.ID, c.project)
	}
	return nil
}

func errMissing(key, argument string) error {
	return fmt.Errorf("no %s is set: give it under auth in clouds.yaml or secure.yaml, as OS_%s, or as the provider's %s argument",
		key, strings.ToUpper(key), argument)
}
