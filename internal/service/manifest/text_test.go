package manifest_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

func TestSamplesHoweverSaved(t *testing.T) {
	reference := service.Service{
		Name:       "web",
		Ports:      []service.Port{tcp("http", 8888, "10.0.0.11:8000 10.0.0.12:8000"), tcp("admin", 9999, "10.0.0.11:9000 10.0.0.12:9000")},
		Addresses:  addrs("10.0.0.11 10.0.0.12"),
		ClusterIPs: addrs("10.254.0.20"),
	}
	application := service.Service{
		Name: "shop", Ports: []service.Port{tcp("", 443, "10.0.0.21:8443")}, Addresses: addrs("10.0.0.21"),
		External: true, Affinity: true, SourceRanges: each(netip.MustParsePrefix, "192.0.2.0/24"), ProxyProtocol: "v1", ClientIdle: 90 * time.Second,
		Probe: &service.Probe{Type: "HTTPS", Path: "/ready", ExpectedCodes: "200-399", Interval: 5, Timeout: 1, HealthyThreshold: 1, UnhealthyThreshold: 3},
	}
	for file, want := range map[string]service.Service{"reference.yaml": reference, "reference.json": reference, "application.yaml": application} {
		text := sample(t, file)
		for how, saved := range map[string]string{
			"as it is":           text,
			"byte-order mark":    "\ufeff" + text,
			"CRLF":               replace(text, "\n", "\r\n"),
			"CR":                 replace(text, "\n", "\r"),
			"trailing blanks":    replace(text, "\n", " \t\n"),
			"blank lines":        replace(text, "\n", "\n\t\n"),
			"no last newline":    strings.TrimSpace(text),
			"end-of-file marker": text + "\x1a",
			"indented":           replace("\n"+text, "\n", "\n    "),
			"no-break spaces":    replace(text, "  ", "\u00a0\u00a0"),
		} {
			run(t, []parseCase{{name: file + " " + how, text: saved, want: want}})
		}
	}
}

const (
	jsonService   = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}`
	jsonEndpoints = `{"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "web"}, "subsets": [{"addresses": [{"ip": "10.0.0.1"}], "ports": [{"port": 8080}]}]}`
	secret        = "---\napiVersion: v1\nkind: Secret\nstringData:\n  password: "
)

func TestDocuments(t *testing.T) {
	plain := svc(port80) + oneEndpoint
	builtIn := replace(svc(port80), "name: web", "name: kubernetes, namespace: default")
	run(t, []parseCase{
		{name: "empty documents", text: "# note\n---\n---\n{}\n" + plain + "...\n---\n# end\n", want: web(nil)},
		{name: "joined files with marks", text: "\ufeff" + svc(port80) + "\ufeff" + oneEndpoint, want: web(nil)},
		{name: "JSON stream", text: jsonService + "\n" + jsonEndpoints, want: web(nil)},
		{name: "JSON array", text: "[\n\t" + jsonService + ",\n\t" + jsonEndpoints + "]", want: web(nil)},
		{name: "JSON documents", text: jsonService + "\n---\n" + jsonEndpoints, want: web(nil)},
		{name: "typed list", text: "{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: web}, spec: {" + port80 + "}}]}\n" + oneEndpoint, want: web(nil)},
		{name: "typed list of slices", want: web(nil), text: svc(port80) + "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSliceList, items: " +
			"[{metadata: {labels: {kubernetes.io/service-name: web}}, addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [10.0.0.1]}]}]}"},
		{name: "another group's Service", text: plain + "---\n{apiVersion: serving.knative.dev/v1, kind: Service, spec: {ports: 1}}", want: web(nil)},
		{name: "faults in other kinds", text: plain + secret + "hunter2\n  password: hunter2\n", want: web(nil)},
		{name: "built-in Service", text: builtIn + plain, want: web(nil)},

		{name: "empty", errors: says("no document has")},
		{name: "a file's name", text: "service.yaml", errors: says("file(")},
		{name: "two Services", text: plain + replace(svc(port80), "web", "db"), errors: says(`document 1 (Service "web"), document 3 (Service "db")`)},
		{name: "no kind", text: replace(plain, "kind: Endpoints", "Kind: Endpoints"), errors: says("document 2, kind:")},
		{name: "misspelt kind", text: replace(plain, "kind: Endpoints", "kind: Endpoint"), errors: says("Write Endpoints.")},
		{name: "wrong version", text: svc(port80) + replace(slice("a", "IPv4", "", ""), "/v1", "/v1beta1"), errors: says("Write apiVersion: discovery.k8s.io/v1.")},
		{name: "lost separator", text: secret + "hunter2\n" + strings.TrimPrefix(plain, "---\n"), errors: says("document 1, apiVersion (line 6)")},
		{name: "items not a list", text: "{apiVersion: v1, kind: List, items: {}}", errors: says("document 1, items")},
		{name: "syntax", text: plain + secret + "\"hunter2\n", errors: says("In document 3: line")},
		{name: "password taken for an alias", text: plain + secret + "*hunter2\n", errors: says("in quotes")},
		{name: "stray password", text: plain + "---\nhunter2", errors: says("document 3, line 12")},
		{name: "tabs", text: "kind: Service\nspec:\n\tports: []", errors: says("line 3 is indented with a tab")},
		{name: "cut JSON", text: jsonService[:60], errors: says("brackets")},
		{name: "JSON with a comment", text: jsonService + "\n{\n// hunter2\n}", errors: says("document 2: the JSON breaks off or goes wrong at or just after line 2")},
		{name: "code fence", text: "```yaml\n" + plain + "```\n", errors: says("Markdown")},
		{name: "kind with a full stop", text: replace(plain, "kind: Endpoints", "kind: Endpoints."), errors: says("document 2, kind:")},
		{name: "UTF-16", text: "k\x00i\x00n\x00d\x00", errors: says("UTF-8")},
	})
}

func TestFields(t *testing.T) {
	run(t, []parseCase{
		{name: "quoted number", text: svc(`ports: [{port: "80"}]`) + oneEndpoint, want: web(nil)},
		{name: "whole fraction", text: svc(`ports: [{port: 80.0}]`) + oneEndpoint, want: web(nil)},
		{name: "merged keys yield", text: svc(`<<: [{ports: [{port: 81}]}, {type: ClusterIP}], `+port80) + oneEndpoint, want: web(nil)},
		{name: "merged keys count", text: svc(`<<: {`+port80+`}`) + oneEndpoint, want: web(nil)},
		{name: "merged twice", text: svc(`<<: [&a {`+port80+`}, *a]`) + oneEndpoint, want: web(nil)},
		{name: "unknown", text: svc("ports: [{port: 80, targetport: 1}]") + oneEndpoint, want: web(nil), warnings: says(`document 1 (Service "web"), spec.ports[0].targetport (line 5)`)},
		{name: "duplicate", text: svc("ports: [{port: 80, port: 81}]"), errors: says("spec.ports[0].port (line 5): the field is given twice")},
		{name: "duplicate in JSON", text: "[\n" + replace(jsonService, `"port": 80`, `"port": 80, "port": 81`) + "]", errors: says(`document 1, item 1 (Service "web"), spec.ports[0].port (line 2)`)},
		{name: "duplicate annotation", text: annotated("a: b, a: c", port80), errors: says("metadata.annotations.a")},
		{name: "octal or decimal", text: svc("ports: [{port: 0100, targetPort: 0100}]"), errors: says("leading zeros", "leading zeros")},
		{name: "thousands or fraction", text: svc("ports: [{port: 8.000}]"), errors: says("separators")},
		{name: "overflow", text: svc("ports: [{port: 4294967376, targetPort: 4294967376}]"), errors: says("ports[0].port", "ports[0].targetPort")},
		{name: "shapes", text: svc("ports: {port: 80}, type: [a], selector: a, publishNotReadyAddresses: 2"), errors: says("a list", "a single value", "a mapping", "true or false")},
	})
}

func TestLimits(t *testing.T) {
	bomb := "kind: ConfigMap\na0: &a0 [x, x]\n"
	for i := range 80 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i+1, i+1, i)
	}
	port := func(i int) string { return fmt.Sprintf("{name: p%d, port: %d}", i, i+1) }
	ip := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 1, byte(i >> 8), byte(i)}) }
	sized := func(ports, addresses int) string {
		list := repeat(addresses, func(i int) string { return fmt.Sprintf("{ip: %s}", ip(i)) })
		return svc("ports: ["+repeat(ports, port)+"]") + endpoints("{addresses: ["+list+"], ports: ["+repeat(ports, port)+"]}")
	}
	largest := service.Service{Name: "web"}
	for i := range service.MaxEndpoints {
		largest.Addresses = append(largest.Addresses, ip(i))
	}
	for i := range service.MaxPorts {
		p := tcp(fmt.Sprint("p", i), i+1, "")
		for _, a := range largest.Addresses {
			p.Targets = append(p.Targets, netip.AddrPortFrom(a, uint16(i+1)))
		}
		largest.Ports = append(largest.Ports, p)
	}
	padded := svc(port80) + oneEndpoint
	padded += strings.Repeat("#", service.MaxManifestBytes-len(padded))
	run(t, []parseCase{
		{name: "most bytes", text: padded, want: web(nil)},
		{name: "most ports and endpoints", text: sized(service.MaxPorts, service.MaxEndpoints), want: largest},
		{name: "bytes", text: padded + "#", errors: says("limit is 4 MiB")},
		{name: "ports", text: sized(service.MaxPorts+1, 1), errors: says("there are 101")},
		{name: "endpoints", text: sized(1, service.MaxEndpoints+5), errors: says("addresses[1000].ip: the Service has more than 1000")},
		{name: "given endpoints", text: svc(port80), override: append(addrs("10.2.0.1"), largest.Addresses...), errors: says("more than 1000")},
		{name: "alias bomb", text: bomb, errors: says("aliases")},
		{name: "alias cycle", text: "&a [*a]", errors: says("aliases")},
		{name: "nested lists", text: strings.Repeat("[", 5000) + strings.Repeat("]", 5000), errors: says("too deeply")},
		{
			name: "a flood of faults", text: svc(port80) + endpoints("{addresses: ["+repeat(500, func(int) string { return "{ip: x}" })+"]}"),
			errors: append(slices.Repeat(says("not an IP address"), 20), "Only the first 20"),
		},
	})
}
