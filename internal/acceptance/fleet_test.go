//go:build unix

package acceptance

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/tools/agentimage/image"
)

const groupLabel = "magnum.openstack.org/nodegroup"

// fleet is one cluster of testdata/fleet.tf, with the node controller, and a workload behind a service that follows its workers.
type fleet struct {
	desk
	now     *cluster
	service balanced
}

// newFleet has the masters import the controller's image, and all nodes take the rest from the mirrors.
func newFleet(t *testing.T) *fleet {
	s, directory := newScenario(t, "fleet.tf"), t.TempDir()
	noError(t, tarball.WriteToFile(filepath.Join(directory, "bay-agent.tar"), image.Archived, must(image.Build(t.Context(), runtime.GOARCH))(t)))
	s.label(map[string]string{"bay_agent_image": "localhost/bay-agent", "auto_scaling_enabled": "true", "auto_scaling_down_delay": "20s"})
	s.set(vars{
		"insecure_registry": need(t, "BAY_TEST_INSECURE_REGISTRY"), "node_groups": vars{"burst": elastic(3)},
		"pre_join_commands": []string{"set -o pipefail; [[ $(hostname) != *master* ]] || curl -fsS " + serveFiles(t, directory) + "/bay-agent.tar | ctr --namespace k8s.io images import -"},
	})
	f := &fleet{desk: newDesk(s)}
	f.succeed("init")
	return f
}

// elastic is a group that only the pods of demand go to.
func elastic(most int) vars {
	return vars{"max_node_count": most, "node_taints": []string{"elastic=a:NoSchedule"}}
}

func (f *fleet) live(chapters func()) {
	f.footprint.begin(f.t)
	defer f.footprint.checkGone(f.t)
	defer f.succeed("destroy", "-auto-approve")
	defer f.logController()
	f.apply("create")
	f.now.deployWeb(f.t)
	eventually(f.t, "the service", func() error { _, err := tally(f.t, f.service.http(80, "/name")); return err })
	chapters()
}

// serving is a chapter in which no request may fail.
func (f *fleet) serving(name string, run func()) { f.chapter(name, f.service.http(80, "/name"), run) }

// surviving is a chapter in which servers die. A request that is on one at that moment is lost, but none may fail twice.
func (f *fleet) surviving(name string, run func()) {
	var retried atomic.Int32
	f.chapter(name, retryOnce(f.service.http(80, "/name"), &retried), run)
	f.t.Logf("requests that took a second try: %d", retried.Load())
}

func (f *fleet) chapter(name string, ask asker, run func()) {
	whole := f.t
	defer func() { f.t = whole }()
	whole.Run(name, func(t *testing.T) {
		f.t = t
		defer keepAsking(t, ask)()
		run()
	})
}

// apply expects the words in the plan, and afterwards an empty one.
func (f *fleet) apply(what string, words ...string) {
	f.t.Helper()
	began := time.Now()
	contains(f.t, "the plan of "+what, f.succeed("plan", "-out=saved"), words...)
	f.succeed("apply", "saved")
	f.t.Logf("%s: plan and apply took %.0f s", what, time.Since(began).Seconds())
	f.refresh()
}

// refresh expects an empty plan, and applies it so that the state has the nodes.
func (f *fleet) refresh() {
	f.t.Helper()
	contains(f.t, "the plan", f.succeed("plan", "-out=saved"), "No changes.")
	f.succeed("apply", "saved")
	state := f.state()
	f.footprint.trace(f.t)
	f.now, f.service = newCluster(f.scenario, state[clusterAddress]), state[serviceAddress]
}

// demand asks for so many pods, each of which needs a node of the group to itself.
func (f *fleet) demand(group string, pods int32, memory string) {
	f.t.Helper()
	f.demandOf(group, pods, corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)})
}

func (f *fleet) demandOf(group string, pods int32, needs corev1.ResourceList) {
	f.t.Helper()
	labels, deployments := map[string]string{"demand": group}, f.now.client.AppsV1().Deployments(namespace)
	selector := &metav1.LabelSelector{MatchLabels: labels}
	noError(f.t, deployments.DeleteCollection(f.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "demand=" + group}))
	must(deployments.Create(f.t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: uniqueName(), Labels: labels}, Spec: appsv1.DeploymentSpec{
		Replicas: &pods, Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			NodeSelector: map[string]string{groupLabel: group}, Tolerations: []corev1.Toleration{{Key: "elastic", Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
			}},
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: "sleep", Image: f.probeImage, Command: []string{"sleep", "1000000"}, ImagePullPolicy: corev1.PullIfNotPresent,
				Resources: corev1.ResourceRequirements{Requests: needs, Limits: lo.OmitByKeys(needs, []corev1.ResourceName{corev1.ResourceMemory})},
			}},
		}},
	}}, metav1.CreateOptions{}))(f.t)
}

// awaitSize returns when so many of the group's pods run, and it has as many Nodes, servers and ports.
func (f *fleet) awaitSize(group string, want int) {
	t, began := f.t, time.Now()
	t.Helper()
	eventually(t, fmt.Sprint(want, " nodes in ", group), func() error {
		pods, err := f.now.api.Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "demand=" + group, FieldSelector: "status.phase=Running"})
		if err != nil || len(pods.Items) != want {
			return fmt.Errorf("%d pods run (%w)", len(pods.Items), err)
		}
		nodes, err := f.now.api.Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: groupLabel + "=" + group})
		if err != nil || len(nodes.Items) != want {
			return fmt.Errorf("it has %d Nodes (%w)", len(nodes.Items), err)
		}
		count := lo.CountValuesBy(lo.Values(f.footprint.trace(t)), func(o object) string {
			return lo.Ternary(strings.Contains(o.text, "name:"+f.name+"-"+group+"-"), o.kind, "")
		})
		if count["servers"] != want || count["ports"] != want {
			return fmt.Errorf("it has %d servers and %d ports", count["servers"], count["ports"])
		}
		return nil
	})
	t.Logf("%d nodes in %s after %.0f s", want, group, time.Since(began).Seconds())
}

// awaitFollowed returns when the service sends to exactly the workers, with no apply.
func (f *fleet) awaitFollowed() {
	t := f.t
	t.Helper()
	eventually(t, "the service to follow", func() error {
		var got, want []string
		for _, member := range f.cloud.statusOf(t, f.service).Listeners[0].Pools[0].Members {
			got = append(got, member.Address)
		}
		for _, n := range must(f.now.api.Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "!node-role.kubernetes.io/control-plane"}))(t).Items {
			want = append(want, n.Status.Addresses[0].Address)
		}
		if !lo.ElementsMatch(got, want) {
			return fmt.Errorf("it sends to %v, and the workers are %v", got, want)
		}
		return nil
	})
}

func (f *fleet) inGroup(group string) []node {
	return lo.Filter(f.now.workers, func(n node, _ int) bool { return n.group == group })
}

func (f *fleet) serverOf(n node) (found servers.Server) {
	list := must(servers.ExtractServers(must(servers.List(f.cloud.nova, servers.ListOpts{Name: "^" + n.name + "$"}).AllPages(f.t.Context()))(f.t)))(f.t)
	return lo.FirstOrEmpty(list)
}

// awaitEvent returns the message of the first event with that reason and those words.
func (f *fleet) awaitEvent(reason, words string) (message string) {
	f.t.Helper()
	eventually(f.t, "the event "+reason, func() error {
		events := must(f.now.api.Events("").List(f.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason}))(f.t).Items
		i := slices.IndexFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, words) })
		if i < 0 {
			return fmt.Errorf("none of %d says %q", len(events), words)
		}
		message = events[i].Message
		return nil
	})
	f.t.Logf("%s: %s", reason, message)
	return message
}

var controllerPods = metav1.ListOptions{LabelSelector: "k8s-app=bay-nodes"}

func (f *fleet) logController() {
	if !f.t.Failed() || f.now == nil || f.now.api == nil { // an import has no keys
		return
	}
	pods := f.now.api.Pods(metav1.NamespaceSystem)
	list, _ := pods.List(f.t.Context(), controllerPods) // the test has failed already
	for _, pod := range list.Items {
		text, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(60))}).DoRaw(f.t.Context())
		f.t.Logf("%s (%v):\n%s", pod.Name, err, text)
	}
}
