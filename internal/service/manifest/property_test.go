package manifest_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/service/manifest"
)

// shuffledManifest draws its content from one source and its order from another.
func shuffledManifest(content, order *rand.Rand) string {
	shuffle := func(separator string, items ...string) string {
		order.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		return strings.Join(items, separator)
	}
	some := func(most int, item func(int) string) string {
		items := make([]string, 1+content.IntN(most))
		for i := range items {
			items[i] = item(i)
		}
		return shuffle(", ", items...)
	}
	ports := func(base int) string {
		return some(6, func(i int) string {
			return fmt.Sprintf("{name: p%d, port: %d, protocol: %s}", i, base+i/2, []string{"TCP", "UDP"}[i%2])
		})
	}
	sources := some(4, func(int) string { return fmt.Sprintf("10.%d.0.0/%d", content.IntN(3), 8+content.IntN(9)) })
	documents := []string{
		svc(selector + ", ports: [" + ports(80) + "], loadBalancerSourceRanges: [" + sources + "]"),
		workload("Pod", tcpProbe), workload("Deployment", fmt.Sprintf("{tcpSocket: {port: %d}}", 8080+content.IntN(2))),
	}
	for i := range content.IntN(4) {
		documents = append(documents, slice(fmt.Sprint("s", i), "IPv4", ports(8080+content.IntN(2)), some(8, func(int) string {
			return fmt.Sprintf("{addresses: [10.0.0.%d], conditions: {ready: %t}}", 1+content.IntN(12), content.IntN(4) > 0)
		})))
	}
	documents = append(documents, endpoints(some(3, func(int) string {
		addresses := some(5, func(int) string { return fmt.Sprintf("{ip: 10.0.1.%d}", 1+content.IntN(6)) })
		return "{addresses: [" + addresses + "], ports: [" + ports(8080+content.IntN(2)) + "]}"
	})))
	return shuffle("", documents...)
}

func TestOrderDoesNotMatter(t *testing.T) {
	for seed := range uint64(100) {
		var first service.Service
		for order := range uint64(5) {
			text := shuffledManifest(rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1+order)))
			got, problems := manifest.Parse(text, manifest.Beside{})
			if problems.HasError() {
				t.Fatalf("seed %d: %v", seed, problems)
			}
			if order == 0 {
				first = got
			} else if d := diff(first, got); d != "" {
				t.Fatalf("seed %d, order %d:\n%s\n%s", seed, order, d, text)
			}
		}
	}
}

func TestParseSortsWithoutChangingItsArguments(t *testing.T) {
	const text = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: b, port: 81}, {name: a, port: 80}]}}`
	given := addrs("10.0.0.2 10.0.0.1")
	got, problems := manifest.Parse(text, manifest.Beside{Endpoints: given, Override: true})
	want := service.Service{
		Name: "web", Addresses: addrs("10.0.0.1 10.0.0.2"),
		Ports: []service.Port{tcp("a", 80, "10.0.0.1:80 10.0.0.2:80"), tcp("b", 81, "10.0.0.1:81 10.0.0.2:81")},
	}
	if d := diff(want, got) + diff(addrs("10.0.0.2 10.0.0.1"), given); d != "" || len(problems) > 0 {
		t.Errorf("%v\n%s", problems, d)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"reference.yaml", "reference.json", "application.yaml"} {
		f.Add(sample(f, name), false)
	}
	f.Add(with(internal+", "+ranges, "<<: &a {clusterIP: 10.0.0.5}, selector: *a"), true)
	f.Add(with("LB/health-monitor-delay: '3'", selector)+workload("Pod", tcpProbe), false)
	f.Add(jsonService+jsonEndpoints, false)
	f.Add("&a [*a]", false)
	f.Fuzz(func(t *testing.T, text string, override bool) {
		got, problems := manifest.Parse(text, manifest.Beside{Endpoints: addrs("10.0.0.9"), Override: override})
		again, sameProblems := manifest.Parse(text, manifest.Beside{Endpoints: addrs("10.0.0.9"), Override: override})
		if d := diff(got, again) + diff(problems, sameProblems); d != "" {
			t.Fatalf("two readings differ:\n%s", d)
		}
		if problems.HasError() {
			if d := diff(service.Service{}, got); d != "" {
				t.Fatalf("a service beside an error:\n%s", d)
			}
			return
		}
		if len(got.Ports) == 0 && !got.Headless || !slices.IsSortedFunc(got.Addresses, netip.Addr.Compare) {
			t.Fatalf("malformed: %+v", got)
		}
		for _, p := range got.Ports {
			strange := func(to netip.AddrPort) bool { return to.Port() == 0 || !slices.Contains(got.Addresses, to.Addr()) }
			if p.Number < 1 || p.Number > 65535 || slices.ContainsFunc(p.Targets, strange) {
				t.Fatalf("malformed port: %+v", p)
			}
		}
	})
}
