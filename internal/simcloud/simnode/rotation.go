package simnode

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// rotate fails if the node and a master would no longer understand each other.
func (a api) rotate(n *node, bundle *Payload) error {
	key, err := n.exchange.Key(bundle.Secret("sender.pem"))
	if err != nil {
		return err
	}
	rotated := *n.Payload
	rotated.Files, rotated.Secrets = lo.Assign(n.Files, map[string]string{"ca.crt": bundle.Secret("ca.crt")}), maps.Clone(n.Secrets)
	if err := rotated.unseal(bundle.Secrets["sealed"].Content, key); err != nil {
		return err
	}
	after := &node{Payload: &rotated}
	if slices.ContainsFunc(a.serving(a.cluster), func(m *node) bool { return m != n && (!m.trusts(after) || !after.trusts(m)) }) {
		return errors.New("a master does not admit the node")
	}
	n.Payload, n.exchange = &rotated, pki.Exchange{}
	a.logEvent("rotate %s", n.name())
	return nil
}

// listRootCAs has those of the last master that serves, as if its controller manager led.
func (a api) listRootCAs(*http.Request) (int, any) {
	return list("v1", "ConfigMap", []corev1.ConfigMap{{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kube-root-ca.crt"},
		Data:       map[string]string{"ca.crt": lo.LastOrEmpty(a.serving(a.cluster)).Secret("pki/ca.crt")},
	}})
}

// restartPod has the pod's controller make it again on the same node, unless that has got a taint of the user's.
func (a api) restartPod(r *http.Request) (int, any) {
	pod := a.pod(r)
	if pod == nil {
		return notFound()
	}
	if slices.ContainsFunc(a.cluster.nodes[pod.Spec.NodeName].Spec.Taints, func(t corev1.Taint) bool { return !strings.Contains(t.Key, "kubernetes.io/") }) {
		a.logEvent("delete %s", pod.Name)
		name := pod.Name
		a.pods = slices.DeleteFunc(a.pods, func(p corev1.Pod) bool { return p.Name == name })
		return status(http.StatusOK, "")
	}
	pod.UID += "+"
	a.logEvent("restart %s on %s", pod.Name, pod.Spec.NodeName)
	return status(http.StatusOK, "")
}
