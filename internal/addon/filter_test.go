package addon

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/pki"
)

func TestKeystoneFilterKeepsKubernetesOwnNames(t *testing.T) {
	ask := startFilter(t)
	for answer, want := range map[string]string{
		`{"authenticated": true, "user": {"username": "ann", "groups": ["p1", "system:masters", "kubeadm:cluster-admins", "ops"]}}`: `{"authenticated": true, "user": {"username": "ann", "groups": ["p1", "ops"]}}`,

		`{"authenticated": true, "user": {"username": "ann", "uid": "u1"}}`:              `{"authenticated": true, "user": {"username": "ann", "uid": "u1", "groups": []}}`,
		`{"authenticated": true, "user": {"username": "system:kube-scheduler"}}`:         `{"authenticated": false}`,
		`{"authenticated": true, "user": {"username": "kube-apiserver-kubelet-client"}}`: `{"authenticated": false}`,
		`{"authenticated": false, "user": {"username": "ann"}}`:                          `{"authenticated": false}`,
	} {
		var got struct{ Status any }
		var wanted any
		if err := json.Unmarshal([]byte(want), &wanted); err != nil {
			t.Fatal(err)
		}
		if reply := ask(`{"apiVersion": "v1", "status": ` + answer + `}`); json.Unmarshal(reply, &got) != nil || !cmp.Equal(got.Status, wanted) {
			t.Errorf("of %s the filter makes %s, want %s", answer, reply, want)
		}
	}
}

// startFilter runs the script before a webhook that answers each review with itself.
func startFilter(t *testing.T) (ask func(review string) []byte) {
	python, err := exec.LookPath("python3")
	if err != nil {
		t.Skip(err)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ca, err := pki.NewCA("test", time.Now())
	check(err)
	pair, err := ca.Issue(pki.Request{Name: "keystone-auth", Addresses: []net.IP{net.IPv4(127, 0, 0, 1)}, Lifetime: time.Hour}, time.Now())
	check(err)
	directory := t.TempDir()
	check(os.WriteFile(filepath.Join(directory, "tls.crt"), []byte(pair.Public), 0o600))
	check(os.WriteFile(filepath.Join(directory, "tls.key"), []byte(pair.Private), 0o600))
	certificate, err := tls.X509KeyPair([]byte(pair.Public), []byte(pair.Private))
	check(err)

	webhook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	webhook.StartTLS()
	t.Cleanup(webhook.Close)
	port := func(address net.Addr) string { return fmt.Sprint(address.(*net.TCPAddr).Port) }
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(err)
	check(free.Close())

	filter := exec.CommandContext(t.Context(), python, "manifests/keystone-filter.py", directory, port(free.Addr()), port(webhook.Listener.Addr()))
	filter.Stderr = os.Stderr
	check(filter.Start())
	t.Cleanup(func() { _ = filter.Wait() })

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Public))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return func(review string) []byte {
		for tries := 1; ; tries++ {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+free.Addr().String()+"/webhook", strings.NewReader(review))
			check(err)
			response, err := client.Do(request)
			if err != nil && tries < 600 {
				time.Sleep(100 * time.Millisecond) // it is still starting
				continue
			}
			check(err)
			body, err := io.ReadAll(response.Body)
			check(err)
			check(response.Body.Close())
			return body
		}
	}
}
