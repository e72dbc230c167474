// Package manifest reads a Kubernetes Service from YAML or JSON into a service.Service.
package manifest

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/phrase"
	"terraform.local/local/terraform-provider-bay/internal/service"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Beside is what stands beside a manifest, and bears on how it is read.
type Beside struct {
	// Service picks one of several, as name or namespace/name.
	Service string
	// With Override, Endpoints replace the manifest's.
	Endpoints []netip.Addr
	Override  bool
	// NodePorts fills in node ports, by a port's name or number. With NodePortsPending they are not all known yet.
	NodePorts        map[string]int32
	NodePortsPending bool
}

// Parse reads a Service in YAML or JSON text. After an error the Service is zero.
func Parse(text string, beside Beside) (service.Service, spec.Problems) {
	r := readAll(text, beside.Override)
	if !r.failed() {
		r.chooseService(beside.Service)
	}
	if !r.failed() {
		r.fillNodePorts(beside)
	}
	if r.failed() {
		return service.Service{}, r.problems
	}
	s := convert(r.report, r.objects, beside.Endpoints, beside.Override)
	return s, r.problems
}

func readAll(text string, override bool) *reader {
	r := &reader{report: &report{}, override: override}
	for _, d := range documents(r.report, text) {
		r.read(d, metav1.TypeMeta{})
	}
	if slices.ContainsFunc(r.services, func(s Object[corev1.Service]) bool { return IngressOf(&s.Value) != "" }) {
		r.objects.Backends = r.services
		r.objects.Ingresses = lo.Map(r.ingresses, func(d document, _ int) Object[networkingv1.Ingress] { return decode[networkingv1.Ingress](r.report, d) })
	}
	return r
}

// Convert is Parse for objects that have been read already.
func Convert(objects Objects, endpoints []netip.Addr, override bool) (service.Service, spec.Problems) {
	r := &report{}
	return convert(r, objects, endpoints, override), r.problems
}

// Same reports whether two manifests mean the same, whatever arguments stand beside them.
func Same(a, b string) bool {
	same := func(override bool) bool { return reflect.DeepEqual(meanings(a, override), meanings(b, override)) }
	return same(false) && same(true)
}

// meanings has each of a manifest's Services, with its type, and a stand-in for every node port that it lacks.
func meanings(text string, override bool) map[string]service.Service {
	r, all := readAll(text, override), map[string]service.Service{}
	for _, r.objects.Service = range r.services {
		if s := r.objects.Service.Value; !r.failed() && (len(r.services) == 1 || !isAPIServer(s)) {
			r.fillNodePorts(Beside{Override: override, NodePortsPending: true})
			key := qualified(s) + " " + string(cmp.Or(s.Spec.Type, corev1.ServiceTypeClusterIP))
			all[key] = convert(&report{}, r.objects, []netip.Addr{netip.MustParseAddr("192.0.2.1")}, override)
		}
	}
	return all
}

func qualified(s corev1.Service) string { return namespace(s.ObjectMeta) + "/" + s.Name }

func (r *reader) chooseService(name string) {
	services := r.services
	balanced, _ := partition(services, func(s corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer })
	// `kubectl get services` prints the API server's own beside the user's.
	_, own := partition(services, isAPIServer)
	switch {
	case name != "" && len(services) > 0:
		if services, _ = partition(services, func(s corev1.Service) bool { return name == s.Name || name == qualified(s) }); len(services) == 0 {
			r.errorf(wholeManifest, "No such Service in the manifest", "none is named %.253q. Set manifest_service to the name of one of: %s.", name, origins(r.services))
			return
		}
	case len(own) == 1:
		services = own
	case len(balanced) == 1:
		services = balanced
	}
	switch len(services) {
	case 0:
		r.errorf(wholeManifest, "No Service in the manifest", "no document has apiVersion: v1 and kind: Service. Add one.")
	case 1:
		r.objects.Service = services[0]
	default:
		r.errorf(wholeManifest, "Several Services in the manifest",
			"it has %d Services: %s. Pick one with manifest_service, as name or namespace/name.", len(services), origins(services))
	}
}

func isAPIServer(s corev1.Service) bool { return qualified(s) == "default/kubernetes" }

// origins lists the first few objects for a message.
func origins[T any](objects []Object[T]) string {
	return phrase.Some(lo.Map(objects, func(o Object[T], _ int) Origin { return o.Origin }))
}
