package manifest

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// decoder fills Kubernetes' types from a tree. Going through JSON, as kubectl
// does, would lose the lines, the indexes and the duplicates that messages name.
// It never quotes a value.
type decoder struct {
	*report
	origin Origin
	fields map[reflect.Type]map[string][]int
}

func decode[T any](r *report, doc document) Object[T] {
	o := Object[T]{Origin: doc.origin}
	d := decoder{r, doc.origin, map[reflect.Type]map[string][]int{}}
	d.value(doc.root, reflect.ValueOf(&o.Value).Elem(), "")
	return o
}

func (d decoder) at(path string, line int) Origin {
	return d.origin.at("%.200s (line %d)", strings.TrimPrefix(path, "."), line)
}

func (d decoder) value(n *yaml.Node, v reflect.Value, path string) {
	if n = resolve(n); isNull(n) || d.errors > maxProblems {
		return
	}
	if wanted := d.fill(n, v, path); wanted != "" {
		d.errorf(d.at(path, n.Line), "Invalid value in the manifest", "the value has the wrong form. Write %s.", wanted)
	}
}

// fill returns the form that it wanted, if n has another.
func (d decoder) fill(n *yaml.Node, v reflect.Value, path string) (wanted string) {
	switch target := v.Addr().Interface().(type) {
	case *metav1.Time, *metav1.FieldsV1:
		// The server's bookkeeping, with encodings of its own.
		return ""
	case *intstr.IntOrString:
		if number, ok := wholeNumber(n); ok && number == int64(int32(number)) {
			*target = intstr.FromInt32(int32(number))
		} else if n.Kind == yaml.ScalarNode && !numeric.MatchString(n.Value) {
			*target = intstr.FromString(n.Value)
		} else {
			return "a port's name, or its number without leading zeros"
		}
		return ""
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.fill(n, v.Elem(), path)
	case reflect.Struct, reflect.Map:
		if n.Kind != yaml.MappingNode {
			return "a mapping of names to values"
		}
		d.mapping(n, v, path)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			return "a list"
		}
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.value(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i))
		}
	case reflect.String:
		if n.Kind != yaml.ScalarNode {
			return "a single value"
		}
		v.SetString(n.Value)
	case reflect.Bool:
		truth, ok := booleans[strings.ToLower(n.Value)]
		if !ok {
			return "true or false"
		}
		v.SetBool(truth)
	case reflect.Int32, reflect.Int64:
		number, ok := wholeNumber(n)
		if !ok || v.OverflowInt(number) {
			return "a whole number in the field's range, without separators or leading zeros"
		}
		v.SetInt(number)
	}
	return ""
}

func (d decoder) mapping(n *yaml.Node, v reflect.Value, path string) {
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, e := range entries(n) {
		path := path + "." + e.key
		if e.repeated {
			d.errorf(d.at(path, e.line), "Duplicate field in the manifest", "the field is given twice. Keep one.")
		} else if v.Kind() == reflect.Map {
			element := reflect.New(v.Type().Elem()).Elem()
			d.value(e.value, element, path)
			v.SetMapIndex(reflect.ValueOf(e.key).Convert(v.Type().Key()), element)
		} else if index, known := d.fieldsOf(v.Type())[e.key]; known {
			d.value(e.value, v.FieldByIndex(index), path)
		} else if d.warnings <= maxProblems {
			d.warnf(d.at(path, e.line), "Unknown field in the manifest",
				"the field is not known and is ignored. Unless it is from a newer Kubernetes, mend its spelling or indentation. Known here: %s.",
				strings.Join(slices.Sorted(maps.Keys(d.fieldsOf(v.Type()))), ", "))
		}
	}
}

// fieldsOf indexes a struct's fields by their names in JSON, with those of inlined structs.
func (d decoder) fieldsOf(t reflect.Type) map[string][]int {
	if d.fields[t] != nil {
		return d.fields[t]
	}
	fields := map[string][]int{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Index
		} else if field.Anonymous {
			for name, index := range d.fieldsOf(field.Type) {
				fields[name] = slices.Concat(field.Index, index)
			}
		}
	}
	d.fields[t] = fields
	return fields
}

// Kubernetes reads YAML 1.1, which has all these spellings.
var booleans = map[string]bool{"true": true, "yes": true, "y": true, "on": true, "false": false, "no": false, "n": false, "off": false}

var (
	numeric = regexp.MustCompile(`^[-+]?[0-9.,]+$`)
	// A leading zero is octal to kubectl and decimal to people, and 8.000 may be eight thousand.
	unambiguous = regexp.MustCompile(`^[-+]?(0|[1-9][0-9]*)(\.00?|(\.[0-9]+)?[eE]\+?[0-9]+)?$`)
)

func wholeNumber(n *yaml.Node) (int64, bool) {
	if !unambiguous.MatchString(n.Value) {
		return 0, false
	}
	f, err := strconv.ParseFloat(n.Value, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64
}
