package kubernetes

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

// A running node is changed by a privileged pod. That needs no image of its own: it borrows one that
// the node has, and lays the node's programs over it. So it also works on nodes of an earlier release.

// errandAnnotation says what such a pod does. A later apply that finds it the same only waits.
const errandAnnotation = engine.Prefix + "upgrade"

var (
	//go:embed inplace/launch.sh
	launchScript string
	//go:embed inplace
	inPlaceScripts embed.FS
)

// errand is a phase of a script, for a node to run. A node has one at a time.
type errand struct {
	node, script string
	phase        engine.Phase
	bundle       []byte
	// identity tells it from others of its phase.
	identity []byte
}

func (e errand) String() string { return fmt.Sprintf("%s %.8x", e.phase, sha256.Sum256(e.identity)) }

func errandName(node string) string { return "bay-upgrade-" + node }

// inPlaceDocument is a node's document with the scripts that change it while it runs.
func inPlaceDocument(cluster engine.Cluster, node engine.Node) (configuration, *boot.Document, error) {
	config, doc, err := document(cluster, node)
	if err != nil {
		return config, nil, err
	}
	config.addRenewal(doc)
	names, err := fs.Glob(inPlaceScripts, "inplace/*")
	for _, name := range names {
		content, unread := inPlaceScripts.ReadFile(name)
		doc.Files[path.Base(name)], err = content, errors.Join(err, unread)
	}
	return config, doc, err
}

// run starts an errand unless it is under way, and fails until it has succeeded. The answer is what the script wrote to descriptor 3.
func (a *API) run(ctx context.Context, e errand) (answer string, err error) {
	pod, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, errandName(e.node), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", errors.Join(a.start(ctx, e), errors.New("it has begun"))
	case err != nil:
		return "", err
	// Any kubelet may make a mirror pod of this name, and would then answer for the node.
	case pod.Annotations[errandAnnotation] != e.String() || pod.DeletionTimestamp != nil || pod.Spec.NodeName != e.node:
		// A script that still runs goes on, and the next one waits for it.
		return "", errors.Join(a.clearErrand(ctx, e.node), errors.New("an earlier pod is in its way"))
	case pod.Status.Phase == corev1.PodSucceeded:
		return lo.FromPtr(lo.FirstOrEmpty(pod.Status.ContainerStatuses).State.Terminated).Message, nil
	case pod.Status.Phase == corev1.PodFailed:
		return "", engine.Permanent{Err: errors.Join(failureOf(pod), a.clearErrand(ctx, e.node))}
	default:
		return "", fmt.Errorf("its pod is %s", pod.Status.Phase)
	}
}

func (a *API) start(ctx context.Context, e errand) error {
	node := e.node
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
		return engine.Permanent{Err: errors.New("no daemon of kube-system runs there, whose image could be borrowed")}
	}
	secret := &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "Secret", "metadata": object{"namespace": metav1.NamespaceSystem, "name": errandName(node)},
		"stringData": object{"BUNDLE": base64.StdEncoding.EncodeToString(e.bundle), "SCRIPT": e.script},
	}}
	// So that it goes with a node whose change is given up.
	secret.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: found.UID}})
	if err := a.apply(ctx, secret); err != nil {
		return err
	}
	pod := errandPod(found, lender.Spec.Containers[0].Image, e.phase)
	pod.Annotations = map[string]string{errandAnnotation: e.String()}
	_, err = a.client.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func errandPod(node *corev1.Node, image string, phase engine.Phase) *corev1.Pod {
	name := errandName(node.Name)
	container := corev1.Container{
		Name: "upgrade", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Command: []string{
			"/usr/bin/bash", "-c", `exec "$@" 3>` + corev1.TerminationMessagePathDefault, "answer",
			"/usr/bin/nsenter", "--target=1", "--mount", "--uts", "--ipc", "--net", "--pid", "/bin/bash", "-c", launchScript, "launch", string(phase),
		},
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

func failureOf(pod *corev1.Pod) error {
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

func (a *API) clearErrand(ctx context.Context, node string) error {
	const in = "/api/v1/namespaces/kube-system/"
	if err := a.delete(ctx, in+"secrets/"+errandName(node)); err != nil {
		return err
	}
	return a.delete(ctx, in+"pods/"+errandName(node))
}

func (a *API) systemPodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	return pods.Items, nil
}
