package kubernetes

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

type object = map[string]any

// SetLabelsAndTaints makes those edits. It fails if the node has changed meanwhile, and can then be repeated.
func (a *API) SetLabelsAndTaints(ctx context.Context, name string, want spec.LabelsAndTaints) error {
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
		ours := append(engine.Managed(want), state.Managed...)
		taints := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(ours, taintOf(t).ID()) })
		for _, t := range want.NodeTaints {
			taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		}
		return object{
			"metadata": object{
				"resourceVersion": node.ResourceVersion, "labels": labels,
				"annotations": object{ManagedAnnotation: strings.Join(engine.Managed(want), " ")},
			},
			"spec": object{"taints": taints},
		}
	})
}

func taintOf(t corev1.Taint) spec.Taint {
	return spec.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}
