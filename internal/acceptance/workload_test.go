package acceptance

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/keyutil"
)

// The server goes on for a while after it is told to stop, as a well-made one does until no request is sent to it.
const replicaScript = `mkdir /www; hostname >/www/name; httpd -p 8080 -h /www
trap 'sleep 8; exit' TERM; sleep 1000000 & wait`

var webLabels = map[string]string{"app": "web"}

// deployWeb runs two replicas under a disruption budget, behind NodePort 30080.
func (c *cluster) deployWeb(t *testing.T) {
	t.Helper()
	meta, selector, port := metav1.ObjectMeta{Name: "web"}, &metav1.LabelSelector{MatchLabels: webLabels}, intstr.FromInt32(webPort)
	must(c.client.AppsV1().Deployments(namespace).Create(t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: webLabels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "web", Image: c.probeImage, Command: []string{"sh", "-c", replicaScript}, ImagePullPolicy: corev1.PullIfNotPresent,
			ReadinessProbe: &corev1.Probe{PeriodSeconds: 2, TimeoutSeconds: 10, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}},
		}}}},
	}}, metav1.CreateOptions{}))(t)
	must(c.api.Services(namespace).Create(t.Context(), &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, Selector: webLabels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: port, NodePort: 30080}},
	}}, metav1.CreateOptions{}))(t)
	c.setBudget(t, 1)
	eventually(t, "both replicas", func() error {
		web, err := c.client.AppsV1().Deployments(namespace).Get(t.Context(), "web", metav1.GetOptions{})
		if err == nil && web.Status.ReadyReplicas < 2 {
			err = fmt.Errorf("%d are ready", web.Status.ReadyReplicas)
		}
		return err
	})
}

func (c *cluster) setBudget(t *testing.T, minAvailable int32) {
	t.Helper()
	budgets := c.client.PolicyV1().PodDisruptionBudgets(namespace)
	noError(t, budgets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	must(budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(minAvailable)), Selector: &metav1.LabelSelector{MatchLabels: webLabels},
	}}, metav1.CreateOptions{}))(t)
}

// retryOnce counts the requests that needed their second try.
func retryOnce(ask asker, retried *atomic.Int32) asker {
	return func(ctx context.Context) (string, error) {
		if answer, err := ask(ctx); err == nil {
			return answer, nil
		}
		retried.Add(1)
		return ask(ctx)
	}
}

// checkMembers asks etcd on a master itself, and not as the provider does.
func (c *cluster) checkMembers(t *testing.T) {
	t.Helper()
	const script = `cd /etc/kubernetes/pki/etcd
curl --silent --show-error --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key --data '{}' https://127.0.0.1:2379/v3/cluster/member/list`
	var reply struct{ Members []struct{ Name string } }
	noError(t, json.Unmarshal([]byte(c.onNode(t, c.masters[0], script)), &reply))
	for _, in := range []string{namespace, metav1.NamespaceSystem} {
		noError(t, c.api.Pods(in).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "probe"}))
	}
	var got, want []string
	for _, member := range reply.Members {
		got = append(got, member.Name)
	}
	for _, master := range c.masters {
		want = append(want, master.name)
	}
	equal(t, "etcd's members", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// newRequest returns a certificate signing request and its key.
func newRequest(t *testing.T, user, group string) (request, key string) {
	t.Helper()
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	der := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: user, Organization: []string{group}}}, private))(t)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), string(must(keyutil.MarshalPrivateKeyToPEM(private))(t))
}

// whoAmI returns the user that the API takes this client for, or why it does not.
func (c *cluster) whoAmI(t *testing.T) string {
	review, err := c.client.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return err.Error()
	}
	return review.Status.UserInfo.Username
}

func (c *cluster) workloadID(t *testing.T) string {
	t.Helper()
	return string(must(c.client.AppsV1().Deployments(namespace).Get(t.Context(), "web", metav1.GetOptions{}))(t).UID)
}

// checkFetchWeb needs DNS, kube-proxy and the pod network to work.
func (c *cluster) checkFetchWeb(t *testing.T) {
	t.Helper()
	contains(t, "the workload's answer", c.inPod(t, c.workers[0], fetchScript, nameURL("web.default.svc.cluster.local", 80)), "web-")
}

var ownProgram = regexp.MustCompile("^kube-(apiserver|controller-manager|scheduler|proxy)-")

// checkVersion looks at the kubelets, the control plane and kube-proxy.
func (c *cluster) checkVersion(t *testing.T, want string) {
	t.Helper()
	for _, n := range must(c.api.Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items {
		contains(t, "the kubelet of "+n.Name, n.Status.NodeInfo.KubeletVersion, want)
	}
	programs := 0
	for _, pod := range must(c.api.Pods(metav1.NamespaceSystem).List(t.Context(), metav1.ListOptions{}))(t).Items {
		// Kubernetes takes up to a minute to collect the pods of a node that is gone.
		if ownProgram.MatchString(pod.Name) && slices.ContainsFunc(c.nodes(), func(n node) bool { return n.name == pod.Spec.NodeName }) {
			programs++
			contains(t, "the image of "+pod.Name, pod.Spec.Containers[0].Image, ":"+want)
		}
	}
	equal(t, "the number of Kubernetes' own pods", programs, 4*len(c.masters)+len(c.workers))
	c.checkFetchWeb(t)
}

// awaitNotReady returns once the node has been so for longer than the tests' auto_healing_delay.
func (c *cluster) awaitNotReady(t *testing.T, n node) {
	t.Helper()
	eventually(t, n.name+" to be NotReady", func() error {
		c.connections.CloseIdleConnections()
		object, err := c.api.Nodes().Get(t.Context(), n.name, metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > 15*time.Second
		}) {
			err = errors.New("not yet")
		}
		return err
	})
}
