package acceptance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/cloud/signin"
)

const (
	pushScript = `ctr --namespace k8s.io images tag "$1" localhost:5000/mine:1 >/dev/null
for try in $(seq 20); do ctr --namespace k8s.io images push --plain-http localhost:5000/mine:1 >/run/push.log 2>&1 && break; sleep 3; done
ctr --namespace k8s.io images remove localhost:5000/mine:1 >/dev/null
curl --silent localhost:5000/v2/mine/tags/list`

	// It reads the file that the cloud controller is given, signs in with that, and lists the project's networks.
	signInScript = `value() { sed -n "s/^$1 = \"\(.*\)\"/\1/p" /cloud/cloud.conf; }
wget -qSO- --header 'Content-Type: application/json' "$(value auth-url)/auth/tokens" --post-data \
	"{\"auth\": {\"identity\": {\"methods\": [\"application_credential\"], \"application_credential\":
	{\"id\": \"$(value application-credential-id)\", \"secret\": \"$(value application-credential-secret)\"}}}}" 2>/tmp/headers
wget -qO- --header "X-Auth-Token: $(sed -n 's/.*X-Subject-Token: //ip' /tmp/headers)" "$1subnets/$(value subnet-id)"`
)

// TestAccCloudAddons runs the registry. Of cloud-provider-openstack, Headlamp and Grafana it needs only that the
// API takes their objects, and that what they are given works: their images may not be there.
func TestAccCloudAddons(t *testing.T) {
	s := newScenario(t, "addons.tf")
	s.useAddonImages()
	session := must(signin.Open(context.WithoutCancel(t.Context()), signin.Options{}, os.Getenv, nil))(t)
	credentials := func() (ids []string) {
		pages := must(applicationcredentials.List(session.Identity(), session.User.ID, nil).AllPages(t.Context()))(t)
		for _, credential := range must(applicationcredentials.ExtractApplicationCredentials(pages))(t) {
			if strings.Contains(credential.Description, s.name) {
				ids = append(ids, credential.ID)
			}
		}
		return ids
	}
	s.label(map[string]string{"dns_cluster_domain": "bay.test", "flannel_network_cidr": "10.77.0.0/20", "flannel_network_subnetlen": "25"})
	keystone := map[string]string{"keystone_auth_enabled": "true"}

	var first []string
	s.set(vars{"registry_enabled": true, "more_labels": keystone})
	created := s.create(func(c *cluster) {
		first = credentials()
		equal(t, "the number of credentials", len(first), 1)
		swift := &gophercloud.ServiceClient{ProviderClient: session.Identity().ProviderClient, Endpoint: session.PublicURL("object-store") + "/"}
		stored := emptyAfterwards(t, swift, addon.RegistryContainer(c.attributes["id"]))
		contains(t, "the registry's tags", c.onNode(t, c.workers[0], pushScript, c.probeImage), `"tags":["1"]`)
		contains(t, "the objects in Swift", strings.Join(stored(), " "), "repositories/mine/_manifests/tags/1")
		contains(t, "a pod's address and domain", c.inPod(t, c.workers[0], "ip address; cat /etc/resolv.conf"), "inet 10.77.0.", "/25", "svc.bay.test")
		t.Run("the API server asks the Keystone webhook", c.checkWebhook)
	})

	// The old credential would stay while an add-on is not ready, so those without images come afterwards.
	s.set(vars{"rotation": "1"})
	rotated := s.update(nothing, func(c *cluster) {
		now := credentials()
		equal(t, "whether there is one credential, a new one", len(now) == 1 && now[0] != first[0], true)
		pod := c.pod(c.workers[0], "echo", "pulled")
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = "localhost:5000/mine:1", corev1.PullAlways
		equal(t, "a pod from the registry, which has restarted with the new credential", c.output(t, pod), "pulled\n")
	})

	s.set(vars{"volume_driver": "cinder", "grafana_password": "a 'pass' \"word\"", "more_labels": map[string]string{
		"keystone_auth_enabled": "true", "cloud_provider_enabled": "true", "kube_dashboard_enabled": "true", "prometheus_monitoring": "true",
		"network_policy_controller": "kube-network-policies",
	}})
	all := s.update(nothing, func(c *cluster) {
		equal(t, "the workloads", c.addonWorkloads(t), []string{
			"bay-cinder-controller", "bay-cinder-node", "bay-cloud-controller", "bay-dashboard", "bay-grafana", "bay-keystone-auth",
			"bay-kube-network-policies", "bay-metrics-server", "bay-node-exporter", "bay-prometheus", "bay-registry", "bay-registry-proxy",
		})
		classes := must(c.client.StorageV1().StorageClasses().List(t.Context(), metav1.ListOptions{}))(t)
		contains(t, "the storage classes", classes.String(), "is-default-class:true", "cinder.csi.openstack.org")
		t.Run("the credential works from a pod", func(t *testing.T) { c.checkCredential(t, credentials()[0]) })
		t.Run("source ranges are taken only where they hold", c.checkSourceRanges)
	})

	s.set(vars{"rotation": nil, "volume_driver": nil, "grafana_password": nil, "more_labels": keystone})
	s.run(created, rotated, all, s.update(nothing, func(c *cluster) {
		equal(t, "the workloads", c.addonWorkloads(t), []string{"bay-keystone-auth", "bay-kube-router", "bay-metrics-server", "bay-registry", "bay-registry-proxy"})
	}))
	equal(t, "credentials after the destroy", credentials(), nil)
}

// emptyAfterwards deletes a container when the test is over, as a destroy leaves it. It returns a way to list it.
func emptyAfterwards(t *testing.T, swift *gophercloud.ServiceClient, container string) (list func() []string) {
	ctx := context.WithoutCancel(t.Context())
	list = func() []string {
		return must(objects.ExtractNames(must(objects.List(swift, container, nil).AllPages(ctx))(t)))(t)
	}
	t.Cleanup(func() {
		for _, name := range list() {
			noError(t, objects.Delete(ctx, swift, container, name, nil).Err)
		}
		noError(t, containers.Delete(ctx, swift, container).Err)
	})
	return list
}

func (c *cluster) checkCredential(t *testing.T, id string) {
	pod := c.pod(c.masters[0], "sh", "-euc", signInScript, "probe", c.cloud.neutron.ResourceBase)
	pod.Spec.Volumes = []corev1.Volume{{Name: "cloud", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "bay-cloud-controller"}}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "cloud", MountPath: "/cloud"}}
	pod.Namespace = metav1.NamespaceSystem
	contains(t, "what the cloud says", c.output(t, pod), id, c.cloud.id, c.attributes["network_id"])
}

func (c *cluster) checkSourceRanges(t *testing.T) {
	services, dryRun := c.client.CoreV1().Services(metav1.NamespaceDefault), []string{metav1.DryRunAll}
	for name, test := range map[string]struct {
		edit    func(*corev1.Service)
		refused bool
	}{
		"none":     {func(*corev1.Service) {}, false},
		"everyone": {func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{"0.0.0.0/0"} }, false},
		"field":    {func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} }, onOVN()},
		"annotation": {func(s *corev1.Service) {
			s.Annotations = map[string]string{corev1.AnnotationLoadBalancerSourceRangesKey: "192.0.2.0/24"}
		}, onOVN()},
		"class": {func(s *corev1.Service) {
			s.Spec.LoadBalancerClass, s.Spec.LoadBalancerSourceRanges = new("example.com/other"), []string{"192.0.2.0/24"}
		}, false},
	} {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
		}
		test.edit(service)
		if _, err := services.Create(t.Context(), service, metav1.CreateOptions{DryRun: dryRun}); test.refused {
			contains(t, "the refusal of "+name, fmt.Sprint(err), "cannot enforce source ranges")
		} else {
			noError(t, err)
		}
	}
	existing := must(services.Get(t.Context(), "kubernetes", metav1.GetOptions{}))(t)
	must(services.Update(t.Context(), existing, metav1.UpdateOptions{DryRun: dryRun}))(t)
}

func (c *cluster) checkWebhook(t *testing.T) {
	// The real one, where it runs, has the port.
	daemons := must(c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), "bay-keystone-auth", metav1.GetOptions{}))(t)
	token, want := c.cloud.nova.Token(), must(signin.Open(t.Context(), signin.Options{}, os.Getenv, nil))(t).User.Name
	if daemons.Status.NumberReady == 0 {
		c.start(t, c.hostPod(c.masters[0], `exec python3 -c "$1"`, testdata(t, "webhook.py")), corev1.PodRunning)
		token, want = "carol", "carol by authentication.k8s.io/v1beta1/webhook"
	}
	user := c.as("", "")
	eventually(t, "the token to be taken", func() error {
		review, err := user.client.AuthenticationV1().RESTClient().Post().Resource("selfsubjectreviews").SetHeader("Authorization", "Bearer "+token).
			SetHeader("Content-Type", "application/json").Body([]byte("{}")).DoRaw(t.Context())
		if !strings.Contains(string(review), `"`+want+`"`) {
			return errors.Join(errors.New(string(review)), err)
		}
		return nil
	})
}
