package manifest

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"

	"github.com/samber/lo"
	discoveryv1 "k8s.io/api/discovery/v1"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// NoEndpoints is the summary of the warning that nothing will answer.
const NoEndpoints = "Service without endpoints"

// readEndpoints finds the Service's own Endpoints and slices, and takes its targets from them.
func (c *converter) readEndpoints() {
	endpoints, strayEndpoints := partition(c.Endpoints, func(e Endpoints) bool {
		return e.Name == c.meta.Name && c.beside(e.ObjectMeta)
	})
	ownSlices, straySlices := partition(c.Slices, func(s discoveryv1.EndpointSlice) bool {
		name, labelled := s.Labels[discoveryv1.LabelServiceName]
		return labelled && name == c.meta.Name && c.beside(s.ObjectMeta)
	})
	rejectDuplicates(c.report, endpoints, func(Endpoints) string { return "the same" })
	rejectDuplicates(c.report, ownSlices, func(s discoveryv1.EndpointSlice) string { return s.Name })

	switch {
	case len(ownSlices) > 0:
		chosen := c.fromSlices(ownSlices)
		c.adopt(chosen)
		if len(endpoints) > 0 && !c.failed() {
			c.compare(endpoints[0], chosen)
		}
	case len(endpoints) > 0:
		c.adopt(c.fromEndpoints(c.report, endpoints[0]))
	default:
		if len(strayEndpoints) > 0 {
			c.warnf(Origin(origins(strayEndpoints)).at("metadata"), "Endpoints of another Service",
				"the name or namespace is not the Service's, so the addresses are ignored. To use them, write name: %.253s and namespace: %.253s.", c.meta.Name, namespace(c.meta))
		}
		if len(straySlices) > 0 {
			c.warnf(Origin(origins(straySlices)).at("metadata"), "EndpointSlice of another Service",
				"the label or namespace is not the Service's, so the addresses are ignored. To use them, write the label %s: %.253s and namespace: %.253s.",
				discoveryv1.LabelServiceName, c.meta.Name, namespace(c.meta))
		}
	}
	if len(c.out.Addresses) == 0 && !c.failed() {
		c.warnf(c.Service.Origin, NoEndpoints,
			"it has no ready endpoints, so nothing will answer. Add its Endpoints or EndpointSlices to the manifest, or set the endpoints argument.")
	}
}

func partition[T any](objects []Object[T], belongs func(T) bool) (own, stray []Object[T]) {
	return lo.FilterReject(objects, func(o Object[T], _ int) bool { return belongs(o.Value) })
}

// rejectDuplicates rejects two versions of one object: kubectl would keep the last, and order must not matter.
func rejectDuplicates[T any](r *report, objects []Object[T], identity func(T) string) {
	seen := map[string]Object[T]{}
	for _, o := range objects {
		id := identity(o.Value)
		if first, ok := seen[id]; !ok {
			seen[id] = o
		} else if id != "" && !reflect.DeepEqual(first.Value, o.Value) {
			r.errorf(o.Origin.at("metadata.name"), "Duplicate object in the manifest", "%s has the same name and other content. Merge the two, or keep one.", first.Origin)
		}
	}
}

func (r *report) withinEndpointLimit(at Origin, count int) bool {
	if count > service.MaxEndpoints {
		r.errorf(at, "Too many endpoints", "the Service has more than %d, which is the limit. Split it, or balance over the nodes instead of the pods.", service.MaxEndpoints)
	}
	return count <= service.MaxEndpoints
}

func (c *converter) adopt(b *backends) {
	if c.failed() {
		return
	}
	c.out.ToPods, c.out.DualStack = b.pods, b.dualStack
	c.out.Addresses = slices.SortedFunc(maps.Keys(b.addresses), netip.Addr.Compare)
	for i, p := range c.out.Ports {
		c.out.Ports[i].Targets = slices.SortedFunc(maps.Keys(b.targets[portKey{p.Name, p.Protocol}]), netip.AddrPort.Compare)
		if len(c.out.Ports[i].Targets) == 0 && len(c.out.Addresses) > 0 && !c.out.Headless {
			c.warnf(c.field("spec.ports[%d]", i), "Port without endpoints",
				"no ready endpoint has a %s port with the name %.80q, so nothing will answer on port %d. Give the endpoints' port the same name and protocol.", p.Protocol, p.Name, p.Number)
		}
	}
}

// compare warns if the Endpoints, which the slices overrule, say something else.
func (c *converter) compare(endpoints Object[Endpoints], chosen *backends) {
	var ignored report
	other := c.fromEndpoints(&ignored, endpoints)
	agree := other.agreesWith(chosen, func(netip.Addr) bool { return true })
	// A cluster's Endpoints hold only the first family.
	if chosen.dualStack && len(other.addresses) > 0 {
		agree = agree || other.agreesWith(chosen, netip.Addr.Is4) || other.agreesWith(chosen, netip.Addr.Is6)
	}
	if !agree || ignored.failed() {
		c.warnf(endpoints.Origin.at("subsets"), "Endpoints and EndpointSlices disagree",
			"the ready addresses or ports differ from those of the EndpointSlices, which are used instead. Remove whichever is out of date.")
	}
}
