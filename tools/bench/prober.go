package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

//go:embed stream.py
var streamScript string

var workers = [2]string{"bench-worker-0", "bench-worker-1"}

func on(node string) map[string]string { return map[string]string{corev1.LabelHostname: node} }

// prober runs pods in a cluster whose nodes have this machine's clock.
type prober struct{ api coreclient.CoreV1Interface }

func (p prober) measure(ctx context.Context) (f podFigures, err error) {
	sample := func(into *[]float64, namespace, node string, pause time.Duration) {
		if err == nil {
			time.Sleep(pause)
			var seconds float64
			seconds, err = p.timeStart(ctx, namespace, on(node))
			*into = append(*into, seconds)
		}
	}
	var namespace string
	for i := 0; i < coldStarts && err == nil; i++ {
		namespace = fmt.Sprint("bench-", i)
		_, err = p.api.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		sample(&f.coldNamespace, namespace, workers[0], coldPause)
		sample(&f.coldNode, namespace, workers[1], coldPause)
	}
	time.Sleep(coldPause)
	for i := range warmStarts {
		sample(&f.warm, namespace, workers[i%len(workers)], restPause)
	}
	if err == nil {
		f.gigabits, err = p.stream(ctx, namespace)
	}
	for i := 0; i < bursts && err == nil; i++ {
		var seconds float64
		seconds, err = p.timeBurst(ctx, fmt.Sprint("bench-", i))
		f.burst = append(f.burst, seconds)
	}
	return f, err
}

// expectedBursts are in a namespace whose standing pool has a port for each pod.
func (p prober) expectedBursts(ctx context.Context) (seconds []float64, err error) {
	const namespace = "bench-expected"
	_, err = p.api.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Annotations: map[string]string{"terraform-provider-bay/warm-ports": strconv.Itoa(burstPods / len(workers))},
	}}, metav1.CreateOptions{})
	seconds = make([]float64, bursts)
	for i := 0; i < bursts && err == nil; i++ {
		time.Sleep(surplusPause)
		seconds[i], err = p.timeBurst(ctx, namespace)
	}
	return seconds, err
}

// timeBurst asks for all pods at once. It ends when the last has started.
// They are then deleted, so that each burst finds the nodes alike.
func (p prober) timeBurst(ctx context.Context, namespace string) (float64, error) {
	time.Sleep(burstPause)
	pods, begun := p.api.Pods(namespace), time.Now()
	for i := range burstPods {
		pod := probe(on(workers[i%len(workers)]), "sleep", "9999")
		pod.Labels = map[string]string{"burst": ""}
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return 0, err
		}
	}
	var last time.Time
	err := wait.PollUntilContextTimeout(ctx, 2*time.Second, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		all, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "burst", FieldSelector: "status.phase=Running"})
		for _, pod := range all.Items {
			last = lo.Latest(last, lo.FromPtr(pod.Status.ContainerStatuses[0].State.Running).StartedAt.Time)
		}
		return len(all.Items) == burstPods, err
	})
	if err == nil {
		err = pods.DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{LabelSelector: "burst"})
	}
	return last.Sub(begun).Seconds(), err
}

// timeStart is from the request for a pod to the first line of its container, as the runtime has stamped that.
func (p prober) timeStart(ctx context.Context, namespace string, node map[string]string) (float64, error) {
	begun := time.Now()
	pod, err := p.run(ctx, namespace, node, corev1.PodSucceeded, "echo", "started")
	if err != nil {
		return 0, err
	}
	log, err := p.api.Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Timestamps: true}).DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	stamp, _, _ := strings.Cut(string(log), " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	return at.Sub(begun).Seconds(), err
}

func (p prober) stream(ctx context.Context, namespace string) (gigabits []float64, err error) {
	python := []string{"chroot", "/host", "python3", "-c", streamScript}
	server, err := p.run(ctx, namespace, on(workers[0]), corev1.PodRunning, python...)
	if err != nil {
		return nil, err
	}
	time.Sleep(coldPause)
	client, err := p.run(ctx, namespace, on(workers[1]), corev1.PodSucceeded, append(python, server.Status.PodIP, strconv.Itoa(transfers))...)
	if err != nil {
		return nil, err
	}
	log, err := p.api.Pods(namespace).GetLogs(client.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	for word := range strings.FieldsSeq(string(log)) {
		rate, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return nil, fmt.Errorf("the client says %q", log)
		}
		gigabits = append(gigabits, rate)
	}
	return gigabits, err
}

// probe has its node's files under /host.
func probe(node map[string]string, command ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"},
		Spec: corev1.PodSpec{
			NodeSelector: node, RestartPolicy: corev1.RestartPolicyNever,
			Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
			Containers: []corev1.Container{{
				Name: "probe", Image: os.Getenv("BAY_TEST_PROBE_IMAGE"), Command: command,
				VolumeMounts: []corev1.VolumeMount{{Name: "host", MountPath: "/host", ReadOnly: true}},
			}},
		},
	}
}

// run returns a probe once it is in a phase.
func (p prober) run(ctx context.Context, namespace string, node map[string]string, phase corev1.PodPhase, command ...string) (*corev1.Pod, error) {
	pod, err := p.api.Pods(namespace).Create(ctx, probe(node, command...), metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return pod, wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, false, func(ctx context.Context) (bool, error) {
		now, err := p.api.Pods(namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if *pod = *now; pod.Status.Phase == corev1.PodFailed {
			return false, fmt.Errorf("pod %s/%s has failed", namespace, pod.Name)
		}
		return pod.Status.Phase == phase, nil
	})
}
