package netdriver

import (
	"encoding/json"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

type installedCilium struct {
	Install
	objects  []runtime.Object
	config   map[string]string
	agent    *appsv1.DaemonSet
	operator *appsv1.Deployment
}

// installCilium decodes the manifest strictly, as a master would apply it on a network with an MTU of 1442.
func installCilium(t *testing.T, labels label.Values, prefix string) (c installedCilium) {
	t.Helper()
	var err error
	c.Install, err = cilium.Install(lo.Assign(cilium.Labels.Defaults(), labels), Site{API: netip.MustParseAddrPort("10.0.0.5:8443"), ImagePrefix: prefix})
	if err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(strings.ReplaceAll(string(c.Manifest), MTUPlaceholder, "1442"), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		c.objects = append(c.objects, object)
		switch object := object.(type) {
		case *corev1.ConfigMap:
			c.config = object.Data
		case *appsv1.DaemonSet:
			c.agent = object
		case *appsv1.Deployment:
			c.operator = object
		}
	}
	return c
}

func (c installedCilium) pods() []corev1.PodSpec {
	return []corev1.PodSpec{c.agent.Spec.Template.Spec, c.operator.Spec.Template.Spec}
}

func (c installedCilium) wantConfig(t *testing.T, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, lo.PickByKeys(c.config, slices.Collect(maps.Keys(want)))); diff != "" {
		t.Errorf("the configuration (-want +got):\n%s", diff)
	}
}

func TestCiliumRunsOnlyTheImagesThatNodesPull(t *testing.T) {
	for prefix, want := range map[string][]string{
		"":                    {"quay.io/cilium/cilium:v1.20.1", "quay.io/cilium/operator-generic:v1.20.1"},
		"mirror.example:5/a/": {"mirror.example:5/a/cilium:v1.20.1", "mirror.example:5/a/operator-generic:v1.20.1"},
	} {
		c := installCilium(t, label.Values{ciliumTag: "v1.20.1"}, prefix)
		var run []string
		for _, pod := range c.pods() {
			for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
				run = append(run, container.Image)
			}
		}
		if !slices.Equal(lo.Uniq(run), want) || !slices.Equal(c.Images, want) {
			t.Errorf("prefix %q runs %v and pulls %v", prefix, run, c.Images)
		}
	}
}

func TestCiliumIsSetUpForWhatItAsksOfTheCloud(t *testing.T) {
	labels := label.Values{ciliumPool: "10.7.0.0/16", ciliumSubnetLen: "25"}
	want := Needs{
		Pods:             PodRange{CIDR: netip.MustParsePrefix("10.7.0.0/16"), CIDRLabel: ciliumPool, NodeBits: 25, NodeBitsLabel: ciliumSubnetLen},
		Tunnel:           []Port{{"udp", 8472}, {"tcp", 4240}},
		EnforcesPolicies: true,
	}
	if diff := cmp.Diff(want, cilium.Needs(labels), cmp.Comparer(func(a, b netip.Prefix) bool { return a == b })); diff != "" {
		t.Errorf("the needs (-want +got):\n%s", diff)
	}
	installCilium(t, labels, "").wantConfig(t, map[string]string{
		"ipam": "kubernetes", "routing-mode": "tunnel", "tunnel-protocol": "vxlan", "tunnel-port": "8472", "mtu": "1442",
		"enable-policy": "default", "enable-k8s-networkpolicy": "true", "kube-proxy-replacement": "false",
	})
}

func TestCiliumLeavesNoWayAroundTheMetadataRuleUnlessAsked(t *testing.T) {
	for labelled, proxy := range map[string]string{"": "false", "true": "true"} {
		installCilium(t, lo.OmitByValues(label.Values{ciliumL7Proxy: labelled}, []string{""}), "").wantConfig(t, map[string]string{
			"enable-host-legacy-routing": "true", "enable-bpf-masquerade": "false", "enable-l7-proxy": proxy,
		})
	}
}

func TestCiliumStartsBeforeAnyNetworkWorks(t *testing.T) {
	c := installCilium(t, nil, "")
	for _, pod := range c.pods() {
		env := lo.SliceToMap(pod.Containers[0].Env, func(e corev1.EnvVar) (string, string) { return e.Name, e.Value })
		if api := env["KUBERNETES_SERVICE_HOST"] + ":" + env["KUBERNETES_SERVICE_PORT"]; api != "10.0.0.5:8443" || !pod.HostNetwork {
			t.Errorf("%s calls %s, and hostNetwork is %t", pod.ServiceAccountName, api, pod.HostNetwork)
		}
	}
	for taint, want := range map[corev1.Taint]bool{
		{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}: true,
		{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}:                true,
		{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}:           false,
		{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}:              false,
	} {
		if got := slices.ContainsFunc(c.operator.Spec.Template.Spec.Tolerations, func(o corev1.Toleration) bool {
			return (o.Key == "" || o.Key == taint.Key) && (o.Effect == "" || o.Effect == taint.Effect)
		}); got != want {
			t.Errorf("the operator tolerates %s: %t, want %t", taint.ToString(), got, want)
		}
	}
}

func TestCiliumsPodsAreAdmittedAndKeptUntilTheirNodesGo(t *testing.T) {
	c := installCilium(t, nil, "")
	// Pod Security exempts that namespace, and a failed boot shows the logs of pods named after the driver.
	if c.agent.Namespace != "kube-system" || c.operator.Namespace != "kube-system" || c.agent.Name != cilium.Name {
		t.Errorf("the agent is %s/%s, and the operator is in %s", c.agent.Namespace, c.agent.Name, c.operator.Namespace)
	}
	if got := c.agent.Spec.UpdateStrategy.Type; got != appsv1.OnDeleteDaemonSetStrategyType {
		t.Errorf("the agent's update strategy is %s", got)
	}
	for _, pod := range c.pods() {
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			for _, mount := range container.VolumeMounts {
				if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
					t.Errorf("%s mounts %s, which is no volume", container.Name, mount.Name)
				}
			}
		}
	}
}

func TestANodeWaitsForCiliumsAgentAndThenWritesTheOnlyCNIConfig(t *testing.T) {
	c := installCilium(t, nil, "")
	if !slices.ContainsFunc(c.agent.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && v.HostPath.Path == path.Dir(c.ReadyFile) }) {
		t.Errorf("the agent cannot write %s", c.ReadyFile)
	}
	if file := c.config["write-cni-conf-when-ready"]; file != "" {
		t.Errorf("the agent writes %s too", file)
	}
	var list struct{ Plugins []struct{ Type string } }
	if err := json.Unmarshal(c.CNIConfig, &list); err != nil || len(list.Plugins) != 2 || list.Plugins[0].Type != "cilium-cni" || list.Plugins[1].Type != "portmap" {
		t.Errorf("the plugins are %v, %v", list.Plugins, err)
	}
}

func TestCiliumGivesAwayNoSecretsOrFlows(t *testing.T) {
	c := installCilium(t, nil, "")
	for _, object := range c.objects {
		var rules []rbacv1.PolicyRule
		switch role := object.(type) {
		case *rbacv1.ClusterRole:
			rules = role.Rules
		case *rbacv1.Role:
			rules = role.Rules
		}
		for _, rule := range rules {
			if !slices.Equal(rule.APIGroups, []string{"cilium.io"}) && lo.Some(rule.Resources, []string{"secrets", "*"}) {
				t.Errorf("a role has %v", rule)
			}
		}
	}
	if address := c.config["hubble-listen-address"]; address != "" {
		t.Errorf("Hubble listens on %s", address)
	}
	if _, found := c.operator.Spec.Template.Spec.NodeSelector["node-role.kubernetes.io/control-plane"]; !found {
		t.Error("a worker can get the operator's token")
	}
}

func TestCiliumRefusesWhatItCannotHonour(t *testing.T) {
	for _, c := range []struct{ name, value, refusal string }{
		{ciliumTag, "v1.20.0", ""},
		{ciliumTag, "v1.20.6-mine", ""},
		{ciliumTag, "v1.15.3", "give a v1.20 release"},
		{ciliumTag, "v1.21.0", "give a v1.20 release"},
		{ciliumTag, "v1.200.0", "give a v1.20 release"},
		{ciliumTag, `v1.20."`, "an image tag"},
		{"cilium_hubble_ui_enabled", "False", ""},
		{"cilium_hubble_ui_enabled", "true", "hubble observe"},
	} {
		l, _ := cilium.Labels.Find(c.name)
		if _, err := l.Parse(c.value); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s = %s gives %v, want %q", c.name, c.value, err, c.refusal)
		}
	}
}
