package acceptance

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TestAccProduction has a cluster with no settings.
func TestAccProduction(t *testing.T) {
	s := newScenario(t, "cluster.tf")
	s.run(s.create(func(c *cluster) {
		t.Run("CIS", c.checkCIS)
		t.Run("placement", c.checkPlacement)
		t.Run("Pod Security", c.checkPodSecurity)
		t.Run("audit log", c.checkAuditLog)
		t.Run("network policy", c.checkPolicy)
		t.Run("kubectl top", c.checkTop)
		t.Run("autoscaler", c.checkAutoscaler)
		t.Run("approvals", c.checkApprovals)
		t.Run("renewal", c.checkRenewal)
		t.Run("defragmentation", c.checkDefragmentation)
		t.Run("graceful shutdown", func(t *testing.T) {
			// From within, as a container has no power button for logind to see.
			c.checkGracefulShutdown(t, c.workers[0], func() {
				c.onNode(t, c.workers[0], "systemd-run --on-active=10 --timer-property AccuracySec=1 systemctl reboot")
			})
		})
	}))
}

// TestAccTakingOnProduction has a minimal cluster take on the profile, and its owner's own settings with it.
func TestAccTakingOnProduction(t *testing.T) {
	d := newDesk(newScenario(t, "cluster.tf"))
	d.label(map[string]string{"cluster_profile": "minimal"})
	d.live(func() {
		c := d.cluster()
		equal(t, "the checks that a minimal master fails", strings.Join(c.cisFailures(t, c.masters[0]), " "),
			"1.1.12 1.2.5 1.2.15 1.2.16 1.2.17 1.2.18 1.2.19 1.2.30 1.3.2 1.4.1 4.1.1 4.1.9")
		privileged := c.pod(c.workers[0], "sleep", "100000")
		privileged.Spec.HostPID, privileged.Spec.TerminationGracePeriodSeconds = true, new(int64(0))
		c.start(t, privileged, corev1.PodRunning)

		d.label(map[string]string{
			"cluster_profile":       "production",
			"audit_policy":          "rules:\r\n- {level: Metadata, resources: [{resources: [configmaps]}]} # nothing else\r\n",
			"kubelet_config":        "  podPidsLimit: 4321\n  systemReserved: {memory: 300Mi}",
			"kubeadm_patches":       `[{target: kube-scheduler, patch: {metadata: {labels: {patched: "yes"}}}}, {target: corednsdeployment, type: json, patch: [{op: replace, path: /spec/replicas, value: 3}]}]`,
			"control_plane_volumes": "scheduler: [{name: mine, hostPath: /srv/mine, mountPath: /mine, pathType: DirectoryOrCreate}]",
		})
		contains(t, "the refusal", d.fail("apply", "-auto-approve"), "cluster_profile unset to production", "No node is replaced", "default/"+privileged.Name+": host namespaces")
		equal(t, "the nodes after it", fmt.Sprint(d.cluster().nodes()), fmt.Sprint(c.nodes()))
		noError(t, c.api.Pods(namespace).Delete(t.Context(), privileged.Name, metav1.DeleteOptions{}))
		d.succeed("apply", "-auto-approve")
		d.succeed("plan", "-detailed-exitcode")

		c = d.cluster()
		c.checkReady(t, 1, 1)
		t.Run("CIS", c.checkCIS)
		t.Run("placement", c.checkPlacement)
		t.Run("kubectl top", c.checkTop)
		t.Run("own settings", c.checkOwnSettings)
	})
}

func (c *cluster) checkOwnSettings(t *testing.T) {
	contains(t, "the kubelet's configuration", c.configz(t, c.workers[0]), `"podPidsLimit":4321`, `"systemReserved":{"memory":"300Mi"}`, `"serverTLSBootstrap":true`)
	pod := must(c.api.Pods(metav1.NamespaceSystem).Get(t.Context(), "kube-scheduler-"+c.masters[0].name, metav1.GetOptions{}))(t)
	contains(t, "the scheduler's pod", pod.String(), "patched:yes", "Path:/srv/mine", "MountPath:/mine")
	equal(t, "CoreDNS's replicas", *must(c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(t.Context(), "coredns", metav1.GetOptions{}))(t).Spec.Replicas, 3)
	equal(t, "what the audit log is about", c.onNode(t, c.masters[0], `grep -o '"objectRef":{"resource":"[a-z]*' `+auditLog+` | cut -d '"' -f 6 | sort -u`), "configmaps\n")
}

func (c *cluster) checkPodSecurity(t *testing.T) {
	pod := c.hostPod(c.workers[0], "true")
	pod.Namespace = namespace
	create := func() string {
		_, err := c.api.Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return fmt.Sprint(err)
	}
	contains(t, "the answer to a pod with the host's files", create(), `violates PodSecurity "baseline`)
	pod.Namespace = must(c.api.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "trusted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
	}}, metav1.CreateOptions{}))(t).Name
	eventually(t, "it to be admitted where a label allows it", func() error {
		if answer := create(); answer != "<nil>" {
			return errors.New(answer)
		}
		return nil
	})
}

const auditLog = "/var/log/kubernetes/audit/audit.log"

func (c *cluster) checkAuditLog(t *testing.T) {
	name := uniqueName()
	must(c.api.Secrets(namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"password": "x"}}, metav1.CreateOptions{}))(t)
	entries := c.onNode(t, c.masters[0], `stat -c 'mode %a' `+auditLog+`; grep -F "\"name\":\"$1\"" `+auditLog, name)
	contains(t, "the log", entries, "mode 600", `"verb":"create"`, `"username":"`+c.whoAmI(t)+`"`)
	lacks(t, "the log", entries, "password")
}

func (c *cluster) checkTop(t *testing.T) {
	eventually(t, "each node's use", func() error {
		table := c.onNode(t, c.masters[0], kubectl+"kubectl top nodes || true")
		for _, n := range c.nodes() {
			if !strings.Contains(table, n.name) || strings.Contains(table, "unknown") {
				return errors.New(table)
			}
		}
		return nil
	})
}

// checkAutoscaler has the two replicas use more than they have asked for.
func (c *cluster) checkAutoscaler(t *testing.T) {
	c.deployWeb(t)
	deployments, meta := c.client.AppsV1().Deployments(namespace), metav1.ObjectMeta{Name: "web"}
	must(c.client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(t.Context(), &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: meta.Name}, MaxReplicas: 3,
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceMemory, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("1Ki"))},
		}}},
	}}, metav1.CreateOptions{}))(t)
	eventually(t, "a third replica", func() error {
		if n := must(deployments.Get(t.Context(), meta.Name, metav1.GetOptions{}))(t).Status.ReadyReplicas; n != 3 {
			return fmt.Errorf("%d are ready", n)
		}
		return nil
	})
}

// checkDefragmentation fills etcd with old versions of one object, compacts them as the API server soon would, and runs the timer's service.
func (c *cluster) checkDefragmentation(t *testing.T) {
	const script = `cd /etc/kubernetes/pki/etcd
ask() { curl --silent --show-error --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key --data "$2" "https://127.0.0.1:2379/v3/$1"; }
size() { if (($(stat -c %s /var/lib/etcd/member/snap/db) > 32 << 20)); then echo large; else echo small; fi; }
ask kv/compaction "{$(ask maintenance/status {} | grep -o '"revision":"[0-9]*"'), \"physical\": true}" >/dev/null
sleep 3; systemctl is-active bay-defragment-etcd.timer; tr '\0' '\n' </proc/$(pidof etcd)/cmdline | grep auto-compaction
[[ $1 == no ]] || ask maintenance/alarm "{\"action\": \"ACTIVATE\", \"alarm\": \"NOSPACE\", \"memberID\": $(ask maintenance/status {} | grep -oP '"member_id":\K"[0-9]*"')}" >/dev/null
state() { size; ask maintenance/alarm {} | grep -o NOSPACE || echo no alarm; }
state; systemctl start bay-defragment-etcd; state`
	configMaps := c.api.ConfigMaps(namespace)
	name := must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: uniqueName()}, Data: map[string]string{"filler": strings.Repeat("x", 1e6)}}, metav1.CreateOptions{}))(t).Name
	for full, alarm := range map[string]string{"no": "no alarm", "yes": "NOSPACE"} {
		for i := range 45 {
			must(configMaps.Patch(t.Context(), name, types.MergePatchType, fmt.Appendf(nil, `{"data": {"i": "%d"}}`, i), metav1.PatchOptions{}))(t)
		}
		equal(t, "the timer, the flags, and the file and its alarm before and after", c.onNode(t, c.masters[0], script, full),
			"active\n--auto-compaction-mode=periodic\n--auto-compaction-retention=8h\nlarge\n"+alarm+"\nsmall\nno alarm\n")
	}
}
