package kubernetes

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"terraform.local/local/terraform-provider-bay/internal/addon"
	"terraform.local/local/terraform-provider-bay/internal/engine"
	"terraform.local/local/terraform-provider-bay/internal/engine/boot"
	"terraform.local/local/terraform-provider-bay/internal/label"
	"terraform.local/local/terraform-provider-bay/internal/pki"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

// Kubeconfig returns a user's kubeconfig for the API at server.
func Kubeconfig(k engine.Keys, cluster, server, user string, credential pki.Pair) (string, error) {
	return kubeconfig(k, cluster, server, user, clientcmdapi.AuthInfo{ClientCertificateData: []byte(credential.Public), ClientKeyData: []byte(credential.Private)})
}

// KeylessKubeconfig is for a user who keeps the certificate's key in a file.
func KeylessKubeconfig(k engine.Keys, cluster, server, user, certificate, keyFile string) (string, error) {
	return kubeconfig(k, cluster, server, user, clientcmdapi.AuthInfo{ClientCertificateData: []byte(certificate), ClientKey: keyFile})
}

// OIDCKubeconfig has kubelogin sign in at the cluster's first issuer. It holds no secret, and is empty without an issuer.
func OIDCKubeconfig(k engine.Keys, s spec.Settings, server string) (string, error) {
	config := s.Authentication()
	if config == nil || len(config.JWT) == 0 || server == "" {
		return "", nil
	}
	issuer := config.JWT[0].Issuer
	args := []string{"oidc-login", "get-token", "--oidc-issuer-url=" + issuer.URL, "--oidc-client-id=" + issuer.Audiences[0]}
	for _, scope := range s.Labels.List(spec.OIDCScopes) {
		args = append(args, "--oidc-extra-scope="+scope)
	}
	if issuer.CertificateAuthority != "" {
		args = append(args, "--certificate-authority-data="+base64.StdEncoding.EncodeToString([]byte(issuer.CertificateAuthority)))
	}
	return kubeconfig(k, s.Name, server, s.Name+"-oidc", clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "kubectl", Args: args, InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
	}})
}

func kubeconfig(k engine.Keys, cluster, server, user string, credential clientcmdapi.AuthInfo) (string, error) {
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server, CertificateAuthorityData: []byte(k.Bundle())}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: &credential},
		Contexts:       map[string]*clientcmdapi.Context{cluster: {Cluster: cluster, AuthInfo: user}},
		CurrentContext: cluster,
	})
	if err != nil {
		return "", fmt.Errorf("writing the kubeconfig of %s: %w", user, err)
	}
	return string(text), nil
}

const authenticationFile = "authentication.json"

func authenticationFlags(s spec.Settings) []label.Flag {
	if s.Authentication() == nil {
		return nil
	}
	return []label.Flag{{Name: spec.AuthenticationFlag, Value: pkiDirectory + authenticationFile}}
}

func (c configuration) addAuthentication(doc *boot.Document) error {
	config := c.Settings.Authentication()
	if config == nil {
		return nil
	}
	text, err := json.Marshal(config)
	doc.AddSecret("pki/"+authenticationFile, string(text))
	return err
}

// Each API server asks the Keystone webhook on its own master, which is an add-on.

const webhookFile = "keystone-webhook.yaml"

func webhookFlags(labels label.Values) []label.Flag {
	if !labels.Bool(addon.KeystoneAuthLabel) {
		return nil
	}
	return []label.Flag{{Name: "authentication-token-webhook-config-file", Value: pkiDirectory + webhookFile}}
}

func (c configuration) addKeystoneWebhook(doc *boot.Document, now time.Time) error {
	labels := c.Settings.Labels
	if !labels.Bool(addon.KeystoneAuthLabel) {
		return nil
	}
	// Nothing renews it, and its key lies beside the CA's.
	pair, err := c.Keys.CA.Issue(pki.Request{Name: "keystone-auth", Addresses: []net.IP{net.IPv4(127, 0, 0, 1)}, Lifetime: spec.LongestCertificate}, now)
	if err != nil {
		return err
	}
	directory := "pki/" + path.Base(addon.KeystoneAuthDir)
	doc.AddSecret(directory+"/tls.crt", pair.Public)
	doc.AddSecret(directory+"/tls.key", pair.Private)
	c.WebhookPort = addon.KeystoneAuthPort
	text, err := c.render(webhookFile)
	doc.AddSecret("pki/"+webhookFile, string(text))
	return err
}
