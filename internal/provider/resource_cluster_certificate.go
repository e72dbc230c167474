package provider

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	defaultCertificateLife = "8760h"
	defaultRenewalWindow   = "720h"
	defaultKeyFile         = "client.key"
	// rootGroup has every right, whatever the cluster's bindings say.
	rootGroup = "system:masters"
)

var (
	_ resource.ResourceWithConfigure      = (*certificateResource)(nil)
	_ resource.ResourceWithValidateConfig = (*certificateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*certificateResource)(nil)
)

type certificateResource struct {
	connected
	validated[certificateArguments]
}

func newCertificateResource() resource.Resource { return &certificateResource{} }

func (r *certificateResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster_certificate"
}

func (r *certificateResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: "A client certificate signed by a cluster's CA. The provider never sees its private key.",
		Attributes: lo.Assign(authorityInputs, attributes{
			"cert_request_pem": requiredString("A certificate signing request. Its common name is the user, and its organizations are the groups."),
			"lifetime":         optionalString("How long the certificate is valid. Default: `" + defaultCertificateLife + "`."),
			"renew_before":     optionalString("How long before expiry an apply renews it, though never in the first half of its lifetime. Default: `" + defaultRenewalWindow + "`."),
			"private_key_file": optionalString("Where the user keeps the private key, for `kubeconfig`. A relative path begins at the kubeconfig's folder. Default: `" + defaultKeyFile + "`."),
			"kubeconfig":       computedString("A kubeconfig with the certificate, which names the key's file. Null under Swarm."),
			"certificate":      computedString("The certificate, in PEM."),
			"expires_at":       computedString("When it expires, in RFC 3339 format."),
			"renewal_due":      schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether the last refresh found it time to renew."},
		}),
	}
}

type certificateArguments struct {
	authorityArguments
	Request     string `json:"cert_request_pem"`
	Lifetime    string `json:"lifetime"`
	RenewBefore string `json:"renew_before"`
	KeyFile     string `json:"private_key_file"`

	Kubeconfig  *string `json:"kubeconfig"`
	Certificate string  `json:"certificate"`
	Due         bool    `json:"renewal_due"`
}

func (a certificateArguments) Validate(unknown spec.Unknowns) (problems spec.Problems) {
	a.authority(unknown, &problems)
	checkDuration("lifetime", a.Lifetime, spec.ShortestCertificate, spec.LongestCertificate, &problems)
	checkDuration("renew_before", a.RenewBefore, time.Minute, spec.LongestCertificate, &problems)
	if at := (spec.Path{"cert_request_pem"}); unknown.Known(at) {
		if request, err := pki.ReadRequest(a.Request); err != nil {
			problems.Errorf(at, "Invalid value", "cert_request_pem: %s.", err)
		} else if slices.Contains(request.Subject.Organization, rootGroup) {
			problems.Warnf(at, "Rights that cannot be taken back", "Only a rotation of the CAs ends those of the group %s. Use a group that has its rights from a binding.", rootGroup)
		}
	}
	return problems
}

// outgrown reports whether the certificate in the state no longer answers the arguments.
func (a certificateArguments) outgrown(unknown spec.Unknowns, state certificateArguments) bool {
	authority, _ := a.authority(unknown, new(spec.Problems))
	return state.Due || !unknown.Known(spec.Path{"lifetime"}) || a.Request != state.Request ||
		durationOr(a.Lifetime, defaultCertificateLife) != durationOr(state.Lifetime, defaultCertificateLife) || !authority.Keys.CA.Signed(state.Certificate)
}

func (r *certificateResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || req.State.Raw.IsNull() {
		return
	}
	args, unknown := decode[certificateArguments](req.Config.Raw, &resp.Diagnostics)
	state, _ := decode[certificateArguments](req.State.Raw, &resp.Diagnostics)
	anew := args.outgrown(unknown, state)
	for _, name := range []string{"certificate", "expires_at"} {
		planOutput(ctx, req.State, &resp.Plan, name, func(attr.Value) bool { return anew }, &resp.Diagnostics)
	}
	// One from before there was this attribute has it from its next update on.
	planOutput(ctx, req.State, &resp.Plan, "kubeconfig", func(was attr.Value) bool {
		return anew || !unknown.Known(spec.Path{"private_key_file"}) || args.KeyFile != state.KeyFile ||
			(!was.IsNull() && lo.FromPtr(args.kubeconfig(state.Certificate, &resp.Diagnostics)) != lo.FromPtr(state.Kubeconfig))
	}, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("renewal_due"), false)...)
}

func (a certificateArguments) kubeconfig(certificate string, diags *diag.Diagnostics) *string {
	authority, _ := a.authority(nil, new(spec.Problems))
	signed, err := pki.Parse(certificate)
	if err != nil || cmp.Or(authority.Engine, spec.Kubernetes) != spec.Kubernetes {
		return nil
	}
	text, err := kubernetes.KeylessKubeconfig(authority.Keys, authority.Owner.Name, authority.APIURL, signed.Subject.CommonName, certificate, cmp.Or(a.KeyFile, defaultKeyFile))
	failed(diags, "Cannot write the kubeconfig", err)
	return &text
}

func (r *certificateResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.sign(ctx, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
}

// Read is where the clock is asked, so that a plan and its apply cannot disagree.
func (r *certificateResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	state, _ := decode[certificateArguments](req.State.Raw, &resp.Diagnostics)
	due := pki.TermOf(state.Certificate).Due(durationOr(state.RenewBefore, defaultRenewalWindow), time.Now())
	setAll(ctx, &resp.State, map[string]any{"renewal_due": due}, &resp.Diagnostics)
}

func (r *certificateResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if plannedUnknown(ctx, req.Plan, "certificate", &resp.Diagnostics) {
		r.sign(ctx, req.Config, req.Plan, &resp.State, &resp.Diagnostics)
	} else {
		args, _ := decode[certificateArguments](req.Config.Raw, &resp.Diagnostics)
		state, _ := decode[certificateArguments](req.State.Raw, &resp.Diagnostics)
		stateFromPlan(ctx, req.Plan, &resp.State, map[string]any{"kubeconfig": args.kubeconfig(state.Certificate, &resp.Diagnostics)}, &resp.Diagnostics)
	}
}

// Delete only forgets: Kubernetes cannot revoke a certificate.
func (r *certificateResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {
}

func (r *certificateResource) sign(ctx context.Context, config tfsdk.Config, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics) {
	args, _ := decode[certificateArguments](config.Raw, diags)
	_, keys := args.unlock(ctx, r.connection, diags)
	request, err := pki.ReadRequest(args.Request)
	if failed(diags, "Cannot sign the request", err) {
		return
	}
	certificate, err := keys.CA.Sign(request, durationOr(args.Lifetime, defaultCertificateLife), time.Now())
	if !failed(diags, "Cannot sign the request", err) {
		stateFromPlan(ctx, plan, state, map[string]any{
			"certificate": certificate, "kubeconfig": args.kubeconfig(certificate, diags), "expires_at": pki.TermOf(certificate).End.Format(time.RFC3339), "renewal_due": false,
		}, diags)
	}
}
