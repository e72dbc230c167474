package simnode

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
)

// Objects of the kinds that no controller is simulated for are only kept. A workload is ready at once.

// listKinds has the collections that can be listed.
var listKinds = map[string]metav1.TypeMeta{
	"configmaps": {APIVersion: "v1", Kind: "ConfigMap"}, "services": {APIVersion: "v1", Kind: "Service"},
	"persistentvolumes": {APIVersion: "v1", Kind: "PersistentVolume"}, "networkpolicies": {APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
	"deployments": {APIVersion: "apps/v1", Kind: "Deployment"}, "daemonsets": {APIVersion: "apps/v1", Kind: "DaemonSet"},
	"jobs": {APIVersion: "batch/v1", Kind: "Job"}, "secrets": {APIVersion: "v1", Kind: "Secret"},
	"volumeattachments": {APIVersion: "storage.k8s.io/v1", Kind: "VolumeAttachment"},
}

func (a api) anyObject(r *http.Request) (int, any) {
	kind, isList := listKinds[path.Base(r.URL.Path)]
	stored := a.objects[r.URL.Path]
	switch {
	case r.Method == http.MethodGet && isList:
		return a.listObjects(r, kind)
	case r.Header.Get("Content-Type") == string(types.MergePatchType) && stored != nil:
		a.logEvent("rewrite %s", path.Base(r.URL.Path))
	case r.Method == http.MethodPatch:
		return a.applyObject(r)
	case stored == nil:
		return notFound()
	case r.Method == http.MethodDelete:
		delete(a.objects, r.URL.Path)
	}
	return http.StatusOK, stored
}

func (a api) listObjects(r *http.Request, kind metav1.TypeMeta) (int, any) {
	selector, err := labels.Parse(r.FormValue("labelSelector"))
	if err != nil {
		return status(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	items := []object{}
	for _, at := range slices.Sorted(maps.Keys(a.objects)) {
		if o := (unstructured.Unstructured{Object: a.objects[at]}); o.GetKind() == kind.Kind && selector.Matches(labels.Set(o.GetLabels())) {
			item := maps.Clone(o.Object)
			if a.stalled {
				item["status"] = object{"replicas": 1, "desiredNumberScheduled": 1}
			}
			items = append(items, item)
		}
	}
	return list(kind.APIVersion, kind.Kind, items)
}

func (a api) applyObject(r *http.Request) (int, any) {
	var applied object
	if json.NewDecoder(r.Body).Decode(&applied) != nil {
		return status(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	a.keep(r.URL.Path, applied)
	return http.StatusOK, applied
}

// applyList is a master's kubectl apply.
func (c *cluster) applyList(text string) {
	var list unstructured.UnstructuredList
	if list.UnmarshalJSON([]byte(text)) == nil {
		for _, item := range list.Items {
			c.keep(kubernetes.PathOf(&item), item.Object)
		}
	}
}

func (c *cluster) keep(path string, applied object) {
	switch applied["kind"] {
	case "Deployment":
		applied["status"] = object{"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
	case "DaemonSet":
		applied["status"] = object{"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1}
	case "Job":
		applied["status"] = object{"conditions": []any{object{"type": "Complete", "status": "True"}}}
	case "CronJob":
		applied["metadata"].(object)["creationTimestamp"] = time.Now().UTC().Format(time.RFC3339)
	}
	if c.objects == nil {
		c.objects = map[string]object{}
	}
	c.objects[path] = applied
}

// EditObjects lets an administrator see and change those of a node's cluster, by their paths in the API.
func (w *World) EditObjects(node string, edit func(map[string]map[string]any)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.named(node).cluster
	if c.objects == nil {
		c.objects = map[string]object{}
	}
	edit(c.objects)
}

// StallRollouts decides whether every Deployment and DaemonSet keeps its old pods.
func (w *World) StallRollouts(stalled bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stalled = stalled
}
