package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	sigsjson "sigs.k8s.io/json"
	sigsyaml "sigs.k8s.io/yaml"
)

const invalidValue = "Invalid value in the manifest"

// decode reads a whole object, and warns of unknown fields.
func decode[T any](r *report, d document) Object[T] {
	value, unknown, ok := unmarshal[T](r, d)
	if !ok {
		return Object[T]{Origin: d.origin}
	}
	for _, field := range unknown {
		r.warnf(d.origin.at("%.200s", field), "Unknown field in the manifest",
			"the field is not known and is ignored. Unless it is from a newer Kubernetes, correct its spelling or indentation.")
	}
	return Object[T]{d.origin, value}
}

// unmarshal decodes as the API server does, but takes true or 80 for a string. Its errors never quote a value.
func unmarshal[T any](r *report, d document) (value T, unknown []string, ok bool) {
	before, data := r.errors, json.RawMessage(d.json)
	// Only the conversion to T's types is wanted of this call, as its own decoding would ignore the case of names.
	_ = sigsyaml.Unmarshal(d.json, new(T), func(converted *json.Decoder) *json.Decoder {
		data = nil
		_ = converted.Decode(&data)
		return converted
	})
	strict, err := sigsjson.UnmarshalStrict(data, &value, sigsjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.errorf(d.origin.at("%s", mismatch.Field), invalidValue, "a value has the wrong type. Write %s.", describe(mismatch.Type))
	} else if err != nil {
		// Of the types read here, only metav1.Time has errors of its own.
		r.errorf(d.origin, invalidValue, "a timestamp is malformed. Write it as 2024-01-02T15:04:05Z, or remove it.")
	}
	unknown = fieldPaths(strict)
	for _, field := range unknown {
		r.requireASCII(d.origin.at("%+.200q", field), field)
	}
	return value, unknown, r.errors == before
}

// requireASCII takes decoded names or labels. YAML reads a no-break space as a letter, which could hide an allow-list or a probe.
func (r *report) requireASCII(at Origin, names any) {
	if strings.ContainsFunc(fmt.Sprint(names), func(c rune) bool { return c > '~' }) {
		r.errorf(at, invalidValue, "it has a no-break space, a curly quote or another character that is not ASCII. Retype it and its indentation.")
	}
}

func fieldPaths(strict []error) (paths []string) {
	for _, err := range strict {
		field, _ := errors.AsType[sigsjson.FieldError](err)
		paths = append(paths, field.FieldPath())
	}
	return paths
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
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
