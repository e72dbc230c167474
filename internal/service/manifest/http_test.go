package manifest

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

const routed = `
apiVersion: v1
kind: Service
metadata: {name: front, annotations: {%s}}
spec: {type: LoadBalancer, ports: [{name: http, port: 80, nodePort: 30080}, {name: https, port: 443, nodePort: 30443}, {name: dns, port: 53, protocol: UDP, nodePort: 30053}]}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {type: NodePort, ports: [{name: grpc, port: 81, nodePort: 30081}, {name: web, port: 82, nodePort: 30082}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site}
spec:
  tls: [{hosts: [a.test]}]
  defaultBackend: {service: {name: api, port: {number: 81}}}
  rules: [{host: a.test, http: {paths: [{path: /v1, pathType: Exact, backend: {service: {name: api, port: {name: web}}}}]}}]
`

func TestAnnotationsSayWhichPortsReadHTTP(t *testing.T) {
	const ref = prefix + tlsReference + ": https://keys.test/v1/secrets/0b5c2f0e-0000-4000-8000-000000000000"
	for annotations, want := range map[string]string{
		"":                               ",, []",
		prefix + forwardedFor + ": true": ",HTTP,HTTP []",
		ref:                              ",TERMINATED_HTTPS,TERMINATED_HTTPS []",
		ref + ", " + ownPrefix + tlsPorts + ": https": ",HTTP,TERMINATED_HTTPS []",
		ownPrefix + ingressName + ": site":            ",HTTP,TERMINATED_HTTPS [a.test/v1 Exact [10.0.0.5:30082] / Prefix [10.0.0.5:30081]]",
	} {
		s, problems := Parse(fmt.Sprintf(routed, annotations), Beside{Override: true, Endpoints: []netip.Addr{netip.MustParseAddr("10.0.0.5")}})
		if got := describeHTTP(s); got != want || len(problems) > 0 {
			t.Errorf("with %s: got %s and %v, want %s", annotations, got, problems, want)
		}
	}
}

func describeHTTP(s service.Service) string {
	var reads, routes []string
	for _, p := range s.Ports {
		reads = append(reads, p.Reads)
	}
	for _, r := range s.HTTP.Routes {
		routes = append(routes, fmt.Sprint(r.Name(), " ", r.PathType, " ", r.Backend.Targets))
	}
	return fmt.Sprint(strings.Join(reads, ","), " ", routes)
}

func TestAnIngressThatCannotBeServedIsRefused(t *testing.T) {
	for want, edit := range map[string][2]string{
		`none named "site"`:        {"metadata: {name: site}", "metadata: {name: site, namespace: other}"},
		`no Service named "api"`:   {"metadata: {name: api}", "metadata: {name: app}"},
		"no such TCP port. Write":  {"number: 81", "number: 83"},
		"no node port for it":      {", nodePort: 30082", ""},
		"another controller's":     {"{name: site}", "{name: site, annotations: {nginx.ingress.kubernetes.io/auth-type: basic}}"},
		"haproxy.org/allow-list":   {"{name: site}", "{name: site, annotations: {haproxy.org/allow-list: 10.0.0.0/8}}"},
		"regular expression":       {"path: /v1", "path: /v(1|2)"},
		"TLS is to end on port 44": {"port: 443", "port: 8443"},
	} {
		text := strings.Replace(fmt.Sprintf(routed, ownPrefix+ingressName+": site"), edit[0], edit[1], 1)
		if _, problems := Parse(text, Beside{Override: true}); !problems.HasError() || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}
