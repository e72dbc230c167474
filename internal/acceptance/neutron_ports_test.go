package acceptance

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
)

const killWatcherScript = `for process in /proc/[0-9]*; do
	if [[ $(tr '\0' ' ' <"$process/cmdline") == "/bay-agent watch "* ]] 2>/dev/null; then kill -KILL "${process#/proc/}"; fi
done`

func (c *cluster) awaitRunning(t *testing.T, in, name string, on node) (pod *corev1.Pod) {
	t.Helper()
	eventually(t, name+" to run on "+on.name, func() (err error) {
		if pod, err = c.api.Pods(in).Get(t.Context(), name, metav1.GetOptions{}); err == nil && (pod.Spec.NodeName != on.name || pod.Status.Phase != corev1.PodRunning) {
			err = errors.New(podState(pod))
		}
		return err
	})
	return pod
}

func (c *cluster) checkKeptAddress(t *testing.T) {
	sets, template := c.client.AppsV1().StatefulSets(namespace), c.whoPod(c.workers[0], namespace, webPort)
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	must(sets.Create(t.Context(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "kept"},
		Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		},
	}, metav1.CreateOptions{}))(t)
	c.checkMove(t, "kept-0", func() {
		must(sets.Patch(t.Context(), "kept", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"template":{"spec":{"nodeName":%q}}}}`, c.workers[1].name), metav1.PatchOptions{}))(t)
	})
	noError(t, sets.Delete(t.Context(), "kept", metav1.DeleteOptions{}))
}

func (c *cluster) checkAnnotatedAddress(t *testing.T) {
	pods, pod := c.api.Pods(namespace), c.whoPod(c.workers[0], namespace, webPort)
	pod.Annotations = map[string]string{"terraform-provider-bay/keep-address": "true"}
	must(pods.Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	c.checkMove(t, pod.Name, func() {
		noError(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		pod.Spec.NodeName = c.workers[1].name
		eventually(t, "its name to be free", func() error {
			_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
			return err
		})
	})
	noError(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
}

// checkMove expects a pod to take its port along from the first worker to the second.
func (c *cluster) checkMove(t *testing.T, name string, move func()) {
	first := c.awaitRunning(t, namespace, name, c.workers[0])
	before := c.portOf(t, first)
	move()
	second := c.awaitRunning(t, namespace, name, c.workers[1])
	after := c.portOf(t, second)
	equal(t, "the address, MAC and server after the move", []string{second.Status.PodIP, after.MACAddress, after.DeviceID},
		[]string{first.Status.PodIP, before.MACAddress, c.workers[1].serverID})
	c.checkFetch(t, c.workers[0], second.Status.PodIP, second)
}

// checkBurst kills the watcher once it has made the first ports of a burst.
func (c *cluster) checkBurst(t *testing.T) {
	const podsPerWorker, warm = 4, 2
	in := c.newNamespace(t, nil)
	var names []string
	for i := range podsPerWorker * len(c.workers) {
		pod := c.whoPod(c.workers[i%len(c.workers)], in, webPort)
		names = append(names, must(c.api.Pods(in).Create(t.Context(), pod, metav1.CreateOptions{}))(t).Name)
	}
	var network string
	loose := func() (count int) {
		for _, port := range c.agentPorts(t, network) {
			if port.DeviceID == "" {
				count++
			}
		}
		return count
	}
	eventually(t, "the first ports", func() error {
		for _, found := range must(networks.ExtractNetworks(must(networks.List(c.cloud.neutron, networks.ListOpts{Name: c.name + " " + in}).AllPages(t.Context()))(t)))(t) {
			network = found.ID
		}
		if network == "" || len(c.agentPorts(t, network)) == 0 {
			return errors.New("there are none")
		}
		return nil
	})
	c.onNode(t, c.masters[0], killWatcherScript)
	t.Logf("at the kill, %d of %d ports were on no node", loose(), len(c.agentPorts(t, network)))

	for i, name := range names {
		on := c.workers[i%len(c.workers)]
		equal(t, "the server of the port of "+name, c.portOf(t, c.awaitRunning(t, in, name, on)).DeviceID, on.serverID)
	}
	watchers := must(c.api.Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{LabelSelector: "k8s-app=bay-agent"}))(t)
	equal(t, "restarts of the watcher", watchers.Items[0].Status.ContainerStatuses[0].RestartCount, 1)
	eventually(t, "a port for each pod, and the warm ones", func() error {
		if n := len(c.agentPorts(t, network)); n != (podsPerWorker+warm)*len(c.workers) || loose() > 0 {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})

	noError(t, c.api.Namespaces().Delete(t.Context(), in, metav1.DeleteOptions{}))
	c.awaitNoPorts(t, network)
	eventually(t, "the namespace's network to go", func() error {
		if networks.Get(t.Context(), c.cloud.neutron, network).Err == nil {
			return errors.New("it is still there")
		}
		return nil
	})
}

// TestAccFullNode fills a worker with pods, each of which the kubelet reaches.
func TestAccFullNode(t *testing.T) {
	s := newNeutronScenario(t)
	s.set(vars{"node_count": 1})
	s.run(s.create(func(c *cluster) {
		worker, in := c.workers[0], c.newNamespace(t, nil)
		running := func() []corev1.Pod {
			return must(c.api.Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + worker.name}))(t).Items
		}
		began, more := time.Now(), 110-len(running())
		for range more {
			pod := c.whoPod(worker, in, webPort)
			pod.Spec.Containers[0].ReadinessProbe.PeriodSeconds = 30
			must(c.api.Pods(in).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
		}
		eventually(t, "110 pods", func() error {
			if ready := lo.CountBy(running(), func(p corev1.Pod) bool { return podutils.IsPodReady(&p) }); ready != 110 {
				return fmt.Errorf("%d are ready", ready)
			}
			return nil
		})
		t.Logf("%d more pods were ready after %.0f s", more, time.Since(began).Seconds())
		last := lo.LastOrEmpty(must(c.api.Pods(in).List(t.Context(), metav1.ListOptions{}))(t).Items)
		c.checkFetch(t, c.masters[0], last.Status.PodIP, &last)
	}))
}
