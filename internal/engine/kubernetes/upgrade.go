package kubernetes

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/util/podutils"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

// A node is upgraded by a privileged pod. That needs no image of its own: it borrows one that
// the node has, and lays the node's programs over it. So it also works on nodes of an earlier release.

// upgradeAnnotation says what such a pod does. A later apply that finds it the same only waits.
const upgradeAnnotation = engine.Prefix + "upgrade"

var (
	//go:embed upgrade/launch.sh
	launchScript string
	//go:embed upgrade/upgrade.sh
	upgradeScript []byte
	//go:embed upgrade/control_plane.sh
	controlPlaneScript []byte

	_ engine.Upgrader = (*API)(nil)
)

func upgradeName(node string) string { return "bay-upgrade-" + node }

// Upgrade implements engine.Upgrader.
func (a *API) Upgrade(ctx context.Context, cluster engine.Cluster, node engine.Node, phase engine.Phase) error {
	bundle, err := upgradeBundle(cluster, node)
	if err != nil {
		return engine.Permanent{Err: err}
	}
	task := fmt.Sprintf("%s %.8x", phase, sha256.Sum256(bundle))
	pod, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, upgradeName(node.Name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return errors.Join(a.startUpgrade(ctx, node.Name, phase, task, bundle), errors.New("it has begun"))
	case err != nil:
		return err
	case pod.Annotations[upgradeAnnotation] != task || pod.DeletionTimestamp != nil:
		// A script that still runs goes on, and the next one waits for it.
		return errors.Join(a.clearUpgrade(ctx, node.Name), errors.New("an earlier pod is in its way"))
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed:
		return engine.Permanent{Err: errors.Join(upgradeFailure(pod), a.clearUpgrade(ctx, node.Name))}
	default:
		return fmt.Errorf("its pod is %s", pod.Status.Phase)
	}
}

func upgradeBundle(cluster engine.Cluster, node engine.Node) ([]byte, error) {
	config, doc, err := document(cluster, node)
	if err != nil {
		return nil, err
	}
	config.addRenewal(doc)
	doc.Files["upgrade.sh"], doc.Variables["VERSION_LABEL"] = upgradeScript, versionLabel
	doc.Files["control_plane.sh"] = controlPlaneScript
	return doc.Bundle("driver.yaml")
}

func (a *API) startUpgrade(ctx context.Context, node string, phase engine.Phase, task string, bundle []byte) error {
	found, err := a.client.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods, err := a.systemPodsOn(ctx, node)
	if err != nil {
		return err
	}
	lender, has := lo.Find(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && stays(pod) })
	if !has {
		return engine.Permanent{Err: errors.New("no daemon of kube-system runs there, whose image the upgrade could use")}
	}
	secret := &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "Secret", "metadata": object{"namespace": metav1.NamespaceSystem, "name": upgradeName(node)},
		"stringData": object{"BUNDLE": base64.StdEncoding.EncodeToString(bundle)},
	}}
	// So that it goes with a node whose upgrade is given up.
	secret.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: found.UID}})
	if err := a.apply(ctx, secret); err != nil {
		return err
	}
	pod := upgradePod(found, lender.Spec.Containers[0].Image, phase)
	pod.Annotations = map[string]string{upgradeAnnotation: task}
	_, err = a.client.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func upgradePod(node *corev1.Node, image string, phase engine.Phase) *corev1.Pod {
	name := upgradeName(node.Name)
	container := corev1.Container{
		Name: "upgrade", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command:         []string{"/usr/bin/nsenter", "--target=1", "--mount", "--uts", "--ipc", "--net", "--pid", "/bin/bash", "-c", launchScript, "launch", string(phase)},
		EnvFrom:         []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		WorkingDir:      "/", TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	folders := []string{"usr", "lib"}
	if node.Status.NodeInfo.Architecture == "amd64" {
		folders = append(folders, "lib64") // for the loader
	}
	var volumes []corev1.Volume
	for _, folder := range folders {
		volumes = append(volumes, corev1.Volume{Name: folder, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/" + folder}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: folder, MountPath: "/" + folder, ReadOnly: true})
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
		Spec: corev1.PodSpec{
			NodeName: node.Name, HostPID: true, HostNetwork: true, RestartPolicy: corev1.RestartPolicyNever, PriorityClassName: "system-node-critical",
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, Containers: []corev1.Container{container}, Volumes: volumes,
		},
	}
}

func upgradeFailure(pod *corev1.Pod) error {
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.State.Terminated; ended != nil {
			if report := boot.ReadConsole(ended.Message); report.Failed {
				return fmt.Errorf("its step %s failed: %s\n\nThe step's last output, from /var/log/bay on the node:\n  %s", report.Step, report.Cause, strings.Join(report.Log, "\n  "))
			}
			return fmt.Errorf("its pod ended with status %d%s", ended.ExitCode, lastWords(container.State))
		}
	}
	return fmt.Errorf("its pod failed: %s", pod.Status.Message)
}

func (a *API) clearUpgrade(ctx context.Context, node string) error {
	const in = "/api/v1/namespaces/kube-system/"
	if err := a.delete(ctx, in+"secrets/"+upgradeName(node)); err != nil {
		return err
	}
	return a.delete(ctx, in+"pods/"+upgradeName(node))
}

func (a *API) systemPodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	return pods.Items, nil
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
	return a.clearUpgrade(ctx, name)
}

// generationLabel tells an old pod from one whose image a webhook has rewritten.
const generationLabel = "pod-template-generation"

func imagesOf(pod corev1.PodSpec) []string {
	return lo.Map(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container, _ int) string { return c.Image })
}
