package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsjson "sigs.k8s.io/json"
)

// apiVersions has the kinds that are read.
var apiVersions = map[string]string{
	"Service":       "v1",
	"Endpoints":     "v1",
	"EndpointSlice": "discovery.k8s.io/v1",
	"Ingress":       "networking.k8s.io/v1",
	"Pod":           "v1",
	"Deployment":    "apps/v1",
	"StatefulSet":   "apps/v1",
	"DaemonSet":     "apps/v1",
	"ReplicaSet":    "apps/v1",
}

func isWorkload(kind string) bool { return kind == "Pod" || apiVersions[kind] == "apps/v1" }

var kindSyntax = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// reader sorts documents by kind, and decodes those that bear on a Service.
type reader struct {
	*report
	override bool
	services []Object[corev1.Service]
	// ingresses are decoded only for a Service that names one.
	ingresses []document
	objects   Objects
}

// read takes one document. The items of a typed list have their type implied.
func (r *reader) read(d document, implied metav1.TypeMeta) {
	switch {
	case string(d.json) == "null" || string(d.json) == "{}":
		return
	case d.json[0] == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(d.json, &items)
		r.readItems(d, items, implied)
		return
	case d.json[0] != '{':
		r.errorf(d.origin, "Not a Kubernetes object",
			"this is plain text, not an object with apiVersion and kind. Remove it or, if it is a file's name, pass file(\"...\") instead.")
		return
	}
	t, ok := r.typeOf(d, implied)
	if !ok {
		return
	}
	item, isList := strings.CutSuffix(t.Kind, "List")
	if !isList || item != "" && apiVersions[item] == "" {
		r.readObject(d, t)
		return
	}
	list, _, _ := unmarshal[struct {
		Items []json.RawMessage `json:"items"`
	}](r.report, d)
	r.readItems(d, list.Items, metav1.TypeMeta{Kind: item, APIVersion: apiVersions[item]})
}

func (r *reader) readItems(list document, items []json.RawMessage, implied metav1.TypeMeta) {
	// Each level lengthens every origin below it.
	if strings.Count(string(list.origin), ",") > 8 {
		r.errorf(list.origin, "Not a Kubernetes object", "lists are nested too deeply. Put the objects in one list.")
		return
	}
	for i, item := range items {
		r.read(document{list.origin.at("item %d", i+1), item}, implied)
	}
}

// typeOf reports false for a document that is invalid or of another API group.
func (r *reader) typeOf(d document, implied metav1.TypeMeta) (t metav1.TypeMeta, ok bool) {
	if t, _, ok = unmarshal[metav1.TypeMeta](r.report, d); !ok {
		return t, false
	}
	t.Kind, t.APIVersion = cmp.Or(t.Kind, implied.Kind), cmp.Or(t.APIVersion, implied.APIVersion)
	if t.Kind == "" {
		r.errorf(d.origin.at("kind"), "Not a Kubernetes object", "the object has no kind. Add the field, spelt in lower case, or remove the object.")
		return t, false
	}
	if !kindSyntax.MatchString(t.Kind) {
		r.errorf(d.origin.at("kind"), "Misspelt kind", "the kind is not one plain word. Write it in ASCII letters and digits only.")
		return t, false
	}
	// The group of a custom resource always has a dot.
	group, _, grouped := strings.Cut(t.APIVersion, "/")
	return t, !grouped || !strings.Contains(group, ".") || group == discoveryv1.GroupName || (group == networkingv1.GroupName && strings.HasPrefix(t.Kind, "Ingress"))
}

func (r *reader) readObject(d document, t metav1.TypeMeta) {
	kind := intendedKind(t.Kind)
	if kind == "" || r.override && kind != "Service" && kind != "Ingress" {
		return
	}
	var named struct{ Metadata struct{ Name string } }
	if _ = json.Unmarshal(d.json, &named); named.Metadata.Name != "" {
		d.origin += Origin(fmt.Sprintf(" (%s %.253q)", kind, named.Metadata.Name))
	} else {
		d.origin += Origin(" (" + kind + ")")
	}
	if kind == "Ingress" {
		if t.APIVersion == apiVersions[kind] {
			r.ingresses = append(r.ingresses, d)
		}
		return
	}
	// JSON that is not also YAML still has its repeated fields here, and escapes that unmarshal cannot convert.
	var fields any
	duplicates, _ := sigsjson.UnmarshalStrict(d.json, &fields, sigsjson.DisallowDuplicateFields)
	d.json, _ = json.Marshal(fields)
	for _, field := range fieldPaths(duplicates) {
		r.duplicate(d.origin, kind, field)
	}
	switch {
	case isWorkload(kind):
		r.readWorkload(d, kind)
	case t.Kind != kind:
		r.errorf(d.origin.at("kind"), "Misspelt kind", "Kubernetes has no kind %q. Write %s.", t.Kind, kind)
	case t.APIVersion != apiVersions[kind]:
		r.errorf(d.origin.at("apiVersion"), "Unsupported apiVersion", "%.80q is not the version that is read. Write apiVersion: %s.", t.APIVersion, apiVersions[kind])
	case kind == "Service":
		s := decode[corev1.Service](r.report, d)
		r.requireASCII(d.origin.at("spec.selector"), s.Value.Spec.Selector)
		r.requireASCII(d.origin.at("metadata.annotations"), slices.Collect(maps.Keys(s.Value.Annotations)))
		r.services = append(r.services, s)
	case kind == "Endpoints":
		r.objects.Endpoints = append(r.objects.Endpoints, decode[Endpoints](r.report, d))
	default:
		r.objects.Slices = append(r.objects.Slices, decode[discoveryv1.EndpointSlice](r.report, d))
	}
}

// intendedKind sees through case and plurals, lest "Endpoint" pass for some other kind.
func intendedKind(written string) string {
	for kind := range apiVersions {
		if strings.TrimSuffix(strings.ToLower(written), "s") == strings.TrimSuffix(strings.ToLower(kind), "s") {
			return kind
		}
	}
	return ""
}
