package acceptance

import (
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAccStockImage(t *testing.T) {
	t.Run("containerd's own release", func(t *testing.T) { checkStockImage(t, "", "/usr/local/bin/containerd") })
	t.Run("the distribution's containerd", func(t *testing.T) { checkStockImage(t, "apt", "/usr/bin/containerd") })
}

func checkStockImage(t *testing.T, containerdVersion, containerd string) {
	s := newScenario(t, "cluster.tf")
	s.probeImage = need(t, "BAY_TEST_STOCK_PROBE_IMAGE")
	s.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	s.labels["containerd_version"] = containerdVersion
	s.set(map[string]any{"image": need(t, "BAY_TEST_STOCK_IMAGE")})
	for variable, name := range map[string]string{"proxy": "BAY_TEST_HTTP_PROXY", "insecure_registry": "BAY_TEST_INSECURE_REGISTRY"} {
		if value := os.Getenv(name); value != "" {
			s.variables[variable] = value
		}
	}
	s.run(s.create(func(c *cluster) {
		c.checkReady(t, 1, 1)
		c.checkPodToPod(t, c.masters[0], c.workers[0])
		equal(t, "containerd", c.onNode(t, c.workers[0], "command -v containerd"), containerd+"\n")
		c.checkKubectl(t)
		t.Run("downloaded kubelet", func(t *testing.T) {
			equal(t, "its version", c.onNode(t, c.workers[0], "/usr/local/bin/kubelet --version"), "Kubernetes "+c.attributes["coe_version"]+"\n")
		})
		t.Run("proxy", func(t *testing.T) {
			proxy := need(t, "BAY_TEST_HTTP_PROXY")
			contains(t, "containerd's settings", c.onNode(t, c.workers[0], "cat /etc/systemd/system/containerd.service.d/*.conf /etc/bay/proxy.env"),
				"EnvironmentFile=-/etc/bay/proxy.env", "HTTPS_PROXY='"+proxy+"'")
			// kubeadm copies a proxy that it sees into its pods, credentials and all.
			pods := must(c.api.Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{}))(t).String()
			contains(t, "the system's pods", pods, "kube-apiserver", "kube-proxy")
			lacks(t, "the system's pods", pods, proxy)
		})
		t.Run("insecure registry", func(t *testing.T) {
			registry := need(t, "BAY_TEST_INSECURE_REGISTRY")
			// The boot pulls the first with ctr; the kubelet has pulled the probe.
			contains(t, "the worker's images", c.onNode(t, c.workers[0], "ctr --namespace k8s.io images list --quiet"), registry+"/", s.probeImage)
		})
	}))
}
