package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/convert"
	"github.com/hashicorp/go-cty/cty/gocty"
	ctyjson "github.com/hashicorp/go-cty/cty/json"

	"terraform.local/local/terraform-provider-bay/internal/label"
)

// ParseNodeGroups reads node_groups, which arrives untyped: given a type,
// Terraform would drop a misspelt key without a word.
func ParseNodeGroups(text json.RawMessage) (map[string]NodeGroup, Problems) {
	var problems Problems
	var given map[string]map[string]json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &given) != nil {
		problems.Errorf(Path{"node_groups"}, "Invalid value", "node_groups is not a map of objects. Write it as { big = { node_count = 2 } }.")
		return nil, problems
	}
	groups := map[string]NodeGroup{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		var group NodeGroup
		fields := map[string]any{
			"node_count": &group.NodeCount, "flavor": &group.Flavor, "image": &group.Image, "availability_zones": &group.AvailabilityZones,
			"labels": &group.Labels, "node_labels": &group.NodeLabels, "node_taints": &group.NodeTaints, DockerVolumeSize: &group.DockerVolumeSize,
		}
		for _, key := range slices.Sorted(maps.Keys(given[name])) {
			at := Path{"node_groups", name, key}
			if fields[key] == nil {
				problems.UnknownKey(at, slices.Sorted(maps.Keys(fields)))
				continue
			}
			kind, _ := gocty.ImpliedType(fields[key]) // each field has a type in Terraform
			if coerce(given[name][key], kind, fields[key]) != nil {
				problems.Errorf(at, "Invalid value", "%s has the wrong type. Give it a %s.", at, strings.Replace(kind.FriendlyName(), "number", "whole number", 1))
			}
		}
		groups[name] = group
	}
	return groups, problems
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

// ownLabels returns a group's labels in their canonical form.
func ownLabels(given map[string]string) label.Values {
	var own label.Values
	for _, l := range Labels {
		if value, _ := l.Parse(given[l.Name]); l.PerGroup && value != "" {
			if own == nil {
				own = label.Values{}
			}
			own[l.Name] = value
		}
	}
	return own
}

func (v *validator) groupLabels(at Path, labels map[string]string) {
	var allowed []string
	for _, l := range Labels {
		if l.PerGroup {
			allowed = append(allowed, l.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if slices.Contains(allowed, name) {
			v.labels(at, map[string]string{name: labels[name]})
		} else {
			v.Errorf(at.At(name), "Unsupported node group label", "%s cannot differ between groups. Choose from: %s. Kubernetes' labels go in node_labels.",
				at.At(name), strings.Join(allowed, ", "))
		}
	}
}
