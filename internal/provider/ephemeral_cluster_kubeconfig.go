package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	defaultKubeconfigLife = "4h"
	longestKubeconfigLife = 168 * time.Hour
)

var (
	_ ephemeral.EphemeralResourceWithConfigure      = (*kubeconfigResource)(nil)
	_ ephemeral.EphemeralResourceWithValidateConfig = (*kubeconfigResource)(nil)
)

type kubeconfigResource struct {
	connection *connection
}

func newKubeconfigResource() ephemeral.EphemeralResource { return &kubeconfigResource{} }

func (r *kubeconfigResource) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster_kubeconfig"
}

func (r *kubeconfigResource) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	r.connection, _ = req.ProviderData.(*connection) // nil during validation
}

func (r *kubeconfigResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	keys := map[string]schema.Attribute{}
	for name, help := range keyFields {
		keys[name] = schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: help}
	}
	output := func(sensitive bool, description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, Sensitive: sensitive, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Short-lived credentials for a cluster's API, made anew in each plan and apply and never stored.",
		Attributes: map[string]schema.Attribute{
			"authority": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: authorityHelp},
			"keys_wo":   schema.SingleNestedAttribute{Optional: true, Sensitive: true, Attributes: keys, MarkdownDescription: ownKeysHelp},
			"user":      schema.StringAttribute{Required: true, MarkdownDescription: "The name under which Kubernetes knows and audits the client."},
			"groups": schema.SetAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: "The client's groups. `kubeadm:cluster-admins` may do anything by a binding, and `system:masters`, for emergencies, without one. Default: none.",
			},
			"lifetime": schema.StringAttribute{Optional: true, MarkdownDescription: "Must outlast the apply. Default: `" + defaultKubeconfigLife + "`."},

			"raw_config":             output(true, "A whole kubeconfig."),
			"host":                   output(false, "URL of the API."),
			"cluster_ca_certificate": output(false, "What the client must trust."),
			"client_certificate":     output(false, "The client's certificate."),
			"client_key":             output(true, "Its key."),
		},
	}
}

type kubeconfigArguments struct {
	authorityArguments
	User     string   `json:"user"`
	Groups   []string `json:"groups"`
	Lifetime string   `json:"lifetime"`
}

func (a kubeconfigArguments) Validate(unknown spec.Unknowns) (problems spec.Problems) {
	a.needKubernetes(unknown, &problems, "Use its docker_client, or a bay_cluster_certificate.")
	checkDuration("lifetime", a.Lifetime, time.Minute, longestKubeconfigLife, &problems)
	problems.Require(spec.Path{"user"}, a.User, unknown)
	return problems
}

func (r *kubeconfigResource) ValidateConfig(_ context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	validate[kubeconfigArguments](req.Config.Raw, &resp.Diagnostics)
}

func (r *kubeconfigResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	diags := &resp.Diagnostics
	args, _ := decode[kubeconfigArguments](req.Config.Raw, diags)
	authority, keys := args.unlock(ctx, r.connection, diags)
	if diags.HasError() {
		return
	}
	client, err := keys.CA.Issue(pki.Request{Name: args.User, Groups: args.Groups, Lifetime: durationOr(args.Lifetime, defaultKubeconfigLife)}, time.Now())
	if failed(diags, "Cannot issue a certificate", err) {
		return
	}
	raw, err := kubernetes.Kubeconfig(keys, authority.Owner.Name, authority.APIURL, args.User, client)
	failed(diags, "Cannot write the kubeconfig", err)
	for name, value := range map[string]string{
		"raw_config": raw, "host": authority.APIURL, "cluster_ca_certificate": keys.Bundle(), "client_certificate": client.Public, "client_key": client.Private,
	} {
		diags.Append(resp.Result.SetAttribute(ctx, path.Root(name), value)...)
	}
}
