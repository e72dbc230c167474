package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// cluster is a bay_cluster as an apply has left it.
type cluster struct {
	*scenario
	attributes       map[string]string
	masters, workers []node
	client           *clientset.Clientset
	api              coreclient.CoreV1Interface
	connections      *http.Transport
}

type node struct{ name, group, serverID, address, floatingIP string }

func newCluster(s *scenario, attributes map[string]string) *cluster {
	c := &cluster{scenario: s, attributes: attributes}
	for i := range must(strconv.Atoi(attributes["nodes.#"]))(s.t) {
		field := func(name string) string { return attributes[fmt.Sprintf("nodes.%d.%s", i, name)] }
		n := node{field("name"), field("group"), field("server_id"), field("private_address"), field("floating_ip")}
		if n.group == "master" {
			c.masters = append(c.masters, n)
		} else {
			c.workers = append(c.workers, n)
		}
	}
	if raw := attributes["kubeconfig.raw_config"]; raw != "" {
		c.connect(must(clientcmd.RESTConfigFromKubeConfig([]byte(raw)))(s.t))
	}
	return c
}

func (c *cluster) connect(config *rest.Config) {
	config.QPS = -1
	// This transport speaks HTTP/1.1. HTTP/2's pings would keep a quiet connection busy.
	c.connections = &http.Transport{TLSClientConfig: must(rest.TLSConfigFor(config))(c.t)}
	c.client = must(clientset.NewForConfigAndClient(config, &http.Client{Transport: c.connections}))(c.t)
	c.api = c.client.CoreV1()
}

// as returns the cluster as the holder of a certificate sees it.
func (c *cluster) as(certificate, key string) *cluster {
	other := *c
	other.connect(&rest.Config{Host: c.attributes["api_address"], TLSClientConfig: rest.TLSClientConfig{
		CAData: []byte(c.attributes["ca_certificate"]), CertData: []byte(certificate), KeyData: []byte(key),
	}})
	return &other
}

func (c *cluster) nodes() []node { return slices.Concat(c.masters, c.workers) }

func (c *cluster) nodeObject(t *testing.T, n node) *corev1.Node {
	t.Helper()
	return must(c.api.Nodes().Get(t.Context(), n.name, metav1.GetOptions{}))(t)
}

// checkReady does not wait, because the apply has promised to.
func (c *cluster) checkReady(t *testing.T, masters, workers int) {
	t.Helper()
	if len(c.masters) != masters || len(c.workers) != workers {
		t.Fatalf("the nodes are %v, want %d masters and %d workers", c.nodes(), masters, workers)
	}
	got, want := map[string]corev1.ConditionStatus{}, map[string]corev1.ConditionStatus{}
	for _, n := range c.nodes() {
		want[n.name] = corev1.ConditionTrue
	}
	for _, n := range must(c.api.Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
		for _, condition := range n.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				got[n.Name] = condition.Status
			}
		}
	}
	equal(t, "readiness of the nodes", got, want)
	equal(t, "health_status", c.attributes["health_status"], "HEALTHY")
}
