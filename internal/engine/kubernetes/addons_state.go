package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
)

// hopelessRestarts is how often a container may crash before nobody waits for it.
const hopelessRestarts = 3

const lastWordsBytes = 400

// workload is a Deployment or a DaemonSet.
type workload struct {
	// tail is the end of its path.
	tail                        string
	current                     bool
	wanted, updated, all, ready int32
}

func (a *API) workloads(ctx context.Context, selector string) (found []workload, err error) {
	apps, options := a.client.AppsV1(), metav1.ListOptions{LabelSelector: selector}
	deployments, err := apps.Deployments(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing the add-ons' Deployments: %w", err)
	}
	for _, d := range deployments.Items {
		s := d.Status
		found = append(found, workload{"deployments/" + d.Name, s.ObservedGeneration >= d.Generation, max(1, s.UpdatedReplicas), s.UpdatedReplicas, s.Replicas, s.AvailableReplicas})
	}
	daemons, err := apps.DaemonSets(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing the add-ons' DaemonSets: %w", err)
	}
	for _, d := range daemons.Items {
		s := d.Status
		found = append(found, workload{"daemonsets/" + d.Name, s.ObservedGeneration >= d.Generation, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.CurrentNumberScheduled, s.NumberAvailable})
	}
	return found, nil
}

// mainstays are what the add-ons without a workload stand or fall with.
var mainstays = []string{"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/bay-administrators", backupPath}

// installed counts an add-on as drifted if one of its workloads or mainstays is gone. It looks at no other object.
func (a *API) installed(ctx context.Context) (found engine.Installed, err error) {
	for _, holder := range engine.Holders {
		credential, err := a.Credential(ctx, holder)
		if err != nil {
			return found, err
		}
		credential.Secret = ""
		*found.CredentialOf(holder) = credential
	}
	ledgers, err := a.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: ledgerLabel})
	if err != nil || len(ledgers.Items) == 0 {
		return found, err
	}
	workloads, err := a.workloads(ctx, addonLabel)
	gone := func(listed string) bool {
		if slices.Contains(mainstays, listed) {
			object, unread := a.get(ctx, listed)
			err = cmp.Or(err, unread)
			return object == nil
		}
		return strings.HasPrefix(listed, "/apis/apps/") && !slices.ContainsFunc(workloads, func(w workload) bool { return strings.HasSuffix(listed, "/"+w.tail) })
	}
	found.Addons = map[string]string{}
	for _, ledger := range ledgers.Items {
		specHash := ledger.Data[specHashKey]
		if slices.ContainsFunc(strings.Fields(ledger.Data[objectsKey]), gone) {
			specHash = ""
		}
		found.Addons[ledger.Labels[ledgerLabel]] = specHash
	}
	return found, err
}

// Unready implements engine.Installer.
func (a *API) Unready(ctx context.Context, name string) (why string, stuck bool, err error) {
	if name == addon.BackupName {
		return a.backupUnready(ctx)
	}
	workloads, err := a.workloads(ctx, addonLabel+"="+name)
	if err != nil {
		return "", false, err
	}
	for _, w := range workloads {
		switch {
		case w.current && w.wanted == 0:
			return path.Base(w.tail) + " has no node to run on", true, nil
		case !w.current || w.updated < w.wanted || w.all > w.updated || w.ready < w.wanted:
			why = fmt.Sprintf("%s has %d of %d pods ready", path.Base(w.tail), min(w.ready, w.updated), w.wanted)
		}
	}
	if why == "" {
		return "", false, nil
	}
	pods, err := a.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: addonLabel + "=" + name})
	if err != nil {
		return "", false, fmt.Errorf("listing the add-on's pods: %w", err)
	}
	for _, pod := range pods.Items {
		if cause := hopeless(pod); cause != "" && pod.DeletionTimestamp == nil {
			return "pod " + pod.Name + " " + cause, true, nil
		}
	}
	return why, false, nil
}

func hopeless(pod corev1.Pod) string {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := c.State.Waiting; {
		case waiting == nil:
		case waiting.Reason == "ImagePullBackOff":
			return "cannot pull " + c.Image
		case waiting.Reason == "CrashLoopBackOff" && c.RestartCount >= hopelessRestarts:
			return "has a container, " + c.Name + ", that keeps crashing" + lastWords(c.LastTerminationState)
		}
	}
	return ""
}

func lastWords(state corev1.ContainerState) string {
	if ended := state.Terminated; ended != nil && ended.Message != "" {
		words := strings.Join(strings.Fields(ended.Message), " ")
		return fmt.Sprintf(" with %q", strings.ToValidUTF8(words[max(0, len(words)-lastWordsBytes):], ""))
	}
	return ""
}
