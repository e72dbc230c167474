package manifest

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/spec"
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

// workloadFields leaves out such fields as a volume's defaultMode: 0644.
var workloadFields = regexp.MustCompile(`^(spec\.template\.)?metadata|\.(ports|readinessProbe)\b|\b(spec|template|containers|replicas)$`)

func (r *reader) readWorkload(d document, kind string) {
	var w workload
	var found report
	if !d.unmarshal(&found, &w, workloadFields) {
		// Charts often repeat a label, and must work unedited. Other errors stay errors, or a live monitor would go.
		if slices.ContainsFunc(found.problems, func(p spec.Problem) bool { return p.Summary == invalidValue }) {
			d.unmarshal(r.report, &w, workloadFields)
		} else {
			r.warnf(d.origin, "Workload ignored", "it cannot be read, so its readinessProbe gives no health monitor. %s", found.problems[0].Detail)
		}
		return
	}
	// A Deployment keeps its old ReplicaSets, with their old probes.
	if kind == "ReplicaSet" && w.Spec.Replicas != nil && *w.Spec.Replicas == 0 {
		return
	}
	template := cmp.Or(w.Spec.Template, &w)
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Metadata.Namespace, Labels: template.Metadata.Labels}}
	for _, c := range template.Spec.Containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: c.Name, Ports: c.Ports, ReadinessProbe: c.ReadinessProbe})
	}
	r.objects.Pods = append(r.objects.Pods, Object[corev1.Pod]{d.origin, pod})
}
