package acceptance

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// The flag takes the place of the configuration's own list, so every other phase runs.
const plainInitScript = `export KUBEADM_INIT_DRYRUN_DIR=$(mktemp -d)
trap 'rm -rf "$KUBEADM_INIT_DRYRUN_DIR"' EXIT
for file in init cluster components; do cat "/etc/bay/$file.yaml"; echo ---; done >"$KUBEADM_INIT_DRYRUN_DIR/config"
kubeadm init --dry-run --skip-phases preflight --config "$KUBEADM_INIT_DRYRUN_DIR/config" 2>&1`

var dryRunCreate = regexp.MustCompile(`(?m)^\[dryrun\] Would perform action CREATE on resource "(\w+)".*\n\[dryrun\] Attached object:\n((?:[^\[\n].*\n|\n)+)`)

// checkLikeKubeadm holds the cluster to each object that a whole "kubeadm init" of its version would make: a join, an
// upgrade and a restore run only some of its phases. The cluster may bind no role besides, but for its network driver and add-ons.
func (c *cluster) checkLikeKubeadm(t *testing.T) {
	t.Helper()
	var made []string
	for _, match := range dryRunCreate.FindAllStringSubmatch(c.onNode(t, c.masters[0], plainInitScript), -1) {
		resource, object := match[1], &unstructured.Unstructured{}
		noError(t, yaml.Unmarshal([]byte(match[2]), &object.Object))
		// The one Secret is the token.
		if resource != "secrets" {
			made = append(made, resource+"/"+object.GetName())
			c.checkSameAs(t, resource, object)
		}
	}
	contains(t, "kubeadm's objects", strings.Join(made, " "), "configmaps/kubeadm-config", "configmaps/cluster-info", "daemonsets/kube-proxy", "deployments/coredns")

	// A dry run does not show the second, and the last release made the third.
	own := []string{"flannel", "kubeadm:cluster-admins", "bay:renew-node-certificates"}
	for _, binding := range must(c.client.RbacV1().ClusterRoleBindings().List(t.Context(), metav1.ListOptions{LabelSelector: "!kubernetes.io/bootstrapping,!" + addonSelector}))(t).Items {
		if !slices.Contains(made, "clusterrolebindings/"+binding.Name) && !slices.Contains(own, binding.Name) {
			t.Errorf("kubeadm makes no ClusterRoleBinding %s", binding.Name)
		}
	}
}

// checkSameAs has the API server fill in the object's defaults, by an update that is only tried.
func (c *cluster) checkSameAs(t *testing.T, resource string, want *unstructured.Unstructured) {
	t.Helper()
	at := path.Join("/apis", want.GetAPIVersion())
	if want.GetAPIVersion() == "v1" {
		at = "/api/v1"
	}
	if want.GetNamespace() != "" {
		at = path.Join(at, "namespaces", want.GetNamespace())
	}
	at = path.Join(at, resource, want.GetName())
	content := func(request *rest.Request) (object vars) {
		t.Helper()
		text, err := request.AbsPath(at).SetHeader("Accept", "application/json").DoRaw(t.Context())
		if err != nil {
			t.Errorf("%s: %v", at, err)
			return nil
		}
		noError(t, json.Unmarshal(text, &object))
		delete(object, "metadata")
		delete(object, "status")
		unstructured.RemoveNestedField(object, "spec", "updateStrategy", "rollingUpdate") // unused under OnDelete
		return object
	}
	if want.GetName() == "kube-proxy" && resource == "daemonsets" {
		noError(t, unstructured.SetNestedField(want.Object, "OnDelete", "spec", "updateStrategy", "type"))
	}
	got := content(c.client.RESTClient().Get())
	equal(t, at, got, content(c.client.RESTClient().Put().Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body(must(want.MarshalJSON())(t))))
}
