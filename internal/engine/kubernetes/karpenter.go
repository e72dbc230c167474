package kubernetes

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// Karpenter deletes a Node with its NodeClaim, and a server with its Node. This file cuts those ties, also while Karpenter does not run.

const (
	// ClassGroup is the API group of the node controller's NodeClass, and ClassLabel is on all that goes by one.
	ClassGroup = "bay.terraform.local"
	// ClassLabel has the name of the node group.
	ClassLabel = ClassGroup + "/nodegroup"
	// ClaimedAnnotation is on a NodeClaim from before its node has a port, and names that node.
	ClaimedAnnotation = engine.Prefix + "node"
	// RegisteredLabel tells Karpenter that a Node has come with its labels and taints.
	RegisteredLabel = karpenter + "/registered"

	karpenter = "karpenter.sh"
)

// Release takes from Karpenter all but those groups and nodes, and leaves their servers and pods as they are.
func (a *API) Release(ctx context.Context, groups, nodes []string) error {
	err := a.eachOfOurs(ctx, karpenter+"/v1/nodeclaims", func(claim *unstructured.Unstructured) error {
		node := claim.GetAnnotations()[ClaimedAnnotation]
		if slices.Contains(groups, claim.GetLabels()[ClassLabel]) && (node == "" || slices.Contains(nodes, node)) {
			return nil
		}
		if node != "" {
			if err := a.releaseNode(ctx, node); err != nil {
				return err
			}
		}
		patch := a.client.RESTClient().Patch(types.MergePatchType).AbsPath(PathOf(claim)).Body([]byte(`{"metadata": {"finalizers": null}}`))
		if err := patch.Do(ctx).Error(); err != nil {
			return aboutObject("releasing", PathOf(claim), err)
		}
		return a.delete(ctx, PathOf(claim))
	})
	for _, kind := range []string{karpenter + "/v1/nodepools", ClassGroup + "/v1/nodegroups"} {
		if err == nil {
			err = a.eachOfOurs(ctx, kind, func(o *unstructured.Unstructured) error {
				if slices.Contains(groups, o.GetName()) {
					return nil
				}
				return a.delete(ctx, PathOf(o))
			})
		}
	}
	return err
}

func (a *API) eachOfOurs(ctx context.Context, kind string, do func(*unstructured.Unstructured) error) error {
	list, err := a.get(ctx, "/apis/"+kind)
	if list == nil || err != nil {
		return err
	}
	return list.EachListItem(func(item runtime.Object) error {
		if o := item.(*unstructured.Unstructured); o.GetLabels()[ClassLabel] != "" {
			return do(o)
		}
		return nil
	})
}

func (a *API) releaseNode(ctx context.Context, name string) error {
	ofKarpenter := func(key string) bool { return strings.HasPrefix(key, karpenter+"/") }
	return a.editNode(ctx, name, func(node *corev1.Node) object {
		if node.Labels[ClassLabel] == "" {
			return nil
		}
		labels := object{ClassLabel: nil}
		for _, key := range lo.Filter(lo.Keys(node.Labels), func(key string, _ int) bool { return ofKarpenter(key) }) {
			labels[key] = nil
		}
		return object{
			"metadata": object{
				"resourceVersion": node.ResourceVersion, "labels": labels, "finalizers": slices.DeleteFunc(node.Finalizers, ofKarpenter),
				"ownerReferences": slices.DeleteFunc(node.OwnerReferences, func(o metav1.OwnerReference) bool { return ofKarpenter(o.APIVersion) }),
			},
			"spec": object{"taints": slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return ofKarpenter(t.Key) })},
		}
	})
}
