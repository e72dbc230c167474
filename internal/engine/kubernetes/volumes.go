package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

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
