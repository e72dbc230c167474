package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
)

// The label that chooses a set of defaults, and those that change its parts.
const (
	Profile     = "cluster_profile"
	AuditPolicy = "audit_policy"
	PodSecurity = "pod_security_standard"
)

const (
	production = "production"
	// minimal is never stored: a cluster from before there were profiles has no label, and is the same.
	minimal = "minimal"
)

// Flags of the API server with which a user brings files of their own.
const (
	AuditPolicyFlag = "audit-policy-file"
	AdmissionFlag   = "admission-control-config-file"
)

// podSecurityStandards begins with the laxest.
var podSecurityStandards = []string{"privileged", "baseline", "restricted"}

var profileLabels = label.Table{
	{
		Name: Profile, Type: label.String, Default: production, Check: label.OneOf(production, minimal), Effect: label.NewNodes, Guards: true,
		Help: "`production` is [hardened, and has metrics and network policies](profile.md). `minimal` is kubeadm's defaults, and what a cluster has that was created without a profile.",
	},
	{
		Name: AuditPolicy, Type: label.YAML, Check: checkAuditPolicy, Effect: label.NewMasters, Guards: true,
		Help: "The `Policy` of the API server's [audit log](profile.md#audit-log), in place of the profile's.",
	},
	{
		Name: PodSecurity, Type: label.String, Check: label.OneOf(podSecurityStandards...), Effect: label.NewMasters, Guards: true,
		Help: "What Pod Security enforces in a namespace without a label of its own, other than `kube-system`: `privileged`, `baseline` or `restricted`. The `production` profile has `baseline`.",
	},
}

// Production reports whether the cluster has that profile.
func (s Settings) Production() bool { return s.Labels[Profile] == production }

// HasAPIServerFlag reports whether the user sets it.
func (s Settings) HasAPIServerFlag(name string) bool {
	return slices.ContainsFunc(s.Labels.Flags(APIServerOptions), func(f label.Flag) bool { return f.Name == name })
}

// PodSecurityStandard returns the one that the provider has the API server enforce, if any.
func (s Settings) PodSecurityStandard() string {
	if s.Production() && !s.HasAPIServerFlag(AdmissionFlag) {
		return cmp.Or(s.Labels[PodSecurity], "baseline")
	}
	return s.Labels[PodSecurity]
}

// TightensPodSecurity reports whether a pod that the earlier settings admitted may be refused now.
func (s Settings) TightensPodSecurity(was Settings) bool {
	rank := func(s Settings) int { return max(0, slices.Index(podSecurityStandards, s.PodSecurityStandard())) }
	return rank(s) > rank(was)
}

// settleProfile switches on the profile's add-ons, unless the user has chosen.
func (s *Settings) settleProfile() {
	// When a cluster without the label was made, these were ignored, and a release alone is to open no way in.
	if s.Labels[Profile] == "" {
		maps.DeleteFunc(s.Labels, func(name, _ string) bool { return strings.HasPrefix(name, "oidc_") })
	}
	if s.Labels[Profile] == minimal || s.Engine != Kubernetes {
		delete(s.Labels, Profile)
	}
	// Nothing says whether a custom driver enforces policies, and two that do get in each other's way.
	if s.Production() && s.Custom == nil && !s.DriverNeeds().EnforcesPolicies {
		s.Labels[addon.NetworkPolicyLabel] = cmp.Or(s.Labels[addon.NetworkPolicyLabel], addon.KubeRouter)
	}
	if s.Labels[addon.NetworkPolicyLabel] == label.None {
		delete(s.Labels, addon.NetworkPolicyLabel)
	}
}

func (v *validator) profile(c Cluster, s Settings) {
	for _, pair := range [][2]string{{AuditPolicy, AuditPolicyFlag}, {PodSecurity, AdmissionFlag}} {
		if name, flag := pair[0], pair[1]; s.Labels[name] != "" && s.HasAPIServerFlag(flag) {
			v.Errorf(c.LabelPath(name), "Set twice", "%s has --%s, whose file takes the place of the label %s. Remove one of the two.", APIServerOptions, flag, name)
		}
	}
}

// CheckProfile needs the cluster's own settings, as its profile depends on when it was created.
func (c Cluster) CheckProfile(s Settings) (problems Problems) {
	l, _ := Labels.Find(addon.MetricsServerLabel)
	given, at := c.lookUp(l.Name)
	if value, _ := l.Parse(given); value == "true" && s.Engine == Kubernetes && !s.Production() {
		problems.Warnf(at, "Label "+l.Name+" has no effect", "metrics-server verifies kubelets, which takes %s = %q. Set that, or remove the label.", Profile, production)
	}
	if given, at := c.lookUp(oidcIssuer); given != "" && s.Engine == Kubernetes && s.Labels[oidcIssuer] == "" {
		problems.Warnf(at, "The oidc_* labels have no effect", "The cluster was created when they were ignored. To switch them on, set %s to %q, which it has now, or to %q.", Profile, minimal, production)
	}
	if !s.Production() {
		return problems
	}
	if given, _ := c.lookUp(addon.NetworkPolicyLabel); s.Custom != nil && given == "" {
		problems.Warnf(c.LabelPath(addon.NetworkPolicyLabel), "NetworkPolicies may not be enforced", "Nothing says whether the custom network driver enforces them. "+
			"If it does, set the label %s = %q, and otherwise %q.", addon.NetworkPolicyLabel, label.None, addon.KubeRouter)
	}
	at = c.LabelPath(KubeletOptions, KubeletConfig)
	if slices.ContainsFunc(s.Groups, s.servesOwnCertificate) && !s.HasAPIServerFlag("kubelet-certificate-authority") {
		problems.Errorf(at, "Untrusted kubelets", "%s or %s gives kubelets a certificate that is not from the cluster's CA, and the API server would refuse it. "+
			"Remove that setting, or set %s = %q.", KubeletOptions, KubeletConfig, Profile, minimal)
	}
	if slices.ContainsFunc(s.Groups, func(g Group) bool { return s.kubeletFlag(g, "cloud-provider") == "external" }) {
		problems.Warnf(at, "Kubelets' certificates may not be renewed", "A cloud controller adds floating IPs to a Node, and the masters approve only its private address. "+
			"If nodes have any, run an approver of your own within their first year, or set %s = %q.", Profile, minimal)
	}
	return problems
}

func (s Settings) kubeletFlag(g Group, name string) string {
	flag, _, _ := lo.FindLastIndexOf(s.LabelsOf(g.Name).Flags(KubeletOptions), func(f label.Flag) bool { return f.Name == name })
	return flag.Value
}

func (s Settings) servesOwnCertificate(g Group) bool {
	config := kubeletv1beta1.KubeletConfiguration{ServerTLSBootstrap: true}
	_ = json.Unmarshal([]byte(s.LabelsOf(g.Name)[KubeletConfig]), &config) // validation has refused a bad one
	rotates, err := strconv.ParseBool(s.kubeletFlag(g, "rotate-server-certificates"))
	return !lo.Ternary(err == nil, rotates, config.ServerTLSBootstrap) || config.TLSCertFile+s.kubeletFlag(g, "tls-cert-file") != ""
}
