package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const certificateAddress = "bay_cluster_certificate.test"

type vars = map[string]any

// life is one cluster that serves requests through every change.
type life struct {
	*scenario
	last *cluster
	// certificate is the one that the cluster has signed for key.
	certificate, key string
	web              asker
	retried          atomic.Int32
	// since tells the workload from one that was made again.
	since string
}

func newLife(t *testing.T) *life {
	l := &life{scenario: newScenario(t, "day_two.tf")}
	useProviderMirror(t)
	l.variables["request"], l.key = newRequest(t, "alice", "readers")
	return l
}

func (l *life) run(steps ...resource.TestStep) {
	l.test(resource.TestCase{ExternalProviders: map[string]resource.ExternalProvider{"kubernetes": {Source: "hashicorp/kubernetes"}}, Steps: steps})
}

func TestAccDayTwo(t *testing.T) {
	l := newLife(t)
	image, version := l.variables["image"], l.labels["kube_tag"]
	l.set(vars{"image": need(t, "BAY_TEST_OLD_IMAGE")})
	l.label(map[string]string{"kube_tag": need(t, "BAY_TEST_OLD_VERSION"), "auto_healing_enabled": "true", "auto_healing_delay": "10s"})

	steps := slices.Concat([]resource.TestStep{l.begin()}, l.scaling(), l.repairs())
	l.label(map[string]string{"kube_tag": version})
	steps = append(steps, l.change("upgrade", vars{"image": image}, 3, 2, nothing, func(c *cluster) { c.checkVersion(t, version) }))
	l.run(append(steps, l.rotation()...)...)
}

func useProviderMirror(t *testing.T) {
	if mirror := os.Getenv("BAY_TEST_PROVIDER_MIRROR"); mirror != "" {
		config := filepath.Join(t.TempDir(), "terraformrc")
		noError(t, os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\nfilesystem_mirror { path = %q }\n}\n", mirror), 0o600))
		t.Setenv("TF_CLI_CONFIG_FILE", config)
	}
}

func (l *life) begin() resource.TestStep {
	return l.applyServices("create", nothing, func(get func(string) balanced) {
		l.last, l.certificate = newCluster(l.scenario, get(clusterAddress)), get(certificateAddress)["certificate"]
		l.last.deployWeb(l.t)
		l.last.keepSecret(l.t)
		l.since = l.last.workloadID(l.t)
		l.web = get(serviceAddress).http(80, "/name")
		eventually(l.t, "the service", func() error { _, err := tally(l.t, l.web); return err })
		equal(l.t, "the signed request's user", l.last.as(l.certificate, l.key).whoAmI(l.t), "alice")
	})
}

// change is an apply during which, and during whose cause, no request may fail twice.
func (l *life) change(what string, variables vars, masters, workers int, cause func(), checks ...func(*cluster)) resource.TestStep {
	l.set(variables)
	var stop func()
	step := l.applyServices(what, func() { stop = keepAsking(l.t, retryOnce(l.web, &l.retried)); cause() }, func(get func(string) balanced) {
		c := newCluster(l.scenario, get(clusterAddress))
		l.certificate = get(certificateAddress)["certificate"]
		c.checkReady(l.t, masters, workers)
		equal(l.t, "the workload in etcd", c.workloadID(l.t), l.since)
		c.checkMembers(l.t)
		c.checkSecretKept(l.t)
		for _, check := range checks {
			check(c)
		}
		stop()
		l.t.Logf("requests that took a second try: %d", l.retried.Swap(0))
		l.last = c
	})
	step.ConfigPlanChecks.PreApply = []plancheck.PlanCheck{plancheck.ExpectResourceAction(clusterAddress, plancheck.ResourceActionUpdate)}
	if l.variables["ca_rotation"] == nil {
		for _, field := range []string{"host", "cluster_ca_certificate", "client_certificate", "client_key"} {
			known := plancheck.ExpectKnownValue(clusterAddress, tfjsonpath.New("kubeconfig").AtMapKey(field), knownvalue.NotNull())
			step.ConfigPlanChecks.PreApply = append(step.ConfigPlanChecks.PreApply, known)
		}
	}
	return step
}

func (l *life) spare(tier string) vars {
	return vars{"spare": vars{"node_labels": vars{"tier": tier, "node-role.kubernetes.io/spare": ""}, "node_taints": []string{"spare=" + tier + ":NoSchedule"}}}
}

func (l *life) scaling() []resource.TestStep {
	t, first := l.t, l.name+"-worker-0"
	marked := func(tier string) func(*cluster) {
		return func(c *cluster) {
			spare := must(c.api.Nodes().Get(t.Context(), l.name+"-spare-0", metav1.GetOptions{}))(t)
			_, hasRole := spare.Labels["node-role.kubernetes.io/spare"]
			equal(t, "the spare's marks", []any{spare.Labels["tier"], hasRole, spare.Spec.Taints},
				[]any{tier, true, []corev1.Taint{{Key: "spare", Value: tier, Effect: corev1.TaintEffectNoSchedule}}})
		}
	}
	steps := []resource.TestStep{
		l.change("scale out, with a group", vars{"node_count": 3, "node_groups": l.spare("a")}, 1, 4, nothing, marked("a")),
		l.change("labels and taints", vars{"node_groups": l.spare("b")}, 1, 4, nothing, marked("b"), func(c *cluster) {
			equal(t, "the servers", fmt.Sprint(c.nodes()), fmt.Sprint(l.last.nodes()))
		}),
	}

	l.set(vars{"node_count": 0, "rollout": vars{"drain_timeout": "20s"}})
	blocked := l.applyServices("", func() { l.last.setBudget(t, 2) }, nil)
	blocked.Check, blocked.ExpectError = nil, regexp.MustCompile(`disruption\s+budget\s+default/web`)
	unblock := func() {
		l.last.checkReady(t, 1, 4)
		cordoned := must(l.last.api.Nodes().List(t.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"}))(t)
		equal(t, "cordoned nodes after the failed drain", len(cordoned.Items), 0)
		l.last.setBudget(t, 1)
	}
	return append(steps, blocked,
		l.change("scale in by name", vars{"node_count": 2, "nodes_to_remove": []string{first}, "rollout": nil}, 1, 3, unblock, func(c *cluster) {
			equal(t, "the first worker", c.workers[0].name, l.name+"-worker-1")
		}),
		l.change("three masters", vars{"master_count": 3}, 3, 3, nothing),
		l.change("five masters", vars{"master_count": 5}, 5, 3, nothing),
		l.change("three masters again, without the first", vars{"master_count": 3, "nodes_to_remove": []string{l.name + "-master-0"}}, 3, 3, nothing),
	)
}

// repairs harms a worker that has no replica: nothing can save the requests to a pod whose machine dies.
func (l *life) repairs() []resource.TestStep {
	t := l.t
	spare := func(c *cluster) node { return c.workers[len(c.workers)-1] }
	harm := func() {
		l.last.onNode(t, spare(l.last), "systemd-run --on-active=5 systemctl stop kubelet")
		l.cloud.deleteServer(t, l.last.masters[0].serverID)
		l.last.awaitNotReady(t, spare(l.last))
	}
	return []resource.TestStep{
		l.change("a deleted master and a dead kubelet", nil, 3, 3, harm, func(c *cluster) {
			equal(t, "the spare's address, and whether it has its old server",
				[]any{spare(c).address, spare(c).serverID == spare(l.last).serverID}, []any{spare(l.last).address, false})
		}),
		l.change("a group removed", vars{"node_groups": vars{}}, 3, 2, nothing),
	}
}

func (l *life) rotation() []resource.TestStep {
	t := l.t
	var oldCertificate string
	var old *cluster
	stage := func(name string, checks ...func(*cluster)) resource.TestStep {
		return l.change("rotation: "+name, vars{"ca_rotation": vars{"name": "first", "stage": name}}, 1, 2, nothing, checks...)
	}
	expect := func(admin, user string) func(*cluster) {
		return func(c *cluster) {
			oldAdmin := c.as(old.attributes["kubeconfig.client_certificate"], old.attributes["kubeconfig.client_key"])
			contains(t, "the old administrator", oldAdmin.whoAmI(t), admin)
			contains(t, "the old certificate", c.as(oldCertificate, l.key).whoAmI(t), user)
			equal(t, "the present certificate", c.as(l.certificate, l.key).whoAmI(t), "alice")
			c.checkFetchWeb(t)
		}
	}
	const refused = "Unauthorized"
	return []resource.TestStep{
		l.change("one master", vars{"master_count": 1, "downstream": false, "rollout": vars{"max_surge": 0}}, 1, 2, nothing, func(c *cluster) {
			old, oldCertificate = c, l.certificate
		}),
		stage("trust", expect("admin", "alice")),
		stage("sign", expect("admin", "alice")),
		stage("complete", expect(refused, refused)),
	}
}
