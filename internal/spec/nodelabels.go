package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// GroupLabel is on each Node. Its value is the group's name, or default-worker.
const GroupLabel = "magnum.openstack.org/nodegroup"

// LabelsAndTaints are the Kubernetes labels and taints of a group's nodes.
type LabelsAndTaints struct {
	NodeLabels map[string]string `json:"node_labels,omitempty"`
	NodeTaints []Taint           `json:"node_taints,omitempty"`
}

// Taint is one of Kubernetes' taints.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// ID is what a node can have only one taint of.
func (t Taint) ID() string { return t.Key + ":" + t.Effect }

func (t Taint) String() string { return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect }

// The labels and taints that the provider or Kubernetes keeps up, by prefix.
var reservedKeys = []string{
	"magnum.openstack.org/", "terraform-provider-bay/", "kubernetes.io/", "topology.kubernetes.io/zone",
	"node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "node.kubernetes.io/unschedulable",
}

func parseTaint(text string) (Taint, error) {
	var t Taint
	pair, effect, _ := strings.Cut(text, ":")
	t.Key, t.Value, _ = strings.Cut(pair, "=")
	if t.Effect = effect; !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return t, fmt.Errorf("%q is not a taint; write key=value:NoSchedule, or end it in PreferNoSchedule or NoExecute", text)
	}
	return t, checkNodeLabel(t.Key, t.Value)
}

func checkNodeLabel(key, value string) error {
	if slices.ContainsFunc(reservedKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
		return fmt.Errorf("%s is kept by the provider or by Kubernetes; choose another key", key)
	}
	if faults := validation.IsQualifiedName(key); len(faults) > 0 {
		return fmt.Errorf("the key %q is not valid: %s", key, faults[0])
	}
	if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		return fmt.Errorf("the value %q is not valid: %s", value, faults[0])
	}
	return nil
}

func labelsAndTaints(labels map[string]string, taints []string) LabelsAndTaints {
	set := LabelsAndTaints{NodeLabels: labels}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(taints))) {
		if taint, err := parseTaint(text); err == nil {
			set.NodeTaints = append(set.NodeTaints, taint)
		}
	}
	return set
}

func (v *validator) labelsAndTaints(in Path, labels map[string]string, taints []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := checkNodeLabel(key, labels[key]); err != nil {
			v.Errorf(in.At("node_labels", key), "Invalid value", "%s: %s.", in.At("node_labels"), err)
		}
	}
	at, seen := in.At("node_taints"), map[string]string{}
	for _, text := range taints {
		switch taint, err := parseTaint(text); {
		case text == "" && !v.Known(at):
		case err != nil:
			v.Errorf(at, "Invalid value", "%s: %s.", at, err)
		case seen[taint.ID()] != "" && seen[taint.ID()] != text:
			v.Errorf(at, "Repeated taint", "%s and %s differ only in their values, and a node can have just one. Keep one.", seen[taint.ID()], text)
		default:
			seen[taint.ID()] = text
		}
	}
}
