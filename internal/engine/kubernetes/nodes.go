package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
