package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
)

const (
	keptSecret      = "words-that-etcd-must-not-hold"
	encryptedPrefix = "k8s:enc:secretbox:v1:bay:"
)

func (c *cluster) keepSecret(t *testing.T) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "kept"}, StringData: map[string]string{"text": keptSecret}}
	must(c.api.Secrets(namespace).Create(t.Context(), secret, metav1.CreateOptions{}))(t)
}

func (c *cluster) checkSecretKept(t *testing.T) {
	t.Helper()
	equal(t, "the Secret", string(must(c.api.Secrets(namespace).Get(t.Context(), "kept", metav1.GetOptions{}))(t).Data["text"]), keptSecret)
}

// checkEncrypted has a control: a ConfigMap's text does show in etcd's log.
func (c *cluster) checkEncrypted(t *testing.T) {
	const plain = "words-that-etcd-holds"
	c.keepSecret(t)
	must(c.api.ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "kept"}, Data: map[string]string{"text": plain},
	}, metav1.CreateOptions{}))(t)
	// The words are spelt backwards, or the pod's own command would put them into etcd.
	const script = `for words; do grep -rqF "$(rev <<<"$words")" /var/lib/etcd && echo found || echo absent; done`
	equal(t, "the Secret, the ConfigMap and the cipher's name in etcd's files",
		c.onNode(t, c.masters[0], script, backwards(keptSecret), backwards(plain), backwards(encryptedPrefix)), "absent\nfound\nfound\n")
	c.checkSecretKept(t)
}

func backwards(text string) string {
	letters := []byte(text)
	slices.Reverse(letters)
	return string(letters)
}

// checkMetadataRule reads the rule, and sends nothing to the address.
func (c *cluster) checkMetadataRule(t *testing.T) {
	const script = `iptables --wait --table mangle --list-rules FORWARD | sed -n 2p; systemctl show --value --property RequiredBy bay-metadata`
	for _, n := range []node{c.masters[0], c.workers[0]} {
		pod := c.hostPod(n, script)
		pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}}
		equal(t, "the first rule on "+n.name+", and what needs it", c.output(t, pod), "-A FORWARD -d 169.254.169.254/32 -j DROP\nkubelet.service\n")
	}
}

// checkNodeIdentity uses the credential that root on a worker has.
func (c *cluster) checkNodeIdentity(t *testing.T) {
	own, other := c.workers[0], c.workers[1]
	credential := c.onNode(t, own, "cat /var/lib/kubelet/pki/kubelet-client-current.pem")
	worker := c.as(credential, credential)
	equal(t, "the worker's user", worker.whoAmI(t), "system:node:"+own.name)
	annotate := func(n node) error {
		_, err := worker.api.Nodes().Patch(t.Context(), n.name, types.MergePatchType, []byte(`{"metadata": {"annotations": {"a": "b"}}}`), metav1.PatchOptions{})
		return err
	}
	noError(t, annotate(own))
	equal(t, "whether it is kept from changing another node", apierrors.IsForbidden(annotate(other)), true)
	_, err := worker.api.Secrets(namespace).Get(t.Context(), "kept", metav1.GetOptions{})
	equal(t, "whether it is kept from a Secret that none of its pods has", apierrors.IsForbidden(err), true)

	request, _ := newRequest(t, "system:node:"+other.name, "system:nodes")
	_, err = worker.client.CertificatesV1().CertificateSigningRequests().Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: uniqueName()},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: []byte(request), SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	contains(t, "the answer to its request for the other's certificate", fmt.Sprint(err), "forbidden", "system:node:"+own.name)
}

func (c *cluster) checkNovaShowsNoSecret(t *testing.T) {
	dataKey := strings.TrimSpace(c.onNode(t, c.masters[0], `grep -oE '[A-Za-z0-9+/]{43}=' /etc/kubernetes/pki/encryption.yaml`))
	for _, n := range c.nodes() {
		shown := c.cloud.console(t, n.serverID)
		contains(t, "the console of "+n.name, shown, "bay-boot: done")
		shown += fmt.Sprint(c.cloud.server(t, n.serverID))
		lacks(t, "the console and the record of "+n.name, shown, "PRIVATE KEY", "client-key-data", boot.KeyName, dataKey)
	}
}
