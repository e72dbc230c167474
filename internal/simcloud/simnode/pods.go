package simnode

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var podType = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}

// AddPod runs a pod on a node, under a disruption budget of the same name that
// lets it go only if another worker can take it.
func (w *World) AddPod(node, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.named(node).cluster
	c.pods = append(c.pods, corev1.Pod{
		TypeMeta: podType,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name), Labels: map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: name, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node},
	})
}

// AddDaemon runs the Ready pod of a DaemonSet on a node.
func (w *World) AddDaemon(node, name string) {
	w.AddPod(node, name)
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.named(node).cluster
	pod := &c.pods[len(c.pods)-1]
	pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = "apps/v1", "DaemonSet"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	c.keep("/apis/apps/v1/namespaces/default/daemonsets/"+name, object{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": object{"name": name}})
}

func (a api) listPods(r *http.Request) (int, any) {
	node, selected := strings.CutPrefix(r.FormValue("fieldSelector"), "spec.nodeName=")
	return list("v1", "Pod", slices.DeleteFunc(slices.Clone(a.pods), func(p corev1.Pod) bool { return selected && p.Spec.NodeName != node }))
}

func (a api) pod(r *http.Request) *corev1.Pod {
	if i := slices.IndexFunc(a.pods, func(p corev1.Pod) bool { return p.Name == r.PathValue("name") }); i >= 0 {
		return &a.pods[i]
	}
	return nil
}

func (a api) getPod(r *http.Request) (int, any) {
	if pod := a.pod(r); pod != nil {
		return http.StatusOK, pod
	}
	return notFound()
}

func (a api) getSystemPod(r *http.Request) (int, any) {
	if name := r.PathValue("name"); a.errands[name] != nil {
		return http.StatusOK, a.errands[name]
	} else if strings.HasPrefix(name, "bay-") {
		return notFound()
	}
	if !slices.ContainsFunc(a.serving(a.cluster), func(n *node) bool { return strings.HasSuffix(r.PathValue("name"), "-"+n.name()) }) {
		return notFound()
	}
	return http.StatusOK, corev1.Pod{TypeMeta: podType, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
}

func (a api) evict(r *http.Request) (int, any) {
	pod := a.pod(r)
	if pod == nil {
		return notFound()
	}
	for _, name := range slices.Sorted(maps.Keys(a.cluster.nodes)) {
		node := a.cluster.nodes[name]
		if n := a.World.nodes[node.Spec.ProviderID]; a.ready(n) && !n.master && !node.Spec.Unschedulable {
			a.logEvent("evict %s from %s", pod.Name, pod.Spec.NodeName)
			// As a StatefulSet would make it again: the same name, and another identity.
			pod.Spec.NodeName, pod.UID = name, pod.UID+"+"
			return status(http.StatusCreated, "")
		}
	}
	return status(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
}

func (a api) listBudgets(*http.Request) (int, any) {
	var budgets []policyv1.PodDisruptionBudget
	for _, pod := range a.pods {
		budgets = append(budgets, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
		})
	}
	return list("policy/v1", "PodDisruptionBudget", budgets)
}

func (a api) listNamespaces(*http.Request) (int, any) {
	return list("v1", "Namespace", []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}})
}

// judgePods is the dry run of a namespace's label for Pod Security. A pod is privileged if its name begins so.
func (a api) judgePods(reply http.ResponseWriter, r *http.Request) {
	a.serve("kubernetes", func(*http.Request) (int, any) {
		for _, pod := range a.pods {
			if strings.HasPrefix(pod.Name, "privileged") {
				reply.Header()["Warning"] = []string{`299 - "existing pods in namespace \"default\" violate the new level"`, `299 - "` + pod.Name + `: privileged"`}
			}
		}
		return status(http.StatusOK, "")
	})(reply, r)
}

// EditPods changes the pods of the cluster that a node is in.
func (w *World) EditPods(node string, edit func([]corev1.Pod)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(w.named(node).cluster.pods)
}
