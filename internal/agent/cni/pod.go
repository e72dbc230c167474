//go:build linux

package cni

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/containernetworking/cni/pkg/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"terraform.local/local/terraform-provider-bay/internal/agent/binding"
)

var errNoPortYet = errors.New("the pod has no port yet; see its events, and the log of bay-agent in kube-system")

//nolint:revive // The CNI library fills the fields in by the names that runtimes give them.
type podArguments struct {
	types.CommonArgs
	K8S_POD_NAMESPACE, K8S_POD_NAME, K8S_POD_UID types.UnmarshallableString
}

// await tries until it succeeds, fails for good, or the time is up. The last failure is the one returned.
func await[T any](ctx context.Context, try func() (T, error)) (T, error) {
	var last error
	pauses := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.5, MaxInterval: 250 * time.Millisecond}
	value, err := backoff.Retry(ctx, func() (T, error) {
		value, err := try()
		if ctx.Err() == nil || last == nil || errors.Is(err, errNoPortYet) {
			last = err
		}
		return value, err
	}, backoff.WithBackOff(pauses))
	if err != nil && ctx.Err() != nil {
		err = last
	}
	return value, err
}

func awaitPort(ctx context.Context, kubeconfig, arguments string) (binding.Port, error) {
	var a podArguments
	if err := types.LoadArgs("IgnoreUnknown=1;"+arguments, &a); err != nil || a.K8S_POD_NAME == "" {
		return binding.Port{}, errors.Join(errors.New("CNI_ARGS names no pod; this plugin works only under a kubelet"), err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return binding.Port{}, fmt.Errorf("reading the kubelet's credential: %w", err)
	}
	config.QPS = -1
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return binding.Port{}, fmt.Errorf("reading the kubelet's credential: %w", err)
	}
	pods := client.Pods(string(a.K8S_POD_NAMESPACE))
	return await(ctx, func() (binding.Port, error) {
		pod, err := pods.Get(ctx, string(a.K8S_POD_NAME), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			err = backoff.Permanent(err)
		}
		if err != nil {
			return binding.Port{}, fmt.Errorf("reading the pod: %w", err)
		}
		port, err := portOf(pod, string(a.K8S_POD_UID))
		if errors.Is(err, errNoPortYet) {
			awaitChange(ctx, pods, pod)
		}
		return port, err
	})
}

// awaitChange spares the API server the polls of a whole burst. If the watch fails, the pod is simply read again.
func awaitChange(ctx context.Context, pods coreclient.PodInterface, pod *corev1.Pod) {
	if changes, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta)); err == nil {
		defer changes.Stop()
		<-changes.ResultChan()
	}
}

func portOf(pod *corev1.Pod, uid string) (binding.Port, error) {
	port, bound := binding.Of(pod)
	switch {
	// A static pod has another UID than its mirror in the API.
	case uid != "" && uid != string(pod.UID) && uid != pod.Annotations[corev1.MirrorPodAnnotationKey]:
		return port, backoff.Permanent(errors.New("the pod was deleted, and another has its name"))
	case !bound && pod.DeletionTimestamp != nil:
		return port, backoff.Permanent(errors.New("the pod was deleted before it had a port"))
	case !bound:
		return port, errNoPortYet
	case port.Binding != binding.Interface && port.Binding != binding.VLAN:
		return port, backoff.Permanent(fmt.Errorf("this plugin knows no binding %q; give it the watcher's image", port.Binding))
	}
	return port, nil
}
