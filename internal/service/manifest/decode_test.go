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
		if file == "reference.yaml" {
			want.Families = service.Families{List: []string{service.IPv4}, Policy: service.SingleStack}
		}
		for how, saved := range map[string]string{
			"as it is":        text,
			"byte-order mark": "\ufeff" + text,
			"CRLF":            replace(text, "\n", "\r\n"),
			"trailing blanks": replace(text, "\n", " \t\n"),
			"blank lines":     replace(text, "\n", "\n  \n"),
			"no last newline": strings.TrimSpace(text),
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
		{name: "joined files with marks", text: "\ufeff" + svc(port80) + replace(oneEndpoint, "---\n", "---\n\ufeff"), want: web(nil)},
		{name: "indented document", text: replace(strings.TrimPrefix(svc(port80), "---"), "\n", "\n    ") + "\n" + oneEndpoint, want: web(nil)},
		{name: "JSON escapes", text: "\ufeff[" + replace(jsonService, `"web"`, `"web", "annotations": {"a\/b": "\ud83d\ude00"}`) + "," + jsonEndpoints + "]", want: web(nil)},
		{name: "JSON stream", text: jsonService + "\n" + jsonEndpoints, want: web(nil)},
		{name: "JSON array", text: "[\n\t" + jsonService + ",\n\t" + jsonEndpoints + "]", want: web(nil)},
		{name: "JSON documents", text: jsonService + "\n---\n" + jsonEndpoints, want: web(nil)},
		{name: "typed list", text: "{apiVersion: v1, kind: ServiceList, items: [{metadata: {name: web}, spec: {" + port80 + "}}]}\n" + oneEndpoint, want: web(nil)},
		{name: "typed list of slices", want: web(nil), text: svc(port80) + "---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSliceList, items: " +
			"[{metadata: {labels: {kubernetes.io/service-name: web}}, addressType: IPv4, ports: [{port: 8080}], endpoints: [{addresses: [10.0.0.1]}]}]}"},
		{name: "another group's Service", text: plain + "---\n{apiVersion: serving.knative.dev/v1, kind: Service, spec: {ports: 1}}", want: web(nil)},
		{name: "errors in other kinds", text: plain + secret + "hunter2\n  password: hunter2\n", want: web(nil)},
		{name: "built-in Service", text: builtIn + plain, want: web(nil)},

		{name: "empty", errors: says("no document has")},
		{name: "CR line endings", text: replace("#\n"+plain, "\n", "\r"), errors: says("LF or CRLF")},
		{name: "text after a separator", text: plain + "--- hunter2\n", errors: says("--- alone on a line")},
		{name: "indented separator", text: replace("\n"+plain, "\n", "\n  "), errors: says("do not indent ---")},
		{name: "mark before a separator", text: svc(port80) + "\ufeff" + oneEndpoint, errors: says("line 6")},
		{name: "tab on a blank line", text: "kind: Service\nspec:\n\t\n  ports: []", errors: says("tabs")},
		{name: "unrendered template", text: plain + secret + "{{ hunter2 }}\n", errors: says("Render")},
		{name: "a file's name", text: "service.yaml", errors: says("file(")},
		{name: "two Services", text: plain + replace(svc(port80), "web", "db"), errors: says(`document 1 (Service "web"), document 3 (Service "db")`)},
		{name: "no kind", text: replace(plain, "kind: Endpoints", "Kind: Endpoints"), errors: says("document 2, kind:")},
		{name: "misspelt kind", text: replace(plain, "kind: Endpoints", "kind: Endpoint"), errors: says("Write Endpoints.")},
		{name: "wrong version", text: svc(port80) + replace(slice("a", "IPv4", "", ""), "/v1", "/v1beta1"), errors: says("Write apiVersion: discovery.k8s.io/v1.")},
		{name: "lost separator", text: secret + "hunter2\n" + strings.TrimPrefix(plain, "---\n"), errors: says(`line 6: the field "apiVersion"`, `line 7: the field "kind"`)},
		{name: "items not a list", text: "{apiVersion: v1, kind: List, items: {}}", errors: says("document 1, items")},
		{name: "syntax", text: plain + secret + "\"hunter2\n", errors: says("line 15:")},
		{name: "password taken for an alias", text: plain + secret + "*hunter2\n", errors: says("in quotes")},
		{name: "stray password", text: plain + "---\nhunter2", errors: says("document 3: this is plain text")},
		{name: "tabs", text: "kind: Service\nspec:\n\tports: []", errors: says("line 3: found character that cannot start any token")},
		{name: "cut JSON", text: jsonService[:60], errors: says("brackets")},
		{name: "JSON with a comment", text: jsonService + "\n{\n// hunter2\n}", errors: says("as JSON, it is invalid near line 3")},
		{name: "code fence", text: "```yaml\n" + plain + "```\n", errors: says("Markdown")},
		{name: "kind with a full stop", text: replace(plain, "kind: Endpoints", "kind: Endpoints."), errors: says("document 2, kind:")},
		{name: "UTF-16", text: "k\x00i\x00n\x00d\x00", errors: says("UTF-8")},
	})
}

func TestFields(t *testing.T) {
	run(t, []parseCase{
		{name: "quoted number", text: svc(`ports: [{port: "80"}]`), errors: says("spec.ports.port: a value has the wrong type. Write a whole number")},
		{name: "quoted target port", text: svc(`ports: [{port: 80, targetPort: "8080"}]`), override: addrs("10.0.0.1"), want: web(nil)},
		{
			name: "unquoted annotations", text: annotated("LB/proxy-protocol: true, LB/connection-limit: -1, LB/timeout-client-data: 90000000", port80) + oneEndpoint,
			want: web(func(s *service.Service) { s.ProxyProtocol, s.ClientIdle = "v1", 25*time.Hour }),
		},
		{
			name: "unquoted annotation in a JSON stream", want: web(func(s *service.Service) { s.ProxyProtocol = "v1" }),
			text: replace(jsonService, `"web"`, `"web", "annotations": {"loadbalancer.openstack.org\/proxy-protocol": true, "a": "\ud83d\ude00"}`) + jsonEndpoints,
		},
		{name: "unquoted labels", text: with("", "selector: {app: 2}") + replace(workload("Pod", tcpProbe), "app: web", "app: 2"), want: probed(tcpDefaults)},
		{name: "no-break space in an annotation's name", text: annotated("\u00a0a: b", port80), errors: says("metadata.annotations: it has a no-break space")},
		{name: "YAML 1.1 boolean", text: svc("publishNotReadyAddresses: yes, "+port80) + replace(oneEndpoint, "addresses", "notReadyAddresses"), want: web(nil)},
		{name: "timestamp", text: replace(svc(port80), "name: web", "creationTimestamp: hunter2"), errors: says("timestamp")},
		{name: "no-break indentation", text: "apiVersion: v1\nkind: Service\nspec:\n  " + port80 + "\n\u00a0\u00a0loadBalancerSourceRanges: [10.0.0.0/8]", errors: says(`\u00a0loadBalancerSourceRanges": it has a no-break space`)},
		{name: "zero-width space", text: svc("selector: {app: web\u200b}"), errors: says("spec.selector: it has")},
		{name: "curly quotes", text: svc("selector: {app: “web”}"), errors: says("curly quote")},
		{name: "merge below a field", text: svc(port80 + ", <<: {ports: [{port: 81}]}"), errors: says("move any << to the top")},
		{name: "merge below other fields", text: svc(port80+", <<: {type: ClusterIP}") + oneEndpoint, want: web(nil)},
		{name: "duplicate in a JSON stream", text: jsonEndpoints + replace(jsonService, `"port": 80`, `"port": 80, "port": 81`), errors: says(`"spec.ports[0].port" is given twice`)},
		{
			name: "duplicate in a later list", errors: says(`line 11: the field "type"`),
			text: oneEndpoint + "---\nkind: List\nitems:\n- {kind: Secret, a: 1, a: 2}\n- {apiVersion: v1, kind: Service, metadata: {name: web},\n  spec: {type: a, type: b}}",
		},
		{name: "whole fraction", text: svc(`ports: [{port: 80.0}]`) + oneEndpoint, want: web(nil)},
		{name: "merged keys yield", text: svc(`<<: [{ports: [{port: 81}]}, {type: ClusterIP}], `+port80) + oneEndpoint, want: web(nil)},
		{name: "merged keys count", text: svc(`<<: {`+port80+`}`) + oneEndpoint, want: web(nil)},
		{name: "merged twice", text: svc(`<<: [&a {`+port80+`}, *a]`) + oneEndpoint, want: web(nil)},
		{name: "unknown", text: svc("ports: [{port: 80, targetport: 1}]") + oneEndpoint, want: web(nil), warnings: says(`document 1 (Service "web"), spec.ports[0].targetport:`)},
		{name: "duplicate", text: svc("ports: [{port: 80, port: 81}]"), errors: says(`line 5: the field "port" is given twice`)},
		{name: "duplicate in JSON", text: "[\n" + replace(jsonService, `"port": 80`, `"port": 80, "port": 81`) + "]", errors: says(`line 2: the field "port"`)},
		{name: "duplicate annotation", text: annotated("a: b, a: c", port80), errors: says(`line 4: the field "a"`)},
		{name: "octal, as for kubectl", text: svc("ports: [{port: 0120}]") + oneEndpoint, want: web(nil)},
		{name: "overflow", text: svc("ports: [{port: 80, targetPort: 4294967376}]"), errors: says("spec.ports.targetPort")},
		{name: "not a list", text: svc("ports: {port: 80}"), errors: says("Write a list")},
		{name: "not a mapping", text: svc("selector: hunter2"), errors: says("Write a mapping")},
		{name: "not a boolean", text: svc("publishNotReadyAddresses: 2"), errors: says("Write true or false")},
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
		{name: "long text repeated", text: "kind: ConfigMap\na: &a " + strings.Repeat("x", 600_000) + "\nb: [*a, *a]", errors: says("more than 1 MiB")},
		{name: "alias cycle", text: "&a [*a]", errors: says("aliases")},
		{name: "nested lists", text: strings.Repeat("[", 5000) + strings.Repeat("]", 5000), errors: says("too deeply")},
		{
			name: "a flood of errors", text: svc(port80) + endpoints("{addresses: ["+repeat(500, func(int) string { return "{ip: x}" })+"]}"),
			errors: append(slices.Repeat(says("not an IP address"), 20), "Only the first 20"),
		},
	})
}
