package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"terraform.local/local/terraform-provider-bay/internal/engine"
)

var _ engine.Upgrader = (*API)(nil)

// Upgrade implements engine.Upgrader.
func (a *API) Upgrade(ctx context.Context, cluster engine.Cluster, node engine.Node, phase engine.Phase) error {
	_, doc, err := inPlaceDocument(cluster, node)
	if err != nil {
		return engine.Permanent{Err: err}
	}
	doc.Variables["VERSION_LABEL"] = versionLabel
	bundle, err := doc.Bundle("driver.yaml")
	if err != nil {
		return engine.Permanent{Err: err}
	}
	_, err = a.run(ctx, errand{node: node.Name, script: "upgrade.sh", phase: phase, bundle: bundle, identity: bundle})
	return err
}

// CheckUpgraded implements engine.Upgrader. kube-proxy and the network driver are updated OnDelete, so it deletes their old pods.
func (a *API) CheckUpgraded(ctx context.Context, name, release string) error {
	node, err := a.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if running := node.Status.NodeInfo.KubeletVersion; !strings.HasPrefix(running, release) || !stateOf(node).Ready {
		return fmt.Errorf("it is not Ready at %s; its kubelet says %s", release, running)
	}
	sets, err := a.client.AppsV1().DaemonSets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := a.systemPodsOn(ctx, name)
	waits := []error{err}
	for _, pod := range pods {
		set, found := lo.Find(sets.Items, func(set appsv1.DaemonSet) bool { return metav1.IsControlledBy(&pod, &set) })
		switch {
		case !found || set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType:
		case !slices.Equal(imagesOf(pod.Spec), imagesOf(set.Spec.Template.Spec)) && pod.Labels[generationLabel] != set.Annotations[appsv1.DeprecatedTemplateGeneration]:
			waits = append(waits, fmt.Errorf("pod %s is the old one", pod.Name), a.delete(ctx, "/api/v1/namespaces/kube-system/pods/"+pod.Name))
		case !podutils.IsPodReady(&pod):
			waits = append(waits, fmt.Errorf("pod %s is not Ready", pod.Name))
		}
	}
	if err := errors.Join(waits...); err != nil {
		return err
	}
	return a.clearErrand(ctx, name)
}

// generationLabel tells an old pod from one whose image a webhook has rewritten.
const generationLabel = "pod-template-generation"

func imagesOf(pod corev1.PodSpec) []string {
	return lo.Map(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container, _ int) string { return c.Image })
}
