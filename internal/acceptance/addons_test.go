package acceptance

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const addonSelector = "terraform-provider-bay/addon"

// TestAccAddons runs those that need no cloud credential: on, changed and off.
func TestAccAddons(t *testing.T) {
	s := newScenario(t, "addons.tf")
	s.useAddonImages()
	labels := map[string]string{
		"ingress_controller": "traefik", "ingress_controller_role": "edge", "prometheus_monitoring": "true",
		"dns_autoscaling_enabled": "true", "network_policy_controller": "kube-router", "cert_manager_api": "true",
	}
	s.set(vars{"more_labels": labels})
	created := s.create(func(c *cluster) {
		c.deployWeb(t)
		t.Run("ingress", c.checkIngress)
		t.Run("monitoring", c.checkScraped)
		t.Run("network policy", c.checkPolicy)
		t.Run("certificate signing", c.checkSigning)
		c.awaitDNSReplicas(t, 2)
	})

	labels = maps.Clone(labels)
	labels["dns_nodes_per_replica"], labels["prometheus_monitoring"] = "1", "false"
	s.set(vars{"more_labels": labels, "node_count": 2})
	changed := s.update(nothing, func(c *cluster) {
		c.awaitDNSReplicas(t, 3)
		equal(t, "the workloads", c.addonWorkloads(t), []string{"bay-dns-autoscaler", "bay-ingress", "bay-kube-router", "bay-metrics-server"})
	})

	s.set(vars{"more_labels": vars{"network_policy_controller": "none", "metrics_server_enabled": "false"}})
	s.run(created, changed, s.update(nothing, func(c *cluster) {
		c.checkNoAddon(t)
		c.checkFetchWeb(t)
	}))
}

func (c *cluster) addonWorkloads(t *testing.T) (names []string) {
	t.Helper()
	apps, options := c.client.AppsV1(), metav1.ListOptions{LabelSelector: addonSelector}
	for _, d := range must(apps.Deployments("").List(t.Context(), options))(t).Items {
		names = append(names, d.Name)
	}
	for _, d := range must(apps.DaemonSets("").List(t.Context(), options))(t).Items {
		names = append(names, d.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func (c *cluster) checkNoAddon(t *testing.T) {
	t.Helper()
	equal(t, "the workloads", c.addonWorkloads(t), nil)
	for _, path := range []string{
		"/api/v1/secrets", "/api/v1/configmaps", "/api/v1/services", "/api/v1/serviceaccounts", "/apis/rbac.authorization.k8s.io/v1/clusterroles",
		"/apis/rbac.authorization.k8s.io/v1/rolebindings", "/apis/storage.k8s.io/v1/storageclasses", "/apis/networking.k8s.io/v1/ingressclasses",
	} {
		text := string(must(c.client.RESTClient().Get().AbsPath(path).DoRaw(t.Context()))(t))
		// The administrators' binding stays.
		lacks(t, path, strings.ReplaceAll(text, "bay-addon-administrators", ""), addonSelector, "bay-addon-", "bay-cloud-credential")
	}
}

func (c *cluster) checkIngress(t *testing.T) {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web", Port: networkingv1.ServiceBackendPort{Number: 80}}}
	must(c.client.NetworkingV1().Ingresses(namespace).Create(t.Context(), &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: "web.test", IngressRuleValue: networkingv1.IngressRuleValue{
			HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}},
		}}}},
	}, metav1.CreateOptions{}))(t)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	eventually(t, "an answer by way of the ingress controller", func() error {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, nameURL(c.workers[0].floatingIP, 80), nil))(t)
		request.Host = "web.test"
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if body, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(body), "web-") {
			return fmt.Errorf("it is %q", body)
		}
		return nil
	})
}

func (c *cluster) checkScraped(t *testing.T) {
	want := map[string]string{"prometheus": "1", "apiservers": "1", "kubelets": "2", "cadvisor": "2", "nodes": "2"}
	eventually(t, "Prometheus to have scraped "+fmt.Sprint(want), func() error {
		text, err := c.api.Services(metav1.NamespaceSystem).ProxyGet("http", "bay-prometheus", "9090", "/api/v1/query", map[string]string{"query": `sum by (job) (up{job!="pods"})`}).DoRaw(t.Context())
		if err != nil {
			return err
		}
		var reply struct {
			Data struct {
				Result []struct {
					Metric struct{ Job string }
					Value  [2]any
				}
			}
		}
		noError(t, json.Unmarshal(text, &reply))
		up := map[string]string{}
		for _, result := range reply.Data.Result {
			up[result.Metric.Job] = fmt.Sprint(result.Value[1])
		}
		if !maps.Equal(up, want) {
			return fmt.Errorf("it has %v", up)
		}
		return nil
	})
}

func (c *cluster) checkPolicy(t *testing.T) {
	db := c.serve(t, c.workers[0])
	c.checkFetch(t, c.masters[0], db.Status.PodIP, db)
	policies := c.client.NetworkingV1().NetworkPolicies(namespace)
	must(policies.Create(t.Context(), &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: db.Labels},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{
			PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": "frontend"}},
		}}}},
	}}, metav1.CreateOptions{}))(t)

	// Several in a row, as one may fail for a slow machine.
	const untilRefused = `n=0; for try in $(seq 60); do
if timeout 5 wget -qO- "$1" >/dev/null 2>&1; then n=0; else n=$((n + 1)); fi
[ $n -lt 5 ] || { echo refused; exit; }; sleep 1; done`
	url := nameURL(db.Status.PodIP, webPort)
	equal(t, "another pod", c.inPod(t, c.masters[0], untilRefused, url), "refused\n")
	frontend := c.pod(c.masters[0], "sh", "-euc", fetchScript, "probe", url)
	frontend.Labels["role"] = "frontend"
	equal(t, "the answer to the frontend", c.output(t, frontend), db.Name+"\n")

	noError(t, policies.Delete(t.Context(), "db", metav1.DeleteOptions{}))
	c.checkFetch(t, c.masters[0], db.Status.PodIP, db)
}

func (c *cluster) checkSigning(t *testing.T) {
	request, key := newRequest(t, "carol", "readers")
	requests := c.client.CertificatesV1().CertificateSigningRequests()
	asked := must(requests.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: "carol"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: []byte(request), SignerName: certificatesv1.KubeAPIServerClientSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{}))(t)
	asked.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue}}
	must(requests.UpdateApproval(t.Context(), "carol", asked, metav1.UpdateOptions{}))(t)
	eventually(t, "the certificate", func() error {
		if asked = must(requests.Get(t.Context(), "carol", metav1.GetOptions{}))(t); len(asked.Status.Certificate) == 0 {
			return fmt.Errorf("the status is %v", asked.Status)
		}
		return nil
	})
	equal(t, "its user", c.as(string(asked.Status.Certificate), key).whoAmI(t), "carol")
}

func (c *cluster) awaitDNSReplicas(t *testing.T, want int32) {
	t.Helper()
	eventually(t, fmt.Sprint(want, " replicas of CoreDNS"), func() error {
		dns, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(t.Context(), "coredns", metav1.GetOptions{})
		if err == nil && dns.Status.ReadyReplicas != want {
			err = fmt.Errorf("%d are ready", dns.Status.ReadyReplicas)
		}
		return err
	})
}
