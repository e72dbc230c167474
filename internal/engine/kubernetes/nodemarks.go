package kubernetes

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/spec"
)

type object = map[string]any

// managed lists labels by their keys and taints by their IDs, which have a colon.
func managed(marks spec.NodeMarks) []string {
	names := slices.Collect(maps.Keys(marks.NodeLabels))
	for _, taint := range marks.NodeTaints {
		names = append(names, taint.ID())
	}
	slices.Sort(names)
	return names
}

// Edits says what would give a node the labels and taints wanted. Those of others stay.
func (n NodeState) Edits(want spec.NodeMarks) []string {
	var edits []string
	for _, key := range slices.Sorted(maps.Keys(want.NodeLabels)) {
		if have, ok := n.NodeLabels[key]; !ok || have != want.NodeLabels[key] || !slices.Contains(n.Managed, key) {
			edits = append(edits, "label "+key+"="+want.NodeLabels[key])
		}
	}
	for _, taint := range want.NodeTaints {
		if !slices.Contains(n.NodeTaints, taint) || !slices.Contains(n.Managed, taint.ID()) {
			edits = append(edits, "taint "+taint.String())
		}
	}
	for _, name := range n.Managed {
		if !slices.Contains(managed(want), name) {
			edits = append(edits, "drop "+name)
		}
	}
	return edits
}

// SetLabelsAndTaints makes those edits. It fails if the node has changed meanwhile, and can then be repeated.
func (a *API) SetLabelsAndTaints(ctx context.Context, name string, want spec.NodeMarks) error {
	return a.editNode(ctx, name, func(node *corev1.Node) object {
		state, labels := stateOf(node), object{}
		if len(state.Edits(want)) == 0 {
			return nil
		}
		for _, old := range state.Managed {
			if _, isLabel := node.Labels[old]; isLabel {
				labels[old] = nil
			}
		}
		for key, value := range want.NodeLabels {
			labels[key] = value
		}
		ours := append(managed(want), state.Managed...)
		taints := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(ours, taintOf(t).ID()) })
		for _, t := range want.NodeTaints {
			taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
		return object{
			"metadata": object{
				"resourceVersion": node.ResourceVersion, "labels": labels,
				"annotations": object{ManagedAnnotation: strings.Join(managed(want), " ")},
			},
			"spec": object{"taints": taints},
		}
	})
}

func taintOf(t corev1.Taint) spec.Taint {
	return spec.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}
