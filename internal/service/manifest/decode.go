package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsjson "sigs.k8s.io/json"
)

const (
	duplicateField = "Duplicate field in the manifest"
	invalidValue   = "Invalid value in the manifest"
)

var allFields = regexp.MustCompile(``)

// decode reads a whole object, and warns of unknown fields.
func decode[T any](r *report, d document) Object[T] {
	o := Object[T]{Origin: d.origin}
	if d.unmarshal(r, &o.Value, allFields) {
		unknown, _ := sigsjson.UnmarshalStrict(d.json, new(T), sigsjson.DisallowUnknownFields)
		for _, field := range unknown {
			r.warnf(d.origin.at("%.200s", fieldPath(field)), "Unknown field in the manifest",
				"the field is not known and is ignored. Unless it is from a newer Kubernetes, correct its spelling or indentation.")
		}
	}
	return o
}

func fieldPath(strict error) string {
	field, _ := errors.AsType[sigsjson.FieldError](strict)
	return field.FieldPath()
}

// unmarshal decodes as the API server does, after linting the paths that match. Its errors never quote a value.
func (d document) unmarshal(r *report, into any, paths *regexp.Regexp) (ok bool) {
	before := r.errors
	if (linter{r, d, paths}).lint(&d.tree, ""); r.errors > before {
		return false
	}
	duplicates, err := sigsjson.UnmarshalStrict(d.json, into, sigsjson.DisallowDuplicateFields)
	for _, field := range duplicates {
		r.errorf(d.origin.at("%.200s", fieldPath(field)), duplicateField, "the field is given twice. Keep one.")
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.errorf(d.origin.at("%s", mismatch.Field), invalidValue, "a value has the wrong type. Write %s.", describe(mismatch.Type))
	} else if err != nil {
		// Of the types read here, only metav1.Time has errors of its own.
		r.errorf(d.origin, invalidValue, "a timestamp is malformed. Write it as 2024-01-02T15:04:05Z, or remove it.")
	}
	return r.errors == before
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return `a string, with quotes around one such as "true" or "80"`
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return "a list, with a dash before each item"
	case reflect.Struct, reflect.Map:
		return "a mapping, with a space after each colon"
	default:
		return "a whole number in the field's range, without quotes or separators"
	}
}

// linter refuses YAML that the conversion to JSON would silently read otherwise than it looks.
type linter struct {
	*report
	document
	paths *regexp.Regexp
}

var (
	// 0100 is octal to kubectl and decimal to people, and 8.000 may be eight thousand.
	ambiguousNumber = regexp.MustCompile(`^[-+]?(0\d+|\d+\.000)$`)
	// YAML takes these for letters, so a field indented with them would be lost.
	falsePunctuation = regexp.MustCompile(`[\x{a0}\x{200b}\x{feff}]|^[\pZ‘’“”„]`)
)

func (l linter) fail(n *yaml.Node, path, summary, detail string) {
	if path = strings.TrimPrefix(path, "."); l.paths.MatchString(path) {
		l.errorf(l.origin.at("%.200s (line %d)", path, l.offset+n.Line), summary, "%s", detail)
	}
}

func (l linter) lint(n *yaml.Node, path string) {
	switch plain := n.Style == 0; {
	case n.Kind == yaml.AliasNode:
		l.lint(n.Alias, path)
	case n.Kind == yaml.DocumentNode:
		l.lint(n.Content[0], path)
	case n.Kind == yaml.MappingNode:
		l.lintMapping(n, path)
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			l.lint(item, fmt.Sprintf("%.200s[%d]", path, i))
		}
	case plain && ambiguousNumber.MatchString(n.Value):
		l.fail(n, path, invalidValue, "the number is ambiguous. Write it without leading zeros or separators, or in quotes if it is a string.")
	case plain && falsePunctuation.MatchString(n.Value):
		l.fail(n, path, invalidValue, "it has a no-break space, an invisible character or a curly quote. Retype it with plain spaces and straight quotes.")
	}
}

func (l linter) lintMapping(n *yaml.Node, path string) {
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		field := fmt.Sprintf("%.200s.%s", path, key.Value)
		if seen[key.Value] {
			l.fail(key, field, duplicateField, "the field is given twice. Keep one or, if another object begins here, put a line of --- before it.")
		}
		if key.Tag == "!!merge" {
			// Against YAML's rules, kubectl lets << override the fields above it.
			var merged map[string]yaml.Node
			_ = (&yaml.Node{Kind: yaml.MappingNode, Content: n.Content[i : i+2]}).Decode(&merged)
			for _, name := range slices.Sorted(maps.Keys(merged)) {
				if seen[name] {
					l.fail(key, path+"."+name, invalidValue, "kubectl would let << override the field above it. Move << to the top of its mapping.")
				}
			}
			field = path
		}
		seen[key.Value] = true
		// In every kind: such a key may have slipped out of any mapping above it.
		if falsePunctuation.MatchString(key.Value) {
			linter{l.report, l.document, allFields}.lint(key, field)
		}
		l.lint(value, field)
	}
}
