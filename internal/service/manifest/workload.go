package manifest

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/service"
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

// The annotations of the health monitor, without their prefix.
const (
	enableMonitor      = "enable-health-monitor"
	monitorDelay       = "health-monitor-delay"
	monitorTimeout     = "health-monitor-timeout"
	monitorRetries     = "health-monitor-max-retries"
	monitorRetriesDown = "health-monitor-max-retries-down"
)

// maxRetries is Octavia's limit on both thresholds.
const maxRetries = 10

func (c *converter) readProbe() {
	enabled, said := c.flag(prefix + enableMonitor)
	if said && !enabled {
		return
	}
	port := c.spec.HealthCheckNodePort
	if port != 0 {
		c.checkPort(c.field("spec.healthCheckNodePort"), port)
	}
	if port != 0 && !c.out.ToPods {
		c.out.Probe = &service.Probe{Type: "HTTP", Path: "/healthz", Port: int(port), OfNode: true}
	} else if !c.override {
		c.out.Probe = c.readinessProbe()
	}
	if c.out.Probe == nil && enabled {
		c.out.Probe = &service.Probe{Type: "TCP"}
	}
	if c.out.Probe != nil {
		c.tuneProbe(c.out.Probe)
		return
	}
	for _, name := range []string{monitorDelay, monitorTimeout, monitorRetries, monitorRetriesDown} {
		if value, at := c.annotation(prefix + name); value != "" {
			c.warnf(at, "Annotation ignored", "the manifest gives no health monitor. Set the annotation %s to \"true\", or remove this one.", prefix+enableMonitor)
		}
	}
	if c.override && c.spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		c.warnf(c.field("spec.externalTrafficPolicy"), "Local traffic without a health monitor",
			"with Local, nodes that run none of the pods drop traffic. Unless health_check is set, write spec.healthCheckNodePort or set the annotation %s to \"true\".", prefix+enableMonitor)
	}
}

// tuneProbe lets the annotations overrule the probe's own timing.
func (c *converter) tuneProbe(p *service.Probe) {
	p.HealthyThreshold = cmp.Or(c.count(prefix+monitorRetries, "checks", maxRetries), p.HealthyThreshold)
	p.UnhealthyThreshold = cmp.Or(c.count(prefix+monitorRetriesDown, "checks", maxRetries), p.UnhealthyThreshold)
	p.Interval = cmp.Or(c.count(prefix+monitorDelay, "seconds", math.MaxInt32), p.Interval)
	timeout := c.count(prefix+monitorTimeout, "seconds", math.MaxInt32)
	if p.Interval != 0 && timeout > p.Interval {
		_, at := c.annotation(prefix + monitorTimeout)
		c.errorf(at, "Invalid annotation", "%d seconds is longer than the %d between checks. Shorten it, or raise %s.", timeout, p.Interval, prefix+monitorDelay)
	}
	p.Timeout = cmp.Or(timeout, min(p.Timeout, p.Interval))
}
