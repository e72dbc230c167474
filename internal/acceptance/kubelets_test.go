package acceptance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/samber/lo"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

const servingCertificate = "/var/lib/kubelet/pki/kubelet-server-current.pem"

func ip(address string) net.IP { return netip.MustParseAddr(address).AsSlice() }

// checkApprovals asks with the credential that root on a worker has.
func (c *cluster) checkApprovals(t *testing.T) {
	own, other := c.workers[0], c.masters[0]
	credential := c.onNode(t, own, "cat /var/lib/kubelet/pki/kubelet-client-current.pem")
	requests := c.as(credential, credential).client.CertificatesV1().CertificateSigningRequests()
	ask := func(as certificatesclient.CertificateSigningRequestInterface, name string, hosts []string, addresses ...net.IP) {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
		request := must(certutil.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + own.name, Organization: []string{"system:nodes"}}, hosts, addresses))(t)
		must(as.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Request: request, SignerName: certificatesv1.KubeletServingSignerName,
				Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
			},
		}, metav1.CreateOptions{}))(t)
	}
	api := must(url.Parse(c.attributes["api_address"]))(t).Hostname()
	ask(requests, "another-name", []string{own.name, "kubernetes"}, ip(own.address))
	ask(requests, "another-address", []string{own.name}, ip(other.address))
	ask(requests, "also-the-api", []string{own.name}, ip(own.address), ip(api))
	ask(c.client.CertificatesV1().CertificateSigningRequests(), "another-user", []string{own.name}, ip(own.address))
	ask(requests, "own", []string{own.name}, ip(own.address))

	// They are judged in order.
	eventually(t, "the node's own certificate", func() error {
		if len(must(requests.Get(t.Context(), "own", metav1.GetOptions{}))(t).Status.Certificate) == 0 {
			return errors.New("it is not issued")
		}
		return nil
	})
	for _, name := range []string{"another-name", "another-address", "also-the-api", "another-user"} {
		equal(t, "the verdicts on "+name, len(must(requests.Get(t.Context(), name, metav1.GetOptions{}))(t).Status.Conditions), 0)
	}
}

// checkRenewal gives a kubelet a certificate that is about to end.
func (c *cluster) checkRenewal(t *testing.T) {
	n, read := c.workers[0], func(file string) string { return c.onNode(t, c.masters[0], "cat /etc/kubernetes/pki/"+file) }
	ending := must(pki.Pair{Public: read("signer.crt"), Private: read("ca.key")}.Issue(pki.Request{
		Name: "system:node:" + n.name, Groups: []string{"system:nodes"}, Hosts: []string{n.name}, Addresses: []net.IP{ip(n.address)}, Lifetime: time.Hour,
	}, time.Now()))(t)
	// Once the pod has ended and been read.
	c.onNode(t, n, `echo "$1" >`+servingCertificate+`; systemd-run --on-active=10 --timer-property AccuracySec=1 systemctl restart kubelet`, ending.Public+ending.Private)
	var issued *x509.Certificate
	eventually(t, "the kubelet's request to be granted", func() error {
		for _, request := range must(c.client.CertificatesV1().CertificateSigningRequests().List(t.Context(), metav1.ListOptions{}))(t).Items {
			if strings.HasPrefix(request.Name, "csr-") && request.Spec.SignerName == certificatesv1.KubeletServingSignerName && request.Status.Certificate != nil {
				issued = must(certutil.ParseCertsPEM(request.Status.Certificate))(t)[0]
				return nil
			}
		}
		return errors.New("there is none")
	})
	equal(t, "the new certificate's names", fmt.Sprint(issued.DNSNames, issued.IPAddresses), fmt.Sprintf("[%s] [%s]", n.name, n.address))
	// The pod's log comes through the API server, which verifies the kubelet.
	served := c.onNode(t, n, `openssl s_client -connect "$1:10250" </dev/null 2>/dev/null | openssl x509 || true`, n.address)
	equal(t, "the certificate that is served", must(certutil.ParseCertsPEM([]byte(served)))(t)[0].SerialNumber.String(), issued.SerialNumber.String())
}

func (c *cluster) checkPlacement(t *testing.T) {
	for _, n := range c.nodes() {
		object, server := c.nodeObject(t, n), c.cloud.server(t, n.serverID)
		equal(t, "the providerID of "+n.name, object.Spec.ProviderID, "openstack:///"+n.serverID)
		for key, want := range map[string]string{
			corev1.LabelTopologyRegion: c.cloud.region, corev1.LabelTopologyZone: server.AvailabilityZone,
			corev1.LabelInstanceTypeStable: fmt.Sprint(c.variables[lo.Ternary(n.group == "master", "master_flavor", "flavor")]), "topology.scs.community/host-id": server.HostID,
		} {
			equal(t, key+" of "+n.name, []any{object.Labels[key], want != ""}, []any{want, true})
		}
		reserved := object.Status.Capacity.Memory().Value() - object.Status.Allocatable.Memory().Value()
		equal(t, "whether "+n.name+" keeps 256 MiB beyond the threshold of eviction", reserved >= (256+100)<<20, true)
	}
}

// checkGracefulShutdown needs the kubelet to stop a pod, and to give it the time.
func (c *cluster) checkGracefulShutdown(t *testing.T, n node, reboot func()) {
	pod := c.pod(n, "sh", "-c", `trap 'sleep 3; echo stopped >/dev/termination-log; exit' TERM; sleep 100000 & wait`)
	c.start(t, pod, corev1.PodRunning)
	before := c.nodeObject(t, n).Status.NodeInfo.BootID
	reboot()
	eventually(t, n.name+" to come back", func() error {
		now := c.nodeObject(t, n).Status
		for _, condition := range now.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue && now.NodeInfo.BootID != before {
				return nil
			}
		}
		return errors.New("it is not Ready in a new boot")
	})
	contains(t, "the pod's end", podState(must(c.api.Pods(namespace).Get(t.Context(), pod.Name, metav1.GetOptions{}))(t)), "imminent node shutdown", "Message:stopped")
}
