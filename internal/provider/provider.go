// Package provider is the only package that knows Terraform: it has the schemas,
// the plan logic and the diagnostics, and leaves the work to the others.
package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/hashicorp/terraform-plugin-framework/action"

	"terraform.local/local/terraform-provider-bay/internal/cloud"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

// Address is the provider's source address.
const Address = "terraform.local/local/bay"

var (
	_ provider.ProviderWithEphemeralResources = (*bayProvider)(nil)
	_ provider.ProviderWithActions            = (*bayProvider)(nil)
	_ provider.ProviderWithListResources      = (*bayProvider)(nil)
)

type bayProvider struct {
	version string
	second  time.Duration
}

// New returns the provider's constructor. second is how long a second of its waits lasts.
func New(version string, second time.Duration) func() provider.Provider {
	return func() provider.Provider { return &bayProvider{version: version, second: second} }
}

func (p *bayProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "bay", p.version
}

func (p *bayProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{newNetworkDriverResource, newClusterTemplateResource, newClusterResource, newCertificateResource, newSnapshotResource, newServiceResource}
}

func (p *bayProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{newKubeconfigResource}
}

func (p *bayProvider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{newRepairAction, newRestartAction, newSnapshotAction}
}

func (p *bayProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{newCloudDataSource, newClusterDataSource, newClustersDataSource, newEnginesDataSource}
}

func (p *bayProvider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{
		func() list.ListResource { return &clusterResource{} },
		func() list.ListResource { return &serviceResource{} },
	}
}

func (p *bayProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	secret := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Kubernetes clusters and Services on an ordinary OpenStack project. Each argument wins over `clouds.yaml` and over its `OS_*` variable, and so does the entry that `cloud` names.",
		Attributes: map[string]schema.Attribute{
			"cloud":                         text("Entry of `clouds.yaml` (`OS_CLOUD`)."),
			"region":                        text("Region (`OS_REGION_NAME`)."),
			"endpoint_type":                 text("`public`, `internal` or `admin` (`OS_INTERFACE`)."),
			"auth_url":                      text("Address of Keystone (`OS_AUTH_URL`)."),
			"user_name":                     text("Name of the user (`OS_USERNAME`)."),
			"user_id":                       text("ID of the user (`OS_USER_ID`)."),
			"user_domain_name":              text("Name of the user's domain (`OS_USER_DOMAIN_NAME`)."),
			"user_domain_id":                text("ID of the user's domain (`OS_USER_DOMAIN_ID`)."),
			"password":                      secret("Password of the user (`OS_PASSWORD`)."),
			"tenant_name":                   text("Name of the project (`OS_PROJECT_NAME`)."),
			"tenant_id":                     text("ID of the project (`OS_PROJECT_ID`)."),
			"project_domain_name":           text("Name of the project's domain (`OS_PROJECT_DOMAIN_NAME`)."),
			"project_domain_id":             text("ID of the project's domain (`OS_PROJECT_DOMAIN_ID`)."),
			"domain_name":                   text("Name of the domain of both user and project (`OS_DOMAIN_NAME`)."),
			"domain_id":                     text("ID of the domain of both user and project (`OS_DOMAIN_ID`)."),
			"default_domain":                text("ID of their domain if nothing else names it (`OS_DEFAULT_DOMAIN`)."),
			"application_credential_id":     text("ID of an application credential (`OS_APPLICATION_CREDENTIAL_ID`)."),
			"application_credential_name":   text("Name of an application credential (`OS_APPLICATION_CREDENTIAL_NAME`)."),
			"application_credential_secret": secret("Secret of the application credential (`OS_APPLICATION_CREDENTIAL_SECRET`)."),
			"token":                         secret("A Keystone token (`OS_TOKEN`)."),
			"auth_type":                     text("How to authenticate, such as `v3oidcpassword` (`OS_AUTH_TYPE`). See [Authentication settings](guides/authentication-settings.md#openid-connect)."),
			"identity_provider":             text("Keystone's name for the OIDC issuer (`OS_IDENTITY_PROVIDER`)."),
			"protocol":                      text("Keystone's name for the federation protocol, often `openid` (`OS_PROTOCOL`)."),
			"access_token":                  secret("A token from the OIDC issuer (`OS_ACCESS_TOKEN`)."),
			"client_id":                     text("ID of the OIDC client (`OS_CLIENT_ID`)."),
			"client_secret":                 secret("Secret of the OIDC client (`OS_CLIENT_SECRET`)."),
			"discovery_endpoint":            text("Address of the issuer's discovery document (`OS_DISCOVERY_ENDPOINT`)."),
			"access_token_endpoint":         text("Address of the issuer's token endpoint, in place of discovery (`OS_ACCESS_TOKEN_ENDPOINT`)."),
			"access_token_type":             text("Which of the issuer's tokens Keystone gets: `access_token`, the default, or `id_token` (`OS_ACCESS_TOKEN_TYPE`)."),
			"openid_scope":                  text("Scopes to ask the issuer for, by default `openid profile` (`OS_OPENID_SCOPE`)."),
			"cacert_file":                   text("CA certificates of the cloud, as a path or as PEM (`OS_CACERT`)."),
			"cert":                          text("Client certificate, as a path or as PEM (`OS_CERT`)."),
			"key":                           secret("Key of the client certificate, as a path or as PEM (`OS_KEY`)."),
			"audit_log":                     text("File to which each create, update and delete of a cluster or a service is appended as a CADF event. See [Security](guides/security.md#audit-log)."),
			"insecure":                      schema.BoolAttribute{Optional: true, MarkdownDescription: "Do not verify the cloud's certificates (`OS_INSECURE`)."},
		},
	}
}

type providerArguments struct {
	signin.Options
	AuditLog string `json:"audit_log"`
}

func (p *bayProvider) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	args, unknown := decode[providerArguments](req.Config.Raw, &resp.Diagnostics)
	resp.ResourceData = &connection{
		options:   args.Options,
		auditFile: args.AuditLog,
		version:   p.version,
		known:     len(unknown) == 0,
		second:    p.second,
		throttle:  cloud.NewThrottle(p.second/2, tflog.Debug),
		clients:   map[string]*cloud.Client{},
	}
	resp.EphemeralResourceData, resp.DataSourceData, resp.ListResourceData = resp.ResourceData, resp.ResourceData, resp.ResourceData
	resp.ActionData = resp.ResourceData
}
