package simnode

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform.local/local/terraform-provider-bay/internal/engine/kubernetes"
	"terraform.local/local/terraform-provider-bay/internal/pki"
)

// apiProxy takes a CONNECT request, and answers it itself as the cluster whose
// API certificate has that address. It never dials anything.
type apiProxy struct{ *World }

func (p apiProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host, _, _ := net.SplitHostPort(r.Host)
	ca, nodes := p.cluster(host)
	if r.Method != http.MethodConnect || nodes == nil {
		http.Error(w, "no API answers at "+r.Host, http.StatusBadGateway)
		return
	}
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A failure here reaches the client as a broken connection, which is all that it needs.
	_ = errors.Join(serveNodes(connection, host, ca, nodes), connection.Close())
}

// cluster returns the CA and the nodes of the cluster with a running master at the address.
func (w *World) cluster(address string) (ca pki.Pair, list *corev1.NodeList) {
	w.mu.Lock()
	defer w.mu.Unlock()
	running := w.running()
	for _, n := range running {
		if n.joined && n.master() && strings.Contains(n.Files["cluster.yaml"], strconv.Quote(address)) {
			ca = pki.Pair{Public: n.ca(), Private: n.Secret("pki/ca.key")}
			list = &corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
		}
	}
	for _, n := range running {
		if n.joined && n.ca() == ca.Public {
			list.Items = append(list.Items, corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: n.Variable("NODE_NAME"), Annotations: map[string]string{kubernetes.BootedAnnotation: n.ID}},
				Status: corev1.NodeStatus{
					Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
					NodeInfo:   corev1.NodeSystemInfo{BootID: n.ID},
				},
			})
		}
	}
	return ca, list
}

func serveNodes(connection net.Conn, host string, ca pki.Pair, nodes *corev1.NodeList) error {
	pair, err := ca.Issue(pki.Request{Name: "kube-apiserver", Addresses: []net.IP{net.ParseIP(host)}, Lifetime: time.Hour}, time.Now())
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair([]byte(pair.Public), []byte(pair.Private))
	if err != nil {
		return err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM([]byte(ca.Public))
	if _, err := io.WriteString(connection, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return err
	}

	secure := tls.Server(connection, &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients})
	request, err := http.ReadRequest(bufio.NewReader(secure))
	if err != nil {
		return err
	}
	response := http.Response{StatusCode: http.StatusNotFound, ProtoMajor: 1, ProtoMinor: 1, Close: true}
	if request.URL.Path == "/api/v1/nodes" {
		body, err := json.Marshal(nodes)
		if err != nil {
			return err
		}
		response.StatusCode, response.Header = http.StatusOK, http.Header{"Content-Type": {"application/json"}}
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return response.Write(secure)
}
