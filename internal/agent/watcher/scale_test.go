package watcher

import (
	"fmt"
	"net/netip"
	"runtime"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

const (
	largeNodes, largeServices, largeNamespaces = 1000, 1000, 100
	servicesEach                               = largeServices / largeNamespaces
	// nodesEach is how many nodes a namespace has to itself.
	nodesEach = largeNodes / largeNamespaces
)

// BenchmarkResync is five minutes in which nothing changes, in a cluster of 1,000 nodes and 1,000 Services.
func BenchmarkResync(b *testing.B) {
	for _, pods := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			api := newStore()
			cfg := simcloud.Config{PageSize: 1000, Quotas: map[string]int{"instances": -1, "cores": -1, "ram": -1, "port": -1}}
			f := fixtureOn(b, cfg, api, netip.MustParsePrefix("10.0.0.0/21"), lo.Times(largeNodes, func(i int) string { return fmt.Sprint("t", i) }))
			f.config.PortsPerNode = 110
			f.restart()
			f.populate(pods)
			from := len(f.Calls())
			for b.Loop() {
				f.skipped += resync
				_, err := f.round(b.Context())
				f.check(err)
				_, err = f.w.collectOrphans(b.Context(), reconcile.Request{})
				f.check(err)
			}
			f.equal("writes", f.writes(from), []string(nil))
			for service, calls := range lo.CountValuesBy(f.Calls()[from:], func(c simcloud.Call) string { return c.Service }) {
				b.ReportMetric(float64(calls)/float64(b.N), service+"-calls/op")
			}
			b.ReportMetric(megabytesFreedBy(f.restart), "own-MB")
			b.ReportMetric(megabytesFreedBy(func() { *api = *newStore() }), "cached-MB")
		})
	}
}

// populate gives each Service its share of the pods, and returns when the watcher has come to rest.
func (f *fixture) populate(pods int) {
	backends := make([][]*corev1.Pod, largeServices)
	for i := range largeNamespaces {
		f.namespace(fmt.Sprint("team-", i))
	}
	for i := range pods {
		service, replica := i%largeServices, i/largeServices
		team := service / servicesEach
		backends[service] = append(backends[service], f.pod(fmt.Sprint("team-", team), fmt.Sprint("web-", i), fmt.Sprint("t", team*nodesEach+(service+replica)%nodesEach)))
	}
	f.settle()
	address := netip.MustParseAddr("10.254.128.0") // amphorae take the first ones
	for i, pods := range backends {
		address = address.Next()
		named := metav1.ObjectMeta{Namespace: pods[0].Namespace, Name: fmt.Sprint("web-", i)}
		s := &corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeClusterIP, ClusterIP: address.String(), Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(dbPort)}},
		}}
		named.Labels = map[string]string{discoveryv1.LabelServiceName: s.Name}
		f.create(s, &discoveryv1.EndpointSlice{
			ObjectMeta: named, AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(dbPort))}},
			Endpoints: lo.Map(pods, func(p *corev1.Pod, _ int) discoveryv1.Endpoint {
				return discoveryv1.Endpoint{Addresses: []string{f.bound(p).Address.Addr().String()}}
			}),
		})
	}
	// Ports for pods that might have come are given up by then.
	f.after(2 * warmFor)
	f.after(resync)
	f.equal("load balancers", f.made("loadbalancer"), largeServices)
}

// megabytesFreedBy tells a part's memory from that of the simulated cloud, which is in the same process.
func megabytesFreedBy(drop func()) float64 {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool lasts for two
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	before := heap()
	drop()
	return before - heap()
}
