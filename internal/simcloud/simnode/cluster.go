package simnode

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
)

// cluster is what one etcd holds. Every function of this file that is not exported expects the lock.
type cluster struct {
	nodes     map[string]*corev1.Node
	pods      []corev1.Pod
	published string
	// members are in the order in which they joined.
	members []*node
	leader  *node
	// data stands for the user's: the server that ran init, or the snapshot that was restored.
	data string
	// objects are those that were applied through the API, by path.
	objects map[string]object
	// errands are the pods that have changed a node in place, by name.
	errands map[string]*corev1.Pod
	// routes returns its API.
	routes func() http.Handler
}

func (w *World) logEvent(format string, args ...any) {
	w.events = append(w.events, fmt.Sprintf(format, args...))
}

// Events returns what has happened in the clusters since the last call, such as
// "join prod-worker-0", "evict web", "remove member prod-master-0" or "lose web".
func (w *World) Events() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	events := w.events
	w.events = nil
	return events
}

func (w *World) serving(c *cluster) []*node {
	return w.running(func(n *node) bool { return slices.Contains(c.members, n) })
}

func (w *World) hasQuorum(c *cluster) bool { return 2*len(w.serving(c)) > len(c.members) }

// admitting returns the cluster that a node can join now. Its requests may reach any master.
func (w *World) admitting(n *node) *cluster {
	for _, master := range w.running((*node).isJoinedMaster) {
		c := master.cluster
		if master.Variable("API_URL") != n.Variable("API_URL") || !w.hasQuorum(c) {
			continue
		}
		if !slices.ContainsFunc(w.serving(c), func(m *node) bool { return !m.trusts(n) || !n.trusts(m) }) {
			return c
		}
	}
	return nil
}

var nodeLabelsFlag = regexp.MustCompile(`"node-labels","value":"([^"]*)"`)

func (w *World) join(n *node, c *cluster) {
	if c == nil {
		return
	}
	config := n.Files["init.yaml"]
	if n.master {
		if len(w.serving(c)) < len(c.members) {
			n.outcome.Step = "join"
			w.report(n.Server, "failed join: etcdserver: unhealthy cluster")
			return
		}
		c.members, c.published = append(c.members, n), n.Variable("SETTINGS")
		if c.leader == nil {
			c.leader = n
		}
		c.applyList(n.Files["addons.json"])
	} else {
		config = n.Files["node.yaml"]
	}
	var kubeadm struct {
		NodeRegistration struct{ Taints []corev1.Taint }
	}
	if err := yaml.Unmarshal([]byte(config), &kubeadm); err != nil {
		w.report(n.Server, "failed join: %v", err)
		return
	}
	labels := map[string]string{}
	for pair := range strings.SplitSeq(nodeLabelsFlag.FindStringSubmatch(config)[1], ",") {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	if n.master {
		labels[kubernetes.ControlPlaneLabel] = ""
	}
	_, managed, _ := strings.Cut(n.Variable("MANAGED_ANNOTATION"), "=")
	n.cluster, c.nodes[n.name()] = c, &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: n.name(), Labels: labels, Annotations: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: n.ID, Taints: kubeadm.NodeRegistration.Taints},
	}
	w.logEvent("join %s", n.name())
	if annotations := c.nodes[n.name()].Annotations; n.outcome.Step == "" {
		annotations[kubernetes.BootedAnnotation], annotations[kubernetes.ManagedAnnotation] = n.ID, managed
		w.report(n.Server, "done")
	}
}

// withStatus returns a Node as its kubelet would have left it.
func (w *World) withStatus(object *corev1.Node) *corev1.Node {
	n, object := w.nodes[object.Spec.ProviderID], object.DeepCopy()
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(n.unhealthySince)}
	if w.ready(n) {
		ready.Status, object.Status.NodeInfo.BootID = corev1.ConditionTrue, w.BootID(n.ID)
	}
	object.Status.NodeInfo.ContainerRuntimeVersion, object.Status.NodeInfo.KubeletVersion = w.runtime, cmp.Or(n.upgraded, n.Variable("KUBE_TAG"))
	object.Status.Conditions = []corev1.NodeCondition{ready}
	return object
}

func (w *World) ready(n *node) bool { return n.unhealthySince.IsZero() && w.Active(n.ID) }

// named returns the node of that name that has joined and still has its server, or nil.
func (w *World) named(name string) *node {
	for _, server := range w.Servers() {
		if n := w.nodes[server.ID]; n != nil && (n.cluster != nil || n.swarm != nil) && n.name() == name {
			return n
		}
	}
	return nil
}

// Node returns the Node of a server that has joined, or nil.
func (w *World) Node(name string) *corev1.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := w.named(name); n != nil {
		return n.cluster.nodes[name].DeepCopy()
	}
	return nil
}

// EditNode changes a Node as an administrator would.
func (w *World) EditNode(name string, edit func(*corev1.Node)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(w.named(name).cluster.nodes[name])
}

// Sicken makes a node NotReady since that time, while its server runs on.
func (w *World) Sicken(name string, since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.named(name).unhealthySince = since
}

// Etcd returns the names of the members in a node's cluster, and what stands for its data.
func (w *World) Etcd(name string) (members []string, data string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.named(name).cluster
	for _, member := range c.members {
		members = append(members, member.name())
	}
	slices.Sort(members)
	return members, c.data
}

// SetReachable decides whether the proxy leads to any API.
func (w *World) SetReachable(reachable bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unreachable = !reachable
}

// SetRuntime decides what every Node says of its container runtime.
func (w *World) SetRuntime(runtime string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runtime = runtime
}

// SkewClocks sets the clusters' clocks ahead of the machine's.
func (w *World) SkewClocks(by time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.skew = by
}
