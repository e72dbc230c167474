package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// readinessProbe returns the one probe that all the selected pods share, if Octavia can make it.
func (c *converter) readinessProbe() *service.Probe {
	if len(c.spec.Selector) == 0 {
		return nil
	}
	selector := labels.SelectorFromValidatedSet(c.spec.Selector)
	pods, _ := partition(c.Pods, func(p corev1.Pod) bool { return c.beside(p.ObjectMeta) && selector.Matches(labels.Set(p.Labels)) })
	giveUp := func(at Origin, why string) {
		c.warnf(at, "Readiness probe not used", "%s, so no health monitor is made of it. Give all the pods one plain tcpSocket or httpGet probe, or set health_check.", why)
	}

	var probes []Object[service.Probe]
	for _, pod := range pods {
		before := len(probes)
		for _, container := range pod.Value.Spec.Containers {
			if container.ReadinessProbe == nil {
				continue
			}
			at := pod.Origin.at("readinessProbe of container %.63q", container.Name)
			probe, unsupported := translateProbe(container)
			if unsupported != "" {
				giveUp(at, unsupported)
				return nil
			}
			probes = append(probes, Object[service.Probe]{at, probe})
		}
		// A pod without a probe might fail the others'.
		if len(probes) == before {
			probes = append(probes, Object[service.Probe]{Origin: pod.Origin.at("readinessProbe (none)")})
		}
	}
	for _, other := range probes {
		if other.Value != probes[0].Value {
			giveUp(other.Origin, "it differs from that in "+string(probes[0].Origin))
			return nil
		}
	}
	if len(probes) == 0 || probes[0].Value.Type == "" {
		return nil
	}
	probe := probes[0].Value
	// Without its port, an HTTP probe would check no member of a Service that has no TCP port.
	hasTCP := slices.ContainsFunc(c.out.Ports, func(p service.Port) bool { return p.Protocol == service.TCP })
	if (hasTCP || probe.Type == service.TCP) && c.allTrafficGoesTo(probe.Port, pods) {
		probe.Port = 0
	}
	return &probe
}

// translateProbe returns the container's probe, or why Octavia cannot make it.
func translateProbe(container corev1.Container) (probe service.Probe, unsupported string) {
	var port intstr.IntOrString
	var host string
	from := container.ReadinessProbe
	switch get := from.HTTPGet; {
	case from.Exec != nil || from.GRPC != nil:
		return probe, "Octavia can neither run a command (exec) nor speak gRPC"
	case (get == nil) == (from.TCPSocket == nil):
		return probe, "it needs exactly one of tcpSocket and httpGet"
	case get == nil:
		probe.Type, port, host = "TCP", from.TCPSocket.Port, from.TCPSocket.Host
	case len(get.HTTPHeaders) > 0:
		return probe, "Octavia cannot send httpHeaders"
	case get.Scheme != "" && get.Scheme != corev1.URISchemeHTTP && get.Scheme != corev1.URISchemeHTTPS:
		return probe, "its scheme is neither HTTP nor HTTPS"
	default:
		probe = service.Probe{Type: cmp.Or(string(get.Scheme), "HTTP"), Path: "/" + strings.TrimPrefix(get.Path, "/"), ExpectedCodes: "200-399"}
		port, host = get.Port, get.Host
	}
	if host != "" {
		return probe, "it checks another host than the endpoint"
	}
	number := containerPort(port, container)
	if !validPort(number) {
		return probe, fmt.Sprintf("its port %.63q is neither a valid number nor the name of one of the container's ports", port.String())
	}
	probe.Port = int(number)
	// With Kubernetes' defaults, a probe means the same as written and as a cluster prints it.
	probe.Interval = positiveOr(from.PeriodSeconds, 10)
	probe.Timeout = min(positiveOr(from.TimeoutSeconds, 1), probe.Interval)
	probe.HealthyThreshold = min(positiveOr(from.SuccessThreshold, 1), maxRetries)
	probe.UnhealthyThreshold = min(positiveOr(from.FailureThreshold, 3), maxRetries)
	return probe, ""
}

func positiveOr(n int32, otherwise int) int { return cmp.Or(max(int(n), 0), otherwise) }

// containerPort returns 0 for a name that no container has.
func containerPort(port intstr.IntOrString, containers ...corev1.Container) int32 {
	if port = intstr.Parse(port.String()); port.Type == intstr.Int {
		return port.IntVal
	}
	for _, container := range containers {
		for _, p := range container.Ports {
			if p.Name != "" && p.Name == port.StrVal {
				return p.ContainerPort
			}
		}
	}
	return 0
}

// allTrafficGoesTo asks the pods about a port without targets, so that the answer stays when they come.
func (c *converter) allTrafficGoesTo(number int, pods []Object[corev1.Pod]) bool {
	for i, port := range c.out.Ports {
		for _, target := range port.Targets {
			if int(target.Port()) != number {
				return false
			}
		}
		if len(port.Targets) == 0 && slices.ContainsFunc(pods, func(pod Object[corev1.Pod]) bool {
			return int(containerPort(targetPort(c.spec.Ports[i]), pod.Value.Spec.Containers...)) != number
		}) {
			return false
		}
	}
	return true
}
