package manifest

import (
	"cmp"
	"encoding/json"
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

var (
	kindSyntax = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)
	// typeFields are linted in every kind, since a Service may hide behind a lost separator.
	typeFields = regexp.MustCompile(`^(apiVersion|kind)$`)
	listFields = regexp.MustCompile(`^items$`)
)

// reader sorts documents by kind, and decodes those that bear on a Service.
type reader struct {
	*report
	override bool
	services []Object[corev1.Service]
	objects  Objects
}

// read takes one document. The items of a typed list have their type implied.
func (r *reader) read(d document, implied metav1.TypeMeta) {
	switch {
	case string(d.json) == "null" || string(d.json) == "{}":
		return
	case d.json[0] == '[':
		var items []json.RawMessage
		var trees []yaml.Node
		_, _ = json.Unmarshal(d.json, &items), d.tree.Decode(&trees)
		r.readItems(d, items, trees, implied)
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
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	var trees struct{ Items []yaml.Node }
	if d.unmarshal(r.report, &list, listFields) {
		_ = d.tree.Decode(&trees)
		r.readItems(d, list.Items, trees.Items, metav1.TypeMeta{Kind: item, APIVersion: apiVersions[item]})
	}
}

func (r *reader) readItems(list document, items []json.RawMessage, trees []yaml.Node, implied metav1.TypeMeta) {
	// Each level lengthens every origin below it.
	if strings.Count(string(list.origin), ",") > 8 {
		r.errorf(list.origin, "Not a Kubernetes object", "lists are nested too deeply. Put the objects in one list.")
		return
	}
	for i, item := range items {
		d := document{origin: list.origin.at("item %d", i+1), json: item, offset: list.offset}
		if i < len(trees) {
			d.tree = trees[i]
		}
		r.read(d, implied)
	}
}

// typeOf reports false for a document that is invalid or of another API group.
func (r *reader) typeOf(d document, implied metav1.TypeMeta) (t metav1.TypeMeta, ok bool) {
	if !d.unmarshal(r.report, &t, typeFields) {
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
	return t, !grouped || !strings.Contains(group, ".") || group == discoveryv1.GroupName
}

func (r *reader) readObject(d document, t metav1.TypeMeta) {
	kind := intendedKind(t.Kind)
	if kind == "" || r.override && kind != "Service" {
		return
	}
	var named struct{ Metadata struct{ Name string } }
	if _ = json.Unmarshal(d.json, &named); named.Metadata.Name != "" {
		d.origin += Origin(fmt.Sprintf(" (%s %.253q)", kind, named.Metadata.Name))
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
