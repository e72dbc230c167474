package simnode

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// listSystemPods gives every node a kube-proxy.
func (a api) listSystemPods(r *http.Request) (int, any) {
	var pods []corev1.Pod
	if node, selected := strings.CutPrefix(r.FormValue("fieldSelector"), "spec.nodeName="); selected {
		pods = append(pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "kube-proxy-" + node, OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", UID: "kube-proxy", Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Image: "kube-proxy"}}},
			Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		})
	}
	return list("v1", "Pod", pods)
}

// runErrand ends the pod of an upgrade or a rotation at once. An Outcome's Step may be its phase.
func (a api) runErrand(r *http.Request) (int, any) {
	pod, bundle := &corev1.Pod{}, &Payload{Secrets: map[string]boot.Secret{}}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, pod)
	}
	encoded, _, _ := unstructured.NestedString(a.objects["/api/v1/namespaces/kube-system/secrets/"+pod.Name], "stringData", "BUNDLE")
	zipped, undecoded := base64.StdEncoding.DecodeString(encoded)
	if err != nil || undecoded != nil || bundle.unpack(zipped) != nil {
		return status(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	bundle.Files = map[string]string{"variables": bundle.Secret("variables")}
	n, phase, release := a.named(pod.Spec.NodeName), lo.LastOrEmpty(pod.Spec.Containers[0].Command), bundle.Variable("KUBE_TAG")
	a.bundles = append(a.bundles, bundle)
	pod.TypeMeta, pod.Status.Phase = podType, corev1.PodSucceeded
	a.errands = lo.Assign(a.errands, map[string]*corev1.Pod{pod.Name: pod})
	if a.outcome != nil && a.outcome(n.Name).Step == phase {
		ended := &corev1.ContainerStateTerminated{ExitCode: 1, Message: "bay-boot: failed " + phase + ": " + a.outcome(n.Name).Cause + "\n"}
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: ended}}}}
		return http.StatusCreated, pod
	}
	answer := &corev1.ContainerStateTerminated{}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: answer}}}
	switch phase {
	case "prepare":
		n.exchange, err = pki.NewExchange()
		answer.Message = n.exchange.Public
	case "rotate":
		err = a.rotate(n, bundle)
	case "install":
		if n.upgraded = release; n.master {
			a.published = bundle.Variable("SETTINGS")
		}
		fallthrough
	default:
		a.logEvent("%s %s %s", phase, n.name(), release)
	}
	if err != nil {
		pod.Status.Phase, answer.Message = corev1.PodFailed, err.Error()
	}
	return http.StatusCreated, pod
}

func (a api) deleteErrand(r *http.Request) (int, any) {
	delete(a.errands, r.PathValue("name"))
	return status(http.StatusOK, "")
}

// Bundles has, as Secrets, the files that have gone through a cluster's API to a running node.
func (w *World) Bundles() []*Payload {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bundles
}

// SetMetrics decides what every API server answers at /metrics.
func (w *World) SetMetrics(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.metrics = text
}
