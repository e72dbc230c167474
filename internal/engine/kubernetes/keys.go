// Package kubernetes is the Kubernetes engine: a cluster's keys, the documents
// with which kubeadm brings a node up, and the questions asked of its API.
package kubernetes

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

const (
	// certificateLifetime is Magnum's, for the administrator and the control plane.
	certificateLifetime = 5 * pki.Year
	// joinLifetime covers the slowest boot, that of bare metal. The kubelet trades
	// the certificate for one of its own as it joins.
	joinLifetime = 3 * time.Hour

	// Unlike system:masters, this group has its rights from a binding that can be removed.
	adminGroup = "kubeadm:cluster-admins"
)

// Keys are the secrets that make a cluster what it is. They are stored in Terraform's state.
type Keys struct {
	CA             pki.Pair `json:"ca"`
	EtcdCA         pki.Pair `json:"etcd_ca"`
	FrontProxyCA   pki.Pair `json:"front_proxy_ca"`
	ServiceAccount pki.Pair `json:"service_account"`
	Admin          pki.Pair `json:"admin"`
	EtcdClient     pki.Pair `json:"etcd_client"`
}

// NewKeys makes the keys of a new cluster.
func NewKeys(now time.Time) (Keys, error) {
	var errs []error
	keep := func(pair pki.Pair, err error) pki.Pair {
		errs = append(errs, err)
		return pair
	}
	keys := Keys{
		CA:             keep(pki.NewAuthority("kubernetes", now)),
		EtcdCA:         keep(pki.NewAuthority("etcd-ca", now)),
		FrontProxyCA:   keep(pki.NewAuthority("front-proxy-ca", now)),
		ServiceAccount: keep(pki.NewSigningKey()),
	}
	keys.Admin = keep(keys.CA.Issue(pki.Request{Name: "admin", Groups: []string{adminGroup}, Lifetime: certificateLifetime}, now))
	keys.EtcdClient = keep(keys.EtcdCA.Issue(pki.Request{Name: "etcd-client", Lifetime: certificateLifetime}, now))
	return keys, errors.Join(errs...)
}

// AdminKubeconfig returns the administrator's kubeconfig for the API at server.
func (k Keys) AdminKubeconfig(cluster, server string) (string, error) {
	return k.kubeconfig(cluster, server, cluster+"-admin", k.Admin)
}

func (k Keys) kubeconfig(cluster, server, user string, credential pki.Pair) (string, error) {
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			cluster: {Server: server, CertificateAuthorityData: []byte(k.CA.Public)},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			user: {ClientCertificateData: []byte(credential.Public), ClientKeyData: []byte(credential.Private)},
		},
		Contexts:       map[string]*clientcmdapi.Context{cluster: {Cluster: cluster, AuthInfo: user}},
		CurrentContext: cluster,
	})
	if err != nil {
		return "", fmt.Errorf("writing the kubeconfig of %s: %w", user, err)
	}
	return string(text), nil
}
