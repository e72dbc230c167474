package simnode

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
)

type object = map[string]any

// api serves the calls that the provider and kubectl's drain make.
type api struct {
	*World
	*cluster
}

func (a api) mux() http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range map[string]func(*http.Request) (int, any){
		"GET /api/v1":                                                              listResources,
		"GET /api/v1/nodes":                                                        a.listNodes,
		"GET /api/v1/nodes/{name}":                                                 a.withNode(a.getNode),
		"PATCH /api/v1/nodes/{name}":                                               a.withNode(a.patchNode),
		"DELETE /api/v1/nodes/{name}":                                              a.withNode(a.deleteNode),
		"GET /api/v1/namespaces/kube-system/pods":                                  a.listSystemPods,
		"POST /api/v1/namespaces/kube-system/pods":                                 a.runErrand,
		"DELETE /api/v1/namespaces/kube-system/pods/{name}":                        a.deleteErrand,
		"GET /api/v1/namespaces":                                                   a.listNamespaces,
		"GET /api/v1/pods":                                                         a.listPods,
		"GET /api/v1/namespaces/kube-system/pods/{name}":                           a.getSystemPod,
		"GET /api/v1/configmaps":                                                   a.listRootCAs,
		"DELETE /api/v1/namespaces/default/pods/{name}":                            a.restartPod,
		"GET /api/v1/namespaces/default/pods/{name}":                               a.getPod,
		"POST /api/v1/namespaces/default/pods/{name}/eviction":                     a.evict,
		"GET /apis/policy/v1/poddisruptionbudgets":                                 a.listBudgets,
		"GET /api/v1/namespaces/kube-system/configmaps/" + kubernetes.PublishedMap: a.getPublished,
	} {
		mux.HandleFunc(pattern, a.serve("kubernetes", handler))
	}
	mux.HandleFunc("POST /api/v1/namespaces/kube-system/pods/{name}/portforward", a.forward)
	mux.HandleFunc("PATCH /api/v1/namespaces/{name}", a.judgePods)
	mux.HandleFunc("/", a.serve("kubernetes", a.anyObject))
	return mux
}

// serve runs a handler with the lock held, unless a fault keeps the call from it.
func (w *World) serve(service string, handler func(*http.Request) (int, any)) http.HandlerFunc {
	return func(reply http.ResponseWriter, r *http.Request) {
		fault := w.arrive(service, r)
		var code int
		var body any
		w.mu.Lock()
		if fault.Acts() {
			code, body = handler(r)
		}
		text, _ := json.Marshal(body) // plain data cannot fail
		reply.Header().Set("Date", time.Now().Add(w.skew).UTC().Format(http.TimeFormat))
		w.mu.Unlock()
		if !spoil(reply, r, fault) {
			answer(reply, code, text)
		}
	}
}

func (w *World) arrive(service string, r *http.Request) simcloud.Fault {
	call := simcloud.Call{Service: service, Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery}
	defer w.Clusters.Record(call)
	return w.Clusters.FaultFor(call)
}

// spoil answers as the fault says, and reports whether there was one.
func spoil(reply http.ResponseWriter, r *http.Request, fault simcloud.Fault) bool {
	if fault.Stall {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client goes
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // returning would send a 200
	}
	if fault.Answer() == 0 {
		return false
	}
	code, body := status(fault.Answer(), "InjectedFault")
	text, _ := json.Marshal(body) // plain data cannot fail
	answer(reply, code, text)
	return true
}

func answer(reply http.ResponseWriter, code int, text []byte) {
	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(code)
	_, _ = reply.Write(text) // a client that has gone needs no answer
}

func status(code int, reason metav1.StatusReason) (int, any) {
	outcome := metav1.StatusFailure
	if code < http.StatusBadRequest {
		outcome = metav1.StatusSuccess
	}
	return code, object{"apiVersion": "v1", "kind": "Status", "status": outcome, "code": code, "reason": reason, "message": reason}
}

func notFound() (int, any) { return status(http.StatusNotFound, metav1.StatusReasonNotFound) }

func list[T any](version, kind string, items []T) (int, any) {
	return http.StatusOK, object{"apiVersion": version, "kind": kind + "List", "items": items}
}

func listResources(*http.Request) (int, any) {
	return http.StatusOK, metav1.APIResourceList{
		GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "pods/eviction", Kind: "Eviction", Group: "policy", Version: "v1"}},
	}
}

func (a api) getPublished(*http.Request) (int, any) {
	return http.StatusOK, object{"apiVersion": "v1", "kind": "ConfigMap", "data": object{kubernetes.PublishedKey: a.published}}
}

func (a api) listNodes(*http.Request) (int, any) {
	var nodes []*corev1.Node
	for _, node := range a.cluster.nodes {
		nodes = append(nodes, a.withStatus(node))
	}
	return list("v1", "Node", nodes)
}

func (a api) withNode(handler func(*http.Request, *corev1.Node) (int, any)) func(*http.Request) (int, any) {
	return func(r *http.Request) (int, any) {
		if node := a.cluster.nodes[r.PathValue("name")]; node != nil {
			return handler(r, node)
		}
		return notFound()
	}
}

func (a api) getNode(_ *http.Request, node *corev1.Node) (int, any) {
	return http.StatusOK, a.withStatus(node)
}

func (a api) patchNode(r *http.Request, node *corev1.Node) (int, any) {
	patched := &corev1.Node{}
	text, _ := json.Marshal(node) // plain data cannot fail
	patch, err := io.ReadAll(r.Body)
	if err == nil {
		text, err = jsonpatch.MergePatch(text, patch)
	}
	if err != nil || json.Unmarshal(text, patched) != nil {
		return status(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	if was, now := node.Spec.Unschedulable, patched.Spec.Unschedulable; was != now {
		a.logEvent("%s %s", map[bool]string{true: "cordon", false: "uncordon"}[now], node.Name)
	}
	a.cluster.nodes[node.Name] = patched
	return a.getNode(r, patched)
}

func (a api) deleteNode(_ *http.Request, node *corev1.Node) (int, any) {
	a.pods = slices.DeleteFunc(a.pods, func(pod corev1.Pod) bool {
		if pod.Spec.NodeName == node.Name {
			a.logEvent("lose %s", pod.Name)
		}
		return pod.Spec.NodeName == node.Name
	})
	delete(a.cluster.nodes, node.Name)
	a.logEvent("forget %s", node.Name)
	return status(http.StatusOK, "")
}
