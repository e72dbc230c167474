package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8s.io/apimachinery/pkg/types"

	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"terraform.local/local/terraform-provider-bay/tools/agentimage/image"
)

// newNeutronScenario builds the agent, and serves its image to the nodes from this machine.
func newNeutronScenario(t *testing.T) *scenario {
	s := newScenario(t, "agent.tf")
	registry, stop, err := image.Serve(t.Context(), need(t, "BAY_TEST_OWN_ADDRESS"))
	noError(t, err)
	t.Cleanup(stop)
	maps.DeleteFunc(s.labels, func(name, _ string) bool { return strings.HasPrefix(name, "flannel_") })
	s.label(map[string]string{"bay_agent_image": registry + "/bay-agent"})
	s.set(vars{"network_driver": "neutron", "insecure_registry": registry})
	return s
}

// expose returns a Service for a pod's port once its load balancer has the pod.
func (c *cluster) expose(t *testing.T, pod *corev1.Pod, kind corev1.ServiceType, port int32) *corev1.Service {
	t.Helper()
	services := c.api.Services(pod.Namespace)
	service := must(services.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: uniqueName()},
		Spec:       corev1.ServiceSpec{Type: kind, Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(port)}}},
	}, metav1.CreateOptions{}))(t)
	eventually(t, "the Service's load balancer", func() error {
		service = must(services.Get(t.Context(), service.Name, metav1.GetOptions{}))(t)
		if condition := meta.FindStatusCondition(service.Status.Conditions, "terraform-provider-bay/Balanced"); condition == nil || condition.Reason != "Serving" {
			return fmt.Errorf("its condition is %v", condition)
		}
		return nil
	})
	return service
}

func (c *cluster) balancersOf(t *testing.T, service *corev1.Service) []loadbalancers.LoadBalancer {
	t.Helper()
	options := loadbalancers.ListOpts{Name: c.name + "." + service.Namespace + "." + service.Name}
	return must(loadbalancers.ExtractLoadBalancers(must(loadbalancers.List(c.cloud.octavia, options).AllPages(t.Context()))(t)))(t)
}

func (c *cluster) checkExposed(t *testing.T, web *corev1.Pod) *corev1.Service {
	t.Helper()
	service := c.expose(t, web, corev1.ServiceTypeLoadBalancer, webPort)
	equal(t, "the answer of the floating IP", fetch(t, nameURL(service.Status.LoadBalancer.Ingress[0].IP, webPort)), web.Name+"\n")
	return service
}

// TestAccAgentAlone has its image from an archive, with no registry.
func TestAccAgentAlone(t *testing.T) {
	s, directory := newScenario(t, "agent.tf"), t.TempDir()
	noError(t, tarball.WriteToFile(filepath.Join(directory, "bay-agent.tar"), image.Archived, must(image.Build(t.Context(), runtime.GOARCH))(t)))
	s.set(vars{
		"network_driver": "flannel", "more_labels": map[string]string{"bay_agent_enabled": "true", "bay_agent_image": "localhost/bay-agent"},
		"pre_join_commands": []string{"set -o pipefail; curl -fsS " + serveFiles(t, directory) + "/bay-agent.tar | ctr --namespace k8s.io images import -"},
	})
	s.run(s.create(func(c *cluster) {
		web := c.serve(t, c.workers[0])
		deleted := c.checkExposed(t, web)
		equal(t, "load balancers of a ClusterIP Service", len(c.balancersOf(t, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"}})), 0)
		noError(t, c.api.Services(namespace).Delete(t.Context(), deleted.Name, metav1.DeleteOptions{}))
		local := c.checkExposed(t, web) // this one is left to the destroy
		t.Run("externalTrafficPolicy", func(t *testing.T) { c.checkLocalPolicy(t, local, web) })
		t.Run("Ingress", c.checkServedIngress)
		eventually(t, "the deleted Service's load balancer to go", func() error {
			if len(c.balancersOf(t, deleted)) > 0 {
				return errors.New("it is still there")
			}
			return nil
		})
		s.footprint.trace(t)
	}))
}

// checkLocalPolicy needs the load balancer to pass over the worker that has no endpoint, which drops what it gets.
func (c *cluster) checkLocalPolicy(t *testing.T, service *corev1.Service, web *corev1.Pod) {
	patch := []byte(`{"spec":{"externalTrafficPolicy":"Local"}}`)
	must(c.api.Services(namespace).Patch(t.Context(), service.Name, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
	eventually(t, "the other worker to be taken out", func() error {
		members := c.cloud.statusOf(t, balanced{"loadbalancer_id": c.balancersOf(t, service)[0].ID}).Listeners[0].Pools[0].Members
		for _, m := range members {
			if (m.OperatingStatus == "ONLINE") != (m.Address == c.workers[0].address) {
				return fmt.Errorf("%s is %s", m.Address, m.OperatingStatus)
			}
		}
		return nil
	})
	checkAnswers(t, balanced{"floating_ip": service.Status.LoadBalancer.Ingress[0].IP}.http(webPort, "/name"), []string{web.Name})
}
