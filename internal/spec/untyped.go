package spec

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/convert"
	"github.com/hashicorp/go-cty/cty/gocty"
	ctyjson "github.com/hashicorp/go-cty/cty/json"
)

// ParseNodeGroups reads node_groups, which arrives untyped: given a type,
// Terraform would drop a misspelt key without a word.
func ParseNodeGroups(text json.RawMessage) (map[string]NodeGroup, Problems) {
	var problems Problems
	var given map[string]json.RawMessage
	var shape map[string]map[string]any
	if len(text) > 0 && (json.Unmarshal(text, &shape) != nil || json.Unmarshal(text, &given) != nil) {
		problems.Errorf(Path{"node_groups"}, "Invalid value", "node_groups is not a map of objects. Write it as { big = { node_count = 2 } }.")
		return nil, problems
	}
	groups := map[string]NodeGroup{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		var group NodeGroup
		problems.read(Path{"node_groups", name}, given[name], reflect.ValueOf(&group).Elem())
		groups[name] = group
	}
	return groups, problems
}

// read fills in a struct, a slice of them, or anything that has a type in Terraform.
func (p *Problems) read(at Path, text json.RawMessage, into reflect.Value) {
	wrong := func(kind string) { p.Errorf(at, "Invalid value", "%s has the wrong type. Give it %s.", at, kind) }
	switch kind := into.Type(); {
	case kind.Kind() == reflect.Struct:
		var given map[string]json.RawMessage
		if json.Unmarshal(text, &given) != nil {
			wrong("an object")
		}
		fields := map[string]reflect.Value{}
		for field, value := range into.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields[name] = value
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if field, known := fields[key]; known {
				p.read(at.At(key), given[key], field)
			} else {
				p.UnknownKey(at.At(key), slices.Sorted(maps.Keys(fields)))
			}
		}
	case kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Struct:
		var items []json.RawMessage
		if json.Unmarshal(text, &items) != nil {
			wrong("a list of objects")
		}
		into.Set(reflect.MakeSlice(kind, len(items), len(items)))
		for i, item := range items {
			p.read(at.At(strconv.Itoa(i)), item, into.Index(i))
		}
	default:
		target := into.Addr().Interface()
		typed, _ := gocty.ImpliedType(target) // each field has a type in Terraform
		if coerce(text, typed, target) != nil {
			wrong("a " + strings.Replace(typed.FriendlyName(), "number", "whole number", 1))
		}
	}
}

// coerce converts as Terraform would for a typed argument: "2" is a number, and 2 a string.
func coerce(text json.RawMessage, kind cty.Type, into any) error {
	var untyped ctyjson.SimpleJSONValue
	if err := untyped.UnmarshalJSON(text); err != nil {
		return err
	}
	typed, err := convert.Convert(untyped.Value, kind)
	if err == nil {
		text, err = ctyjson.Marshal(typed, kind)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
