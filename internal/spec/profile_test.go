package spec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func labelled(driver string, labels map[string]string) spec.Cluster {
	return spec.Cluster{Name: "prod", Labels: labels, Template: spec.Template{COE: spec.Kubernetes, Image: "node", NetworkDriver: driver}}
}

func TestWhatAProfileSwitchesOn(t *testing.T) {
	before := spec.Labels.Defaults()
	delete(before, spec.Profile)
	for name, c := range map[string]struct {
		driver   string
		labels   map[string]string
		defaults label.Values
		want     string
	}{
		"a new cluster":         {want: "administrators network-policy metrics-server baseline"},
		"a driver that has own": {driver: "calico", want: "administrators metrics-server baseline"},
		"switched off":          {labels: map[string]string{"network_policy_controller": "none", "metrics_server_enabled": "False", spec.PodSecurity: "privileged"}, want: "administrators privileged"},
		"own admission file":    {labels: map[string]string{spec.APIServerOptions: "--admission-control-config-file=/a"}, want: "administrators network-policy metrics-server "},
		"minimal":               {labels: map[string]string{spec.Profile: "minimal"}},
		"one from before":       {defaults: before, labels: map[string]string{"metrics_server_enabled": "true"}},
		"one that takes it on":  {defaults: before, labels: map[string]string{spec.Profile: "production"}, want: "administrators network-policy metrics-server baseline"},
	} {
		s := labelled(c.driver, c.labels).Settle(c.defaults)
		names := lo.Map(s.Addons(), func(a addon.Addon, _ int) string { return a.Name })
		if got := strings.Join(append(names, s.PodSecurityStandard()), " "); got != c.want {
			t.Errorf("%s has %q, want %q", name, got, c.want)
		}
	}
	if diff := cmp.Diff(labelled("", nil).Settle(before).Labels, labelled("", map[string]string{spec.Profile: "minimal"}).Settle(before).Labels); diff != "" {
		t.Errorf("naming the profile that a cluster has is a change:\n%s", diff)
	}
}

func TestADocumentIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		`{"podPidsLimit": 9, "maxPods": 5}`, "\ufeffmaxPods: 5\r\npodPidsLimit: 9\r\n", "    maxPods: 5\n    podPidsLimit: 9", "# ours\n---\nmaxPods: 5 # few\npodPidsLimit: 9\n---\n",
	} {
		if got := labelled("", map[string]string{spec.KubeletConfig: text}).Settle(nil).Labels[spec.KubeletConfig]; got != `{"maxPods":5,"podPidsLimit":9}` {
			t.Errorf("%q reads as %q", text, got)
		}
	}
}

func TestABadDocumentIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{spec.KubeletConfig, "maxpods: 5", `unknown field "maxpods"`},
		{spec.KubeletConfig, "maxPods: many", "maxPods"},
		{spec.KubeletConfig, "maxPods: 5\nmaxPods: 6", "already set"},
		{spec.KubeletConfig, "maxPods: 5\n---\nmaxPods: 6", "several YAML documents"},
		{spec.KubeletConfig, "# maxPods: 5", "only comments"},
		{spec.KubeletConfig, "cgroupDriver: cgroupfs", "use the label cgroup_driver"},
		{spec.KubeletConfig, "kind: KubeProxyConfiguration", "not a KubeletConfiguration"},
		{spec.AuditPolicy, "/etc/audit.yaml", "file("},
		{spec.AuditPolicy, "kind: Policy", "no rules"},
		{spec.AuditPolicy, "rules: [{level: metadata}]", "rules[0].level"},
		{spec.AuditPolicy, "rules: [{level: None, user: [a]}]", `"rules[0].user"`},
		{spec.AuditPolicy, "{omitStages: [Received], rules: [{level: None}]}", "omitStages"},
		{spec.KubeadmPatches, "[{target: apiserver, patch: {}}]", "kube-apiserver"},
		{spec.KubeadmPatches, "[{target: etcd}]", "no key patch"},
		{spec.KubeadmPatches, "[{target: etcd, patch: {spec: {container: []}}}]", `"spec.container"`},
		{spec.KubeadmPatches, "[{target: kubeletconfiguration, patch: {}}]", spec.KubeletConfig},
		{spec.ControlPlaneVolumes, "apiserver: []", `"apiserver"`},
		{spec.ControlPlaneVolumes, "apiServer: [{name: a, hostPath: a, mountPath: /a}]", "absolute"},
	} {
		problems := labelled("", map[string]string{c[0]: c[1]}).Validate(nil)
		if !slices.ContainsFunc(problems, func(p spec.Problem) bool { return !p.Warning && strings.Contains(p.Detail, c[2]) }) {
			t.Errorf("%s = %q gives %v, want %q", c[0], c[1], problems, c[2])
		}
	}
	good := map[string]string{spec.KubeadmPatches: `[{target: etcd, patch: {spec: {containers: [{name: etcd, $patch: replace}]}}}]`}
	if problems := labelled("", good).Validate(nil); len(problems) > 0 {
		t.Error(problems)
	}
	twice := map[string]string{spec.PodSecurity: "restricted", spec.APIServerOptions: "--admission-control-config-file=/a"}
	if problems := labelled("", twice).Validate(nil); !problems.HasError() {
		t.Error("a standard that the user's own file would override is accepted")
	}
}
