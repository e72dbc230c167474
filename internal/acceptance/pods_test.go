package acceptance

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const namespace = metav1.NamespaceDefault

// pod describes a busybox that runs a command once on a node.
func (c *cluster) pod(on node, command ...string) *corev1.Pod {
	name := uniqueName()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{"probe": name}},
		Spec: corev1.PodSpec{
			NodeName:      on.name,
			RestartPolicy: corev1.RestartPolicyNever,
			Tolerations:   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers:    []corev1.Container{{Name: "probe", Image: c.probeImage, Command: command, ImagePullPolicy: corev1.PullIfNotPresent}},
		},
	}
}

// start returns the pod once it is in one of the phases.
func (c *cluster) start(t *testing.T, pod *corev1.Pod, phases ...corev1.PodPhase) *corev1.Pod {
	t.Helper()
	pods := c.api.Pods(pod.Namespace)
	must(pods.Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	eventually(t, "a pod on "+pod.Spec.NodeName, func() error {
		now, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod = now; !slices.Contains(phases, pod.Status.Phase) {
			return errors.New(podState(pod))
		}
		return nil
	})
	return pod
}

// output runs a pod that must succeed.
func (c *cluster) output(t *testing.T, pod *corev1.Pod) string {
	t.Helper()
	pod = c.start(t, pod, corev1.PodSucceeded, corev1.PodFailed)
	log := must(c.api.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context()))(t)
	if pod.Status.Phase != corev1.PodSucceeded {
		t.Fatalf("a pod on %s failed: %s\n%s", pod.Spec.NodeName, podState(pod), log)
	}
	return string(log)
}

// inPod runs a script on the pod network, with the arguments as $1 and so on.
func (c *cluster) inPod(t *testing.T, on node, script string, args ...string) string {
	t.Helper()
	return c.output(t, c.pod(on, append([]string{"sh", "-euc", script, "probe"}, args...)...))
}

// onNode runs a script with the node's own files, programs, processes and network.
func (c *cluster) onNode(t *testing.T, on node, script string, args ...string) string {
	t.Helper()
	return c.output(t, c.hostPod(on, script, args...))
}

func (c *cluster) hostPod(on node, script string, args ...string) *corev1.Pod {
	pod := c.pod(on, append([]string{"chroot", "/host", "/bin/bash", "-euo", "pipefail", "-c", script, "probe"}, args...)...)
	pod.Namespace, pod.Spec.HostNetwork, pod.Spec.HostPID = metav1.NamespaceSystem, true, true // Pod Security admits it nowhere else
	pod.Spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
	return pod
}

func podState(pod *corev1.Pod) string {
	state := fmt.Sprint(pod.Status.Phase, " ", pod.Status.Message)
	for _, container := range pod.Status.ContainerStatuses {
		state += container.State.String()
	}
	return state
}
