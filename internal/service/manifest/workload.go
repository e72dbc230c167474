package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workload is as much of a Pod, or of what makes pods, as leads to its probes.
// The rest, where secrets may lie, is neither checked nor kept.
type workload struct {
	Metadata struct {
		Namespace string            `json:"namespace"`
		Labels    map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Replicas   *int32      `json:"replicas"`
		Template   *workload   `json:"template"`
		Containers []container `json:"containers"`
	} `json:"spec"`
}

type container struct {
	Name           string                 `json:"name"`
	Ports          []corev1.ContainerPort `json:"ports"`
	ReadinessProbe *corev1.Probe          `json:"readinessProbe"`
}

func (r *reader) readWorkload(d document, kind string) {
	w, _, _ := unmarshal[workload](r.report, d)
	// A Deployment keeps its old ReplicaSets, with their old probes.
	if kind == "ReplicaSet" && w.Spec.Replicas != nil && *w.Spec.Replicas == 0 {
		return
	}
	template := cmp.Or(w.Spec.Template, &w)
	r.requireASCII(d.origin.at("labels"), template.Metadata.Labels)
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Metadata.Namespace, Labels: template.Metadata.Labels}}
	for _, c := range template.Spec.Containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: c.Name, Ports: c.Ports, ReadinessProbe: c.ReadinessProbe})
	}
	r.objects.Pods = append(r.objects.Pods, Object[corev1.Pod]{d.origin, pod})
}
