package scaler

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// Karpenter would remove a node whatever is lost with it. This file keeps those that the Cluster Autoscaler would, and those with local volumes.

const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// localVolumeAnnotation is on a Node that a PersistentVolume is tied to, and names that volume.
	localVolumeAnnotation = engine.Prefix + "local-volume"
)

// asKarpenterSees marks objects on their way into its cache, and so writes to none.
func asKarpenterSees(o any) (any, error) {
	switch o := o.(type) {
	case *corev1.Pod:
		if irreplaceable(o) {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, v1.DoNotDisruptAnnotationKey, "true")
		}
	case *corev1.Node:
		if o.Annotations[scaleDownDisabled] == "true" || o.Annotations[localVolumeAnnotation] != "" {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, v1.DoNotDisruptAnnotationKey, "true")
		}
	}
	return cache.TransformStripManagedFields()(o)
}

func irreplaceable(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node"):
		return false
	case pod.Annotations[safeToEvict] != "":
		return pod.Annotations[safeToEvict] != "true"
	default:
		return owner == nil || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
	}
}

// noteLocalVolumes keeps the localVolumeAnnotation of the autoscaled groups' Nodes up to date.
func (p *provider) noteLocalVolumes(ctx context.Context) error {
	var volumes corev1.PersistentVolumeList
	var nodes corev1.NodeList
	if err := errors.Join(p.live.List(ctx, &volumes), p.live.List(ctx, &nodes)); err != nil {
		return err
	}
	var failures []error
	elastic := p.Cluster().Elastic().NameSet()
	for _, node := range nodes.Items {
		before := node.DeepCopy()
		delete(node.Annotations, localVolumeAnnotation)
		if i := slices.IndexFunc(volumes.Items, func(v corev1.PersistentVolume) bool { return elastic[node.Name] && tied(v, node.Name) }); i >= 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, localVolumeAnnotation, volumes.Items[i].Name)
		}
		if node.Annotations[localVolumeAnnotation] != before.Annotations[localVolumeAnnotation] {
			failures = append(failures, client.IgnoreNotFound(p.live.Patch(ctx, &node, client.MergeFrom(before))))
		}
	}
	return errors.Join(failures...)
}

// tied goes by any key, as each driver of local volumes has its own for a node's name. A volume that was never claimed has no data.
func tied(volume corev1.PersistentVolume, node string) bool {
	if volume.Spec.ClaimRef == nil || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return false
	}
	return slices.ContainsFunc(volume.Spec.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, node)
		})
	})
}
