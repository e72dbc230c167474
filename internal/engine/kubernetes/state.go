package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubectl/pkg/util/podutils"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	// BootedAnnotation is put on a Node as the last step of its boot, when cluster
	// DNS has answered it. The value is the server's ID.
	BootedAnnotation = engine.Prefix + "booted-server"
	// ManagedAnnotation lists the labels and taints that a Node has from the provider.
	ManagedAnnotation = engine.Prefix + "managed"
	// CordonedAnnotation tells the provider's cordon from someone else's.
	CordonedAnnotation = engine.Prefix + "cordoned"

	// PublishedMap is a ConfigMap in kube-system.
	PublishedMap = "bay-published"
	// PublishedKey says there for which settings kubeadm's configuration and the add-ons were last written.
	PublishedKey = "settings"

	// extrasTimeout is for what a plan can do without.
	extrasTimeout = 4 * time.Second
)

// Nodes returns the state of every node, by name, without the number of its pods.
func (a *API) Nodes(ctx context.Context) (map[string]engine.NodeState, error) {
	ctx, cancel := engine.OnContact(ctx)
	defer cancel()
	// With no retry: a load balancer that has no master closes each connection at once.
	var list corev1.NodeList
	if err := a.client.CoreV1().RESTClient().Get().Resource("nodes").UseProtobufAsDefault().MaxRetries(0).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("listing the cluster's nodes: %w", err)
	}
	states := make(map[string]engine.NodeState, len(list.Items))
	for _, node := range list.Items {
		states[node.Name] = stateOf(&node)
	}
	return states, nil
}

func stateOf(node *corev1.Node) engine.NodeState {
	state := engine.NodeState{
		Since: node.CreationTimestamp.Time, BootedServer: node.Annotations[BootedAnnotation], BootID: node.Status.NodeInfo.BootID,
		Runtime: node.Status.NodeInfo.ContainerRuntimeVersion, Deleting: node.DeletionTimestamp != nil,
		Cordoned:        node.Spec.Unschedulable && node.Annotations[CordonedAnnotation] != "",
		LabelsAndTaints: spec.LabelsAndTaints{NodeLabels: node.Labels}, Managed: strings.Fields(node.Annotations[ManagedAnnotation]),
	}
	state.Expires, _ = time.Parse(time.RFC3339, node.Annotations[ExpiryAnnotation]) // most nodes have none
	if strings.HasPrefix(node.Spec.ProviderID, "openstack://") {
		state.ServerID = path.Base(node.Spec.ProviderID)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			state.Ready, state.Since = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	for _, taint := range node.Spec.Taints {
		state.NodeTaints = append(state.NodeTaints, taintOf(taint))
	}
	return state
}

// Look implements engine.API. The pods may be missing: on a cluster too large to list them in time, every node counts as empty.
func (a *API) Look(ctx context.Context) (*engine.State, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	state, pods, unfiltered := &engine.State{}, map[string]int{}, map[string]bool{}
	var extras sync.WaitGroup
	var installedErr error
	extras.Go(func() {
		installedErr = persist(ctx, 2*requestTimeout, func(ctx context.Context) (err error) {
			if state.Installed, err = a.installed(ctx); err == nil && state.Addons[addon.BackupName] != "" {
				state.Backups, _, err = a.backups(ctx)
			}
			return err
		})
	})
	extras.Go(func() {
		_ = persist(ctx, extrasTimeout, func(ctx context.Context) error {
			published, err := a.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, PublishedMap, metav1.GetOptions{})
			if err == nil {
				state.Published = published.Data[PublishedKey]
			}
			return err
		})
	})
	extras.Go(func() {
		_ = persist(ctx, extrasTimeout, func(ctx context.Context) error {
			// Version 0 is served from the API server's cache, and costs etcd nothing.
			list, err := a.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{ResourceVersion: "0"})
			if err == nil {
				for _, pod := range list.Items {
					if !stays(pod) {
						pods[pod.Spec.NodeName]++
					} else if pod.Namespace == metav1.NamespaceSystem && pod.Labels[addonLabel] == addon.NetworkPolicyName && !podutils.IsPodReady(&pod) {
						unfiltered[pod.Spec.NodeName] = true
					}
				}
			}
			return err
		})
	})
	nodes, err := a.Nodes(ctx)
	if err != nil {
		cancel()
	}
	if extras.Wait(); err != nil || installedErr != nil {
		return nil, cmp.Or(err, installedErr)
	}
	for name, node := range nodes {
		node.Pods, node.Unfiltered = pods[name], unfiltered[name]
		nodes[name] = node
	}
	state.Nodes, state.At = nodes, a.clock.Last()
	return state, nil
}

// persist tries a read a few times in quick succession.
func persist(ctx context.Context, timeout time.Duration, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last error // OnError loses one that comes from the context
	transient := func(err error) bool { return ctx.Err() == nil && !apierrors.IsNotFound(err) }
	_ = retry.OnError(retry.DefaultRetry, transient, func() error { last = read(ctx); return last })
	return last
}

// stays reports whether a pod is over, or belongs to its node.
func stays(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		(owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node"))
}

// CheckControlPlane fails unless the programs of a master are all Ready.
func (a *API) CheckControlPlane(ctx context.Context, master string) error {
	for _, program := range controlPlanePrograms {
		pod, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, program+"-"+master, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("looking at %s on %s: %w", program, master, err)
		}
		if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
			return fmt.Errorf("%s on %s is not Ready", program, master)
		}
	}
	return nil
}

var controlPlanePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
