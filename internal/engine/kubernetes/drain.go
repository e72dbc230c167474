package kubernetes

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubectl/pkg/drain"
)

func (a *API) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: a.client, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		GracePeriodSeconds: -1, // each pod's own
	}
}

func podsToMove(drainer *drain.Helper, node string) ([]corev1.Pod, error) {
	list, errs := drainer.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, utilerrors.NewAggregate(errs))
	}
	return list.Pods(), nil
}

// Drain evicts a cordoned node's pods as kubectl does, and returns when they are gone and their volumes detached.
// An eviction that a budget refuses is tried again after each pause, until ctx ends.
// It names the running pods that no controller will make again.
func (a *API) Drain(ctx context.Context, node string, ready bool, pause time.Duration) (unmanaged []string, err error) {
	drainer := a.drainer(ctx)
	drainer.EvictErrorRetryDelay = pause
	if !ready {
		drainer.SkipWaitForDeleteTimeoutSeconds = 1 // its kubelet will never say that they are gone
	}
	pods, err := podsToMove(drainer, node)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if !stays(pod) && metav1.GetControllerOf(&pod) == nil {
			unmanaged = append(unmanaged, pod.Namespace+"/"+pod.Name)
		}
	}
	if err := drainer.DeleteOrEvictPods(pods); err != nil || !ready {
		return unmanaged, err // a kubelet that is down unmounts nothing
	}
	return unmanaged, a.awaitDetached(ctx, node, pause)
}

// Holdouts says, for each pod and volume that a drain has left on a node, what keeps it there.
func (a *API) Holdouts(ctx context.Context, node string) ([]string, error) {
	pods, err := podsToMove(a.drainer(ctx), node)
	if err != nil {
		return nil, err
	}
	budgets, err := a.client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the disruption budgets: %w", err)
	}
	var holdouts []string
	for _, pod := range pods {
		why := "could not be evicted"
		if pod.DeletionTimestamp != nil {
			why = "is still terminating"
		} else if i := slices.IndexFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return guards(b, pod) }); i >= 0 {
			why = "is held by the disruption budget " + pod.Namespace + "/" + budgets.Items[i].Name
		}
		holdouts = append(holdouts, "pod "+pod.Namespace+"/"+pod.Name+" "+why)
	}
	volumes, err := a.detaching(ctx, node)
	for _, volume := range volumes {
		holdouts = append(holdouts, "volume "+volume+" is still attached; if its CSI driver cannot detach it, set rollout.skip_drain now that the pods have gone")
	}
	return holdouts, err
}

func guards(budget policyv1.PodDisruptionBudget, pod corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

// awaitDetached is for a drained node. A pod is gone before its disk is unmounted, and a server that
// was deleted then would leave the file system unclean, and the pod waiting for its volume elsewhere.
func (a *API) awaitDetached(ctx context.Context, node string, pause time.Duration) error {
	return wait.PollUntilContextCancel(ctx, pause, true, func(ctx context.Context) (bool, error) {
		volumes, err := a.detaching(ctx, node)
		return len(volumes) == 0, err
	})
}

// detaching names the persistent volumes that are attached to a node, though no pod that runs there uses them.
func (a *API) detaching(ctx context.Context, node string) ([]string, error) {
	attachments, err := a.client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the volumes' attachments: %w", err)
	}
	attached := slices.DeleteFunc(attachments.Items, func(attachment storagev1.VolumeAttachment) bool {
		return attachment.Spec.NodeName != node || attachment.Spec.Source.PersistentVolumeName == nil
	})
	if len(attached) == 0 {
		return nil, nil
	}
	used, err := a.volumesInUse(ctx, node)
	var volumes []string
	for _, attachment := range attached {
		if name := *attachment.Spec.Source.PersistentVolumeName; !used[name] {
			volumes = append(volumes, name)
		}
	}
	return volumes, err
}

// volumesInUse is, after a drain, those of DaemonSets.
func (a *API) volumesInUse(ctx context.Context, node string) (map[string]bool, error) {
	pods, err := a.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	used := map[string]bool{}
	for _, pod := range pods.Items {
		for _, name := range claimsOf(pod) {
			claim, err := a.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				used[claim.Spec.VolumeName] = true
			} else if !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("reading claim %s/%s: %w", pod.Namespace, name, err)
			}
		}
	}
	return used, nil
}

func claimsOf(pod corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}
