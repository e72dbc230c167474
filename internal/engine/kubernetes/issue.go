package kubernetes

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

const signingTimeout = time.Minute

// Issue has the controller manager sign a kubelet's certificate, which takes no CA's key.
func (a *API) Issue(ctx context.Context, r pki.Request) (pki.Pair, error) {
	request, private, err := signingRequest(r)
	if err != nil {
		return pki.Pair{}, err
	}
	requests := a.client.CertificatesV1().CertificateSigningRequests()
	if request, err = requests.Create(ctx, request, metav1.CreateOptions{}); err == nil {
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "NewNode"}}
		request, err = requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, signingTimeout, false, func(ctx context.Context) (_ bool, err error) {
			request, err = requests.Get(ctx, request.Name, metav1.GetOptions{})
			return len(request.Status.Certificate) > 0, err
		})
	}
	if err != nil {
		return pki.Pair{}, fmt.Errorf("having the controller manager sign for %s: %w", r.Name, err)
	}
	return pki.Pair{Public: string(request.Status.Certificate), Private: string(private)}, nil
}

func signingRequest(r pki.Request) (_ *certificatesv1.CertificateSigningRequest, private []byte, err error) {
	if private, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(private)
	if err != nil {
		return nil, nil, err
	}
	signer, usage := certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth
	if len(r.Addresses) > 0 {
		signer, usage = certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth
	}
	text, err := cert.MakeCSR(key, &pkix.Name{CommonName: r.Name, Organization: r.Groups}, r.Hosts, r.Addresses)
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bay-nodes-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: signer, ExpirationSeconds: new(int32(r.Lifetime.Seconds())),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage},
		},
	}, private, err
}
