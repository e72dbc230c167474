package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// apiVersions has the kinds that are read.
var apiVersions = map[string]string{
	"Service":       "v1",
	"Endpoints":     "v1",
	"EndpointSlice": "discovery.k8s.io/v1",
	"Pod":           "v1",
	"Deployment":    "apps/v1",
	"StatefulSet":   "apps/v1",
	"DaemonSet":     "apps/v1",
	"ReplicaSet":    "apps/v1",
}

var kindSyntax = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// reader sorts documents by kind, and decodes those that bear on a Service.
type reader struct {
	*report
	override bool
	services []Object[corev1.Service]
	objects  Objects
}

// read takes one document. The items of a typed list have their type implied.
func (r *reader) read(d document, implied metav1.TypeMeta) {
	d.root = resolve(d.root)
	switch {
	case isNull(d.root) || d.root.Kind == yaml.MappingNode && len(d.root.Content) == 0:
		return
	case d.root.Kind == yaml.SequenceNode:
		r.readItems(d.origin, d.root, implied)
		return
	case d.root.Kind != yaml.MappingNode:
		r.errorf(d.origin.at("line %d", d.root.Line), "Not a Kubernetes object",
			"this is plain text, not an object with apiVersion and kind. Remove it or, if it is a file's name, pass file(\"...\") instead.")
		return
	}
	t, ok := r.typeOf(d, implied)
	if !ok {
		return
	}
	if item, isList := strings.CutSuffix(t.Kind, "List"); isList && (item == "" || apiVersions[item] != "") {
		items := lookup(d.root, "items")
		if items.Kind != yaml.SequenceNode && !isNull(items) {
			r.errorf(d.origin.at("items"), "Invalid value in the manifest", "the items of a %s are not a list. Begin each with a dash.", t.Kind)
			return
		}
		r.readItems(d.origin, items, metav1.TypeMeta{Kind: item, APIVersion: apiVersions[item]})
		return
	}
	r.readObject(d, t)
}

func (r *reader) readItems(list Origin, items *yaml.Node, implied metav1.TypeMeta) {
	for i, item := range items.Content {
		// Each level lengthens every origin below it.
		if strings.Count(string(list), ",") > 8 {
			r.errorf(list, "Not a Kubernetes object", "lists are nested too deeply. Put the objects in one list.")
			return
		}
		r.read(document{list.at("item %d", i+1), item}, implied)
	}
}

// typeOf reports false for a document that is faulty or of someone else's API group.
func (r *reader) typeOf(d document, implied metav1.TypeMeta) (metav1.TypeMeta, bool) {
	// In any kind, since a Service may hide behind a lost separator.
	for _, e := range entries(d.root) {
		if e.repeated && (e.key == "kind" || e.key == "apiVersion" || e.key == "items") {
			r.errorf(d.origin.at("%s (line %d)", e.key, e.line), "Duplicate field in the manifest",
				"the field is given twice. Keep one or, if another object begins here, put a line of --- before it.")
			return metav1.TypeMeta{}, false
		}
	}
	t := metav1.TypeMeta{
		Kind:       cmp.Or(lookup(d.root, "kind").Value, implied.Kind),
		APIVersion: cmp.Or(lookup(d.root, "apiVersion").Value, implied.APIVersion),
	}
	if t.Kind == "" {
		r.errorf(d.origin.at("kind"), "Not a Kubernetes object", "the object at line %d has no kind. Add the field, spelt in lower case, or remove the object.", d.root.Line)
		return t, false
	}
	if !kindSyntax.MatchString(t.Kind) {
		r.errorf(d.origin.at("kind"), "Misspelt kind", "the kind of the object at line %d is not one plain word. Write it in ASCII letters and digits only.", d.root.Line)
		return t, false
	}
	// The group of a custom resource always has a dot.
	group, _, grouped := strings.Cut(t.APIVersion, "/")
	return t, !grouped || !strings.Contains(group, ".") || group == discoveryv1.GroupName
}

func (r *reader) readObject(d document, t metav1.TypeMeta) {
	kind := intendedKind(t.Kind)
	if kind == "" || r.override && kind != "Service" {
		return
	}
	if name := lookup(d.root, "metadata", "name").Value; name != "" {
		d.origin += Origin(fmt.Sprintf(" (%s %.253q)", kind, name))
	} else {
		d.origin += Origin(" (" + kind + ")")
	}
	switch {
	case kind != "Service" && kind != "Endpoints" && kind != "EndpointSlice":
		r.readWorkload(d, kind)
	case t.Kind != kind:
		r.errorf(d.origin.at("kind"), "Misspelt kind", "Kubernetes has no kind %q. Write %s.", t.Kind, kind)
	case t.APIVersion != apiVersions[kind]:
		r.errorf(d.origin.at("apiVersion"), "Unsupported apiVersion", "%.80q is not the version that is read. Write apiVersion: %s.", t.APIVersion, apiVersions[kind])
	case kind == "Service":
		r.services = append(r.services, decode[corev1.Service](r.report, d))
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
