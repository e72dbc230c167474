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

// runUpgrade ends the pod at once. An Outcome's Step may be its phase.
func (a api) runUpgrade(r *http.Request) (int, any) {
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
	pod.TypeMeta, pod.Status.Phase = podType, corev1.PodSucceeded
	a.upgrades = lo.Assign(a.upgrades, map[string]*corev1.Pod{pod.Name: pod})
	if a.outcome != nil && a.outcome(n.Name).Step == phase {
		ended := &corev1.ContainerStateTerminated{ExitCode: 1, Message: "bay-boot: failed " + phase + ": " + a.outcome(n.Name).Cause + "\n"}
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: ended}}}}
		return http.StatusCreated, pod
	}
	if a.logEvent("%s %s %s", phase, n.name(), release); phase == "install" {
		if n.upgraded = release; n.master {
			a.published = bundle.Variable("SETTINGS")
		}
	}
	return http.StatusCreated, pod
}

func (a api) deleteUpgrade(r *http.Request) (int, any) {
	delete(a.upgrades, r.PathValue("name"))
	return status(http.StatusOK, "")
}

// SetMetrics decides what every API server answers at /metrics.
func (w *World) SetMetrics(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.metrics = text
}
