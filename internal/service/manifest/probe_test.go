package manifest_test

import (
	"fmt"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

func workload(kind, probe string) string {
	pod := fmt.Sprintf("spec: {containers: [{name: side}, {name: main, env: [{name: P, value: hunter2}], ports: [{name: http, containerPort: 8080}], readinessProbe: %s}]}", probe)
	if kind == "Pod" {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: w, labels: {app: web, v: v1}}, " + pod + "}\n"
	}
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: w}, spec: {replicas: 1, template: {metadata: {labels: {app: web}}, %s}}}\n", kind, pod)
}

func probed(p service.Probe) service.Service { return web(func(s *service.Service) { s.Probe = &p }) }

const (
	selector = "selector: {app: web}"
	tcpProbe = "{tcpSocket: {port: http}}"
)

var tcpDefaults = service.Probe{Type: "TCP", Interval: 10, Timeout: 1, HealthyThreshold: 1, UnhealthyThreshold: 3}

func TestReadinessProbes(t *testing.T) {
	base, pod, other := with("", selector), workload("Pod", tcpProbe), workload("ReplicaSet", "{tcpSocket: {port: 1}}")
	for _, kind := range []string{"Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"} {
		run(t, []parseCase{{name: kind, text: base + workload(kind, tcpProbe), want: probed(tcpDefaults)}})
	}
	waiting := to("", "")
	waiting.Probe = &tcpDefaults
	run(t, []parseCase{
		{
			name: "HTTP on its own port, within Octavia's limits",
			text: base + workload("Pod", "{httpGet: {path: ready, port: 9000}, periodSeconds: 4, timeoutSeconds: 9, successThreshold: 2, failureThreshold: 30}"),
			want: probed(service.Probe{Type: "HTTP", Path: "/ready", ExpectedCodes: "200-399", Port: 9000, Interval: 4, Timeout: 4, HealthyThreshold: 2, UnhealthyThreshold: 10}),
		},
		{
			name: "HTTP on the number of a UDP port",
			text: svc(selector+", ports: [{port: 80, protocol: UDP}]") + replace(oneEndpoint, "port: 8080", "port: 8080, protocol: UDP") + workload("Pod", "{httpGet: {port: 8080}}"),
			want: web(func(s *service.Service) {
				s.Ports[0].Protocol = service.UDP
				s.Probe = &service.Probe{Type: "HTTP", Path: "/", ExpectedCodes: "200-399", Port: 8080, Interval: 10, Timeout: 1, HealthyThreshold: 1, UnhealthyThreshold: 3}
			}),
		},
		{name: "written and printed agree", text: base + pod + workload("Deployment", "{tcpSocket: {port: 8080}, periodSeconds: 10}"), want: probed(tcpDefaults)},
		{name: "old ReplicaSet", text: base + pod + replace(other, "replicas: 1", "replicas: 0"), want: probed(tcpDefaults)},
		{name: "before any endpoint", text: svc(selector+", ports: [{port: 80, targetPort: http}]") + pod, want: waiting, warnings: says("no ready endpoints")},
		{name: "no selector", text: with("", "") + pod, want: web(nil)},
		{name: "not selected", text: base + replace(pod, "app: web", "app: db"), want: web(nil)},
		{name: "other namespace", text: base + replace(pod, "name: w,", "name: w, namespace: x,"), want: web(nil)},
		{name: "quoted port", text: base + workload("Pod", `{tcpSocket: {port: "8080"}}`), want: probed(tcpDefaults)},
		{name: "fields that are not read", text: base + replace(pod, "name: side", "name: side, mode: 0644, image: a"), want: probed(tcpDefaults)},
		{name: "repeated label", text: base + replace(pod, "app: web", "app: db, app: web"), want: probed(tcpDefaults), warnings: says("given twice")},
		{name: "wrong type", text: base + workload("Pod", "{periodSeconds: hunter2}"), errors: says("readinessProbe.periodSeconds")},
		{name: "no-break space before the probe", text: base + replace(pod, " readinessProbe", "\u00a0readinessProbe"), errors: says("no-break space")},
		{name: "no-break space after a label", text: base + replace(pod, "app: web", "app: web\u00a0"), errors: says("labels: it has")},
		{name: "no probe", text: base + workload("Pod", "null"), want: web(nil)},
		{name: "overridden", text: base + pod, override: addrs("10.0.0.9"), want: to("10.0.0.9", "10.0.0.9:80")},
		{name: "differing", text: base + pod + other, want: web(nil), warnings: says(`differs from that in document 3 (Pod "w")`)},
		{name: "one without", text: base + pod + workload("Deployment", "null"), want: web(nil), warnings: says("differs")},
	})
	for probe, warning := range map[string]string{
		"{exec: {command: [check, hunter2]}}":                            "exec",
		"{grpc: {port: 1}}":                                              "gRPC",
		"{httpGet: {port: 1, httpHeaders: [{name: A, value: hunter2}]}}": "httpHeaders",
		"{httpGet: {port: 1, scheme: FTP}}":                              "scheme",
		"{tcpSocket: {port: 1, host: db}}":                               "another host",
		"{tcpSocket: {port: admin}}":                                     `"admin"`,
		"{}":                                                             "exactly one",
	} {
		run(t, []parseCase{{name: warning, text: base + workload("Pod", probe), want: web(nil), warnings: says(warning)}})
	}
}

func TestMonitors(t *testing.T) {
	const local, on = "externalTrafficPolicy: Local, healthCheckNodePort: 32000, " + selector, "LB/enable-health-monitor: 'true'"
	healthz := service.Probe{Type: "HTTP", Path: "/healthz", Port: 32000, OfNode: true}
	pods := replace(with("", local), "ip: 10.0.0.1", "ip: 10.0.0.1, targetRef: {kind: Pod}") + workload("Pod", tcpProbe)
	nodes := to("10.0.0.9", "10.0.0.9:80")
	nodes.Probe = &healthz
	run(t, []parseCase{
		{name: "health check node port", text: with("", local) + workload("Pod", tcpProbe), want: probed(healthz)},
		{name: "pods have no node port", text: pods, want: probed(tcpDefaults)},
		{name: "nodes instead of pods", text: pods, override: nodes.Addresses, want: nodes},
		{name: "local without it", text: with("", "externalTrafficPolicy: Local"), override: nodes.Addresses, want: to("10.0.0.9", "10.0.0.9:80"), warnings: says("drop traffic")},
		{name: "off", text: with("LB/enable-health-monitor: 'false'", local), want: web(nil)},
		{name: "on", text: with(on, ""), want: probed(service.Probe{Type: "TCP"})},
		{
			name: "tuned", want: probed(service.Probe{Type: "TCP", Interval: 7, Timeout: 6, HealthyThreshold: 2, UnhealthyThreshold: 4}),
			text: with(on+", LB/health-monitor-delay: '7', LB/health-monitor-timeout: '6', LB/health-monitor-max-retries: '2', LB/health-monitor-max-retries-down: '4'", ""),
		},
		{
			name: "a delay shortens the probe's timeout", want: probed(service.Probe{Type: "TCP", Interval: 2, Timeout: 2, HealthyThreshold: 1, UnhealthyThreshold: 3}),
			text: with("LB/health-monitor-delay: '2'", selector) + workload("Pod", "{tcpSocket: {port: http}, timeoutSeconds: 5}"),
		},
		{name: "nothing to tune", text: with("LB/health-monitor-delay: '7'", ""), want: web(nil), warnings: says("gives no health monitor")},
		{name: "timeout past the delay", text: with(on+", LB/health-monitor-delay: '2', LB/health-monitor-timeout: '3'", ""), errors: says("3 seconds is longer")},
		{name: "too many retries", text: with(on+", LB/health-monitor-max-retries: '11'", ""), errors: says("from 1 to 10")},
		{name: "bad node port", text: with("", "healthCheckNodePort: 70000"), errors: says("spec.healthCheckNodePort")},
	})
}
