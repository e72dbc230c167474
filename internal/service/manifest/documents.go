package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"terraform.local/local/terraform-provider-bay/internal/service"
)

// maxAliasBytes limits what YAML aliases repeat. The library limits only the number of nodes.
const maxAliasBytes = 1 << 20

// errConversion stands for the errors of Kubernetes' decoder, which may quote a Secret.
var errConversion = errors.New("the YAML cannot be converted to JSON. Render any {{ template }}, put --- alone on a line, and save the file with LF or CRLF line endings")

// document is one object or a list of them.
type document struct {
	origin Origin
	json   []byte
}

// documents splits text and converts it to JSON as kubectl does. It returns nothing after an error.
func documents(r *report, text string) (all []document) {
	if len(text) > service.MaxManifestBytes {
		r.errorf(wholeManifest, "Manifest too large", "it has %d bytes, and the limit is %d MiB. Keep only the Service, its endpoints and its workload.",
			len(text), service.MaxManifestBytes>>20)
		return nil
	}
	text, _ = unicode.UTF8BOM.NewDecoder().String(text)
	count, notYAML := checkYAML(r, text)
	// A JSON stream is not YAML. YAMLOrJSONDecoder reads one too, but may go on to YAML that checkYAML has not reached.
	var decoder interface{ Decode(any) error } = utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	if notYAML != nil {
		decoder = json.NewDecoder(strings.NewReader(text))
	}
	for !r.failed() {
		var value json.RawMessage
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF) && len(all) >= count: // it drops a document whose --- does not follow an LF
			return all
		case errors.As(err, &syntax) && notYAML != nil && utilyaml.IsJSONBuffer([]byte(text)):
			r.errorf(wholeManifest, "Unreadable manifest", "as JSON, it is invalid near line %d: check the commas there. As YAML: %s.",
				1+strings.Count(text[:syntax.Offset-1], "\n"), notYAML)
		case err != nil:
			r.errorf(wholeManifest, "Unreadable manifest", "%s.", cmp.Or(notYAML, errConversion))
		case len(value) > 0:
			all = append(all, document{Origin(fmt.Sprintf("document %d", len(all)+1)), value})
		}
	}
	return nil
}

// checkYAML reports what the conversion to JSON would hide, and counts the documents that are not empty.
func checkYAML(r *report, text string) (count int, err error) {
	for decoder, budget := yaml.NewDecoder(strings.NewReader(text)), maxAliasBytes; ; {
		var tree yaml.Node
		switch err := decoder.Decode(&tree); {
		case errors.Is(err, io.EOF):
			return count, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // the parser's only message that quotes the text
			return count, errors.New("a value begins with *, but there is no such anchor. Put the value in quotes, or define the anchor")
		case err != nil:
			return count, fmt.Errorf("%w. Check the colons, brackets and quotes there, use spaces for tabs and no-break spaces, do not indent ---, "+
				"remove any Markdown fence or // comment, and save the file as UTF-8", err)
		case !chargeAliases(&tree, false, &budget):
			return count, fmt.Errorf("YAML aliases (*name) refer to themselves or repeat more than %d MiB. Write the values out", maxAliasBytes>>20)
		case tree.Content[0].Tag != "!!null":
			count++
			checkKeys(r, &tree, "")
		}
	}
}

// chargeAliases takes what aliases repeat from the budget, and reports whether that is enough.
func chargeAliases(n *yaml.Node, aliased bool, budget *int) bool {
	if aliased {
		*budget -= len(n.Value) + len(", ")
	}
	ok := *budget >= 0 && (n.Alias == nil || chargeAliases(n.Alias, true, budget))
	for _, child := range n.Content {
		ok = ok && chargeAliases(child, aliased, budget)
	}
	return ok
}

// typeFields may repeat in no kind, since a Service may hide behind a lost separator.
var typeFields = regexp.MustCompile(`^(apiVersion|kind|items)$`)

// checkKeys reports repeated keys. kind is that of the object around n, or empty outside those that are read.
func checkKeys(r *report, n *yaml.Node, kind string) {
	if n = cmp.Or(n.Alias, n); n.Kind != yaml.MappingNode {
		for _, child := range n.Content {
			checkKeys(r, child, kind)
		}
		return
	}
	for i := 0; i < len(n.Content) && kind == ""; i += 2 {
		if n.Content[i].Value == "kind" {
			kind = intendedKind(strings.TrimSuffix(n.Content[i+1].Value, "List"))
		}
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		// Against YAML's rules, kubectl lets << override the fields above it, so what it merges counts as repeated.
		names := map[string]yaml.Node{key.Value: {}}
		if key.Tag == "!!merge" {
			_ = (&yaml.Node{Kind: yaml.MappingNode, Content: n.Content[i : i+2]}).Decode(&names)
		}
		for _, name := range slices.Sorted(maps.Keys(names)) {
			if seen[name] {
				r.duplicate(Origin(fmt.Sprintf("line %d", key.Line)), kind, name)
			}
		}
		seen[key.Value] = key.Tag != "!!merge"
		if kind != "" || key.Value == "items" {
			checkKeys(r, value, kind)
		}
	}
}

func (r *report) duplicate(at Origin, kind, field string) {
	const summary, advice = "Duplicate field in the manifest", "Keep one, move any << to the top of its mapping or, if another object begins here, put a line of --- before it."
	if typeFields.MatchString(field) || kind != "" && !isWorkload(kind) {
		r.errorf(at, summary, "the field %.200q is given twice. %s", field, advice)
	} else if kind != "" {
		// Charts often repeat a label, and must work unedited.
		r.warnf(at, summary, "the field %.200q is given twice, and the last is used. %s", field, advice)
	}
}
