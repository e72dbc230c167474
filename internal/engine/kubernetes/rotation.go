package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubectl/pkg/util/podutils"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

const (
	rotationScript = "rotate.sh"
	// rootCAMap is in every namespace. Pods have their CAs from it.
	rootCAMap = "kube-root-ca.crt"
)

var _ engine.Rotator = (*API)(nil)

// PrepareRotation implements engine.Rotator.
func (a *API) PrepareRotation(ctx context.Context, cluster engine.Cluster, node engine.Node) (recipient string, err error) {
	_, doc, err := inPlaceDocument(cluster, node)
	if err != nil {
		return "", engine.Permanent{Err: err}
	}
	bundle, err := doc.Bundle()
	if err != nil {
		return "", engine.Permanent{Err: err}
	}
	return a.run(ctx, errand{node: node.Name, script: rotationScript, phase: "prepare", bundle: bundle, identity: bundle})
}

// Rotate implements engine.Rotator.
func (a *API) Rotate(ctx context.Context, cluster engine.Cluster, node engine.Node, recipient string, now time.Time) error {
	bundle, err := rotationBundle(cluster, node, recipient, now)
	if err != nil {
		return engine.Permanent{Err: err}
	}
	_, err = a.run(ctx, errand{node: node.Name, script: rotationScript, phase: "rotate", bundle: bundle, identity: []byte(recipient)})
	return err
}

func rotationBundle(cluster engine.Cluster, node engine.Node, recipient string, now time.Time) ([]byte, error) {
	config, doc, err := inPlaceDocument(cluster, node)
	if err != nil {
		return nil, err
	}
	clear(doc.Secrets)
	// With a shorter life the kubelet would renew it at once, perhaps through a master that still signs with the old CA.
	client, err := config.Issue(pki.Request{Name: nodeUser(node.Name), Groups: []string{nodesGroup}, Lifetime: pki.Year}, now)
	doc.AddSecret("kubelet-client.pem", client.Public+client.Private)
	if err := errors.Join(err, config.addAuthorities(doc, now), config.addServingCertificate(doc, now)); err != nil {
		return nil, err
	}
	return doc.BundleFor(recipient)
}

// CheckCAsPublished implements engine.Rotator. The controller manager that leads publishes them.
func (a *API) CheckCAsPublished(ctx context.Context, cluster engine.Cluster) error {
	if slices.ContainsFunc(cluster.Settings.Labels.Flags(spec.ControllerOptions), func(f label.Flag) bool { return f.Name == "root-ca-file" }) {
		return nil // then it publishes the user's
	}
	copies, err := a.client.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + rootCAMap})
	if err != nil {
		return fmt.Errorf("listing the ConfigMaps %s: %w", rootCAMap, err)
	}
	for _, published := range copies.Items {
		if published.Data["ca.crt"] != cluster.Keys.Bundle() && published.DeletionTimestamp == nil {
			return fmt.Errorf("the ConfigMap %s/%s has other CAs", published.Namespace, rootCAMap)
		}
	}
	return nil
}

// PodsOn implements engine.Rotator.
func (a *API) PodsOn(ctx context.Context, node string) ([]engine.Pod, error) {
	found, err := a.client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the node %s: %w", node, err)
	}
	pods, err := a.controlledPodsOn(ctx, node)
	return lo.Map(pods, func(pod corev1.Pod, _ int) engine.Pod {
		return engine.Pod{ID: string(pod.UID), ReadyFor: lo.Ternary(barredFrom(found, pod), "", readyFor(pod))}
	}), err
}

// barredFrom reports whether a taint that came after a daemon's pod will keep its successor away. A cordon keeps none away.
func barredFrom(node *corev1.Node, pod corev1.Pod) bool {
	_, barred := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, func(t *corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}, true)
	return barred
}

// RestartPods implements engine.Rotator. Most programs read their CAs only as they start.
func (a *API) RestartPods(ctx context.Context, node string, old []engine.Pod) error {
	pods, err := a.controlledPodsOn(ctx, node)
	waits, ready := []error{err}, map[string]bool{}
	for _, pod := range pods {
		if slices.ContainsFunc(old, func(o engine.Pod) bool { return o.ID == string(pod.UID) }) {
			waits = append(waits, a.delete(ctx, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name))
		} else {
			ready[readyFor(pod)] = true
		}
	}
	for _, pod := range old {
		if pod.ReadyFor != "" && !ready[pod.ReadyFor] {
			waits = append(waits, fmt.Errorf("the DaemonSet %s has no Ready pod there", pod.ReadyFor))
		}
	}
	if err := errors.Join(waits...); err != nil {
		return err
	}
	return a.clearErrand(ctx, node)
}

func (a *API) controlledPodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := a.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner, ended := metav1.GetControllerOf(&pod), pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		return owner == nil || owner.Kind == "Node" || ended || pod.DeletionTimestamp != nil
	}), nil
}

func readyFor(pod corev1.Pod) string {
	owner := metav1.GetControllerOf(&pod)
	return lo.Ternary(owner.Kind == "DaemonSet" && podutils.IsPodReady(&pod), pod.Namespace+"/"+owner.Name, "")
}
