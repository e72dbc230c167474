package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Cordon keeps new pods off a node.
func (a *API) Cordon(ctx context.Context, name string) error {
	return a.editNode(ctx, name, func(node *corev1.Node) object {
		if node.Spec.Unschedulable {
			return nil
		}
		return object{"metadata": object{"annotations": object{CordonedAnnotation: "true"}}, "spec": object{"unschedulable": true}}
	})
}

// Uncordon undoes Cordon. A node that someone else has cordoned stays so.
func (a *API) Uncordon(ctx context.Context, name string) error {
	return a.editNode(ctx, name, func(node *corev1.Node) object {
		if node.Annotations[CordonedAnnotation] == "" {
			return nil
		}
		return object{"metadata": object{"annotations": object{CordonedAnnotation: nil}}, "spec": object{"unschedulable": nil}}
	})
}

// Forget deletes a Node.
func (a *API) Forget(ctx context.Context, name string) error {
	if err := a.releaseNode(ctx, name); err != nil {
		return err
	}
	return aboutNode("deleting", name, a.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

// editNode sends the merge patch that edit returns, if any.
func (a *API) editNode(ctx context.Context, name string, edit func(*corev1.Node) object) error {
	nodes := a.client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return aboutNode("reading", name, err)
	}
	if fields := edit(node); fields != nil {
		patch, _ := json.Marshal(fields) // plain data cannot fail
		_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return aboutNode("changing", name, err)
}

// aboutNode takes a Node that is not there for no error: there is nothing to do to it.
func aboutNode(doing, name string, err error) error {
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("%s Node %s: %w", doing, name, err)
}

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
