package kubernetes

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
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
