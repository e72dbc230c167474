package cluster

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func minimal(t *testing.T) *fixture {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.config.Labels[spec.Profile] = "minimal"
	f.apply()
	return f
}

func TestTakingOnTheProfileIsARollingUpdateThatThePlanNames(t *testing.T) {
	f := minimal(t)
	f.config.Labels[spec.Profile] = "production"
	plan := f.plan()
	simtest.WantError(t, errors.New(strings.Join(append(plan.Changes().Lines(), plan.Warnings...), "\n")),
		"replace master prod-master-0", "replace worker prod-worker-0", "cluster_profile unset to production",
		"Pod Security Standard baseline", "switch on metrics-server", "switch on the network policy controller", "kubectl logs")
	f.apply()
	f.equal("add-ons", slices.Sorted(maps.Keys(f.record.State.Installed.Addons)), []string{"administrators", "metrics-server", "network-policy"})
}

func TestNoNodeGoesWhileAPodWouldNotComeBack(t *testing.T) {
	f := minimal(t)
	before := f.serverIDs()
	f.AddPod("prod-worker-0", "privileged-agent")
	f.config.Labels[spec.Profile] = "production"
	for range 2 {
		simtest.WantError(t, f.tryApply(), "no node is replaced", "default/privileged-agent", "enforce=privileged")
		f.equal("servers", f.serverIDs(), before)
	}
	f.config.Labels[spec.Profile] = "minimal"
	f.apply()
	f.equal("servers once the edit is undone", f.serverIDs(), before)
}

func TestAClusterOutOfReachHasTheProfilesAddons(t *testing.T) {
	f := newFixture(t, simcloud.Config{PageSize: 100})
	f.SetReachable(false)
	f.apply()
	f.equal("warnings about add-ons", slices.Contains(f.warnings, "The add-ons are not installed"), false)
	f.SetReachable(true)
	f.equal("what is left to do", f.plan().Changes().Lines(), nil)
	f.apply()
	f.equal("whether any apply labels a node with its host", f.Node("prod-worker-0").Labels[hostLabel] != "", true)
}

const hostLabel = "topology.scs.community/host-id"

func TestANodesHostLabelFollowsItsServer(t *testing.T) {
	f := running(t, 1, 1)
	host := f.Node("prod-worker-0").Labels[hostLabel]
	f.equal("the length of Nova's hash", len(host), 56)
	f.EditNode("prod-worker-0", func(n *corev1.Node) { n.Labels[hostLabel] = "the-one-before" })
	f.applies("update node prod-worker-0: label " + hostLabel + "=" + host)
	f.equal("the label", f.Node("prod-worker-0").Labels[hostLabel], host)
}

func TestMetricsServerWithoutTheProfileIsNotIgnoredInSilence(t *testing.T) {
	f := minimal(t)
	f.config.Labels["metrics_server_enabled"] = "true"
	f.equal("findings", f.findings(), []string{"warning: Label metrics_server_enabled has no effect"})
}

func TestARestoreTakesOnPodSecurityOnlyIfAsked(t *testing.T) {
	f := minimal(t)
	f.deleteServer("prod-master-0")
	f.config.Restore = spec.Restore{URL: "https://objects.example/etcd.db", SHA256: strings.Repeat("ab", 32)}
	f.config.Labels[spec.Profile] = "production"
	f.refused("Pod Security", spec.PodSecurity)
	f.config.Labels[spec.PodSecurity] = "baseline"
	f.apply()
}

func TestKubeletsThatTheAPIServerWouldNotTrustAreRefused(t *testing.T) {
	f := newFixture(t, simcloud.Config{})
	for name, c := range map[string][3]string{
		"flag":       {spec.KubeletOptions, "--rotate-server-certificates=false", "Untrusted kubelets"},
		"field":      {spec.KubeletConfig, "serverTLSBootstrap: false", "Untrusted kubelets"},
		"own file":   {spec.KubeletConfig, "tlsCertFile: /a", "Untrusted kubelets"},
		"controller": {spec.KubeletOptions, "--cloud-provider=external", "warning: Kubelets' certificates may not be renewed"},
	} {
		f.config.NodeGroups = map[string]spec.NodeGroup{"big": {Labels: map[string]string{c[0]: c[1]}}}
		f.config.Labels[spec.Profile] = "production"
		f.equal("findings for the "+name, f.findings(), []string{c[2]})
		f.config.Labels[spec.Profile] = "minimal"
		f.equal("findings for it without the profile", f.findings(), nil)
	}
}

func TestAPlanNamesANodeWhereNothingEnforcesPolicies(t *testing.T) {
	f := running(t, 1, 1)
	f.AddPod("prod-worker-0", "bay-kube-router")
	setReady := func(status corev1.ConditionStatus) {
		f.EditPods("prod-worker-0", func(pods []corev1.Pod) {
			pods[0].Namespace, pods[0].OwnerReferences[0].Kind, pods[0].Labels[engine.Prefix+"addon"] = "kube-system", "DaemonSet", addon.NetworkPolicyName
			pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
		})
	}
	setReady(corev1.ConditionFalse)
	f.warned("NetworkPolicies do not hold for new pods on prod-worker-0")
	setReady(corev1.ConditionTrue)
	f.equal("warnings", f.plan().Warnings, nil)
}

func TestANodeWaitsForThePolicyControllerThatItsClusterRuns(t *testing.T) {
	for _, c := range [][2]string{{addon.KubeRouter, ""}, {"kube-network-policies", ""}, {addon.KubeRouter, "mirror.example/all/"}} {
		t.Run(c[0]+c[1], func(t *testing.T) {
			f := newFixture(t, simcloud.Config{PageSize: 100})
			f.config.Labels[addon.NetworkPolicyLabel], f.config.Labels[spec.ImagePrefix] = c[0], c[1]
			f.apply()
			simtest.WantError(t, errors.New(f.applied()), `"image":"`+f.Payload(f.server("prod-worker-0").ID).Variable("POLICY_IMAGE")+`"`)
		})
	}
}

// beforeProfiles is a cluster of the release that had none.
func beforeProfiles(t *testing.T) *fixture {
	f := minimal(t)
	delete(f.config.Labels, spec.Profile)
	delete(f.record.State.LabelDefaults, spec.Profile)
	return f
}

func TestAClusterThatHasTakenOnTheProfileKeepsItWithoutTheLabel(t *testing.T) {
	f := beforeProfiles(t)
	f.config.Labels[spec.Profile] = "production"
	f.apply()
	delete(f.config.Labels, spec.Profile)
	f.applies()
}

func TestOIDCLabelsThatWereIgnoredStayIdleUntilAProfileIsNamed(t *testing.T) {
	f := beforeProfiles(t)
	f.config.Labels["oidc_issuer_url"], f.config.Labels["oidc_client_id"] = "https://login.example", "kubernetes"
	f.equal("findings", f.findings(), []string{"warning: The oidc_* labels have no effect"})
	f.applies()
	f.config.Labels[spec.Profile] = "minimal"
	simtest.WantError(t, errors.New(strings.Join(f.plan().Changes().Lines(), "\n")), "replace master prod-master-0", "oidc_issuer_url")
}

func TestAPlanNamesANodeThatARestoreHasTakenBack(t *testing.T) {
	f := minimal(t)
	f.EditNode("prod-worker-0", func(n *corev1.Node) { n.Annotations[engine.Prefix+"booted-server"] = "the-one-before" })
	f.warned("Node prod-worker-0 is that of an earlier server")
}
