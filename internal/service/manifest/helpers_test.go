package manifest_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func each[T any](parse func(string) T, words string) (all []T) {
	for _, word := range strings.Fields(words) {
		all = append(all, parse(word))
	}
	return all
}

func addrs(words string) []netip.Addr { return each(netip.MustParseAddr, words) }

func tcp(name string, number int, targets string) service.Port {
	return service.Port{Name: name, Protocol: service.TCP, Number: number, Targets: each(netip.MustParseAddrPort, targets)}
}

// These write documents about a Service named web, each with its separator.

func svc(spec string) string { return annotated("", spec) }

func annotated(annotations, spec string) string {
	annotations = strings.ReplaceAll(annotations, "LB/", "loadbalancer.openstack.org/")
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {%s}}\nspec: {%s}\n", annotations, spec)
}

func endpoints(subsets string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Endpoints\nmetadata: {name: web}\nsubsets: [%s]\n", subsets)
}

func slice(name, family, ports, endpoints string) string {
	return fmt.Sprintf("---\napiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\nmetadata: {name: %s, labels: {kubernetes.io/service-name: web}}\n"+
		"addressType: %s\nports: [%s]\nendpoints: [%s]\n", name, family, ports, endpoints)
}

func replace(text, old, with string) string {
	if !strings.Contains(text, old) {
		panic("no " + old + " in " + text)
	}
	return strings.ReplaceAll(text, old, with)
}

func repeat(n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

const port80 = "ports: [{port: 80}]"

var oneEndpoint = endpoints("{addresses: [{ip: 10.0.0.1}], ports: [{port: 8080}]}")

// web is svc(port80) with oneEndpoint, after a change.
func web(change func(*service.Service)) service.Service {
	s := service.Service{Name: "web", Ports: []service.Port{tcp("", 80, "10.0.0.1:8080")}, Addresses: addrs("10.0.0.1")}
	if change != nil {
		change(&s)
	}
	return s
}

func diff(want, got any) string {
	return cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.AddrPort{}, netip.Prefix{}), cmpopts.IgnoreFields(service.Service{}, "ToPods", "SharedWith"))
}

type parseCase struct {
	name, text string
	// override, unless nil, is the endpoints argument.
	override []netip.Addr
	want     service.Service
	// errors and warnings have a part of each one's detail, in order.
	errors, warnings []string
}

func says(parts ...string) []string { return parts }

func run(t *testing.T, cases []parseCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, problems := manifest.Parse(c.text, manifest.Beside{Endpoints: c.override, Override: c.override != nil})
			if d := diff(c.want, got); d != "" {
				t.Errorf("service (-want +got):\n%s", d)
			}
			expect(t, problems, false, c.errors)
			expect(t, problems, true, c.warnings)
		})
	}
}

func expect(t *testing.T, problems spec.Problems, warning bool, parts []string) {
	t.Helper()
	var details []string
	for _, p := range problems {
		if p.Path.String() != "manifest" || strings.Contains(p.Detail, "hunter2") || strings.Contains(p.Detail, "%!") {
			t.Errorf("misplaced, indiscreet or garbled: %+v", p)
		}
		if p.Warning == warning {
			details = append(details, p.Detail)
		}
	}
	if len(details) != len(parts) {
		t.Fatalf("warning=%t: got %q, want %q", warning, details, parts)
	}
	for i, part := range parts {
		if !strings.Contains(details[i], part) {
			t.Errorf("%q lacks %q", details[i], part)
		}
	}
}
