package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os/exec"
	"slices"
	"testing"
	"time"
)

func TestCertificateIsBackdatedShortLivedAndOnlyAClient(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ca, err := NewCA("ca", now)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := ca.Issue(Request{Name: "node", Groups: []string{"nodes"}, Lifetime: time.Hour}, now)
	if err != nil {
		t.Fatal(err)
	}
	issued, err := tls.X509KeyPair([]byte(pair.Public), []byte(pair.Private))
	if err != nil {
		t.Fatal(err)
	}
	if subject := issued.Leaf.Subject; subject.CommonName != "node" || !slices.Equal(subject.Organization, []string{"nodes"}) {
		t.Errorf("subject is %v", subject)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Public))
	for _, test := range []struct {
		offset time.Duration
		usage  x509.ExtKeyUsage
		valid  bool
	}{
		{-14 * time.Hour, x509.ExtKeyUsageClientAuth, true},
		{2 * time.Hour, x509.ExtKeyUsageClientAuth, false},
		{0, x509.ExtKeyUsageServerAuth, false},
	} {
		_, err := issued.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now.Add(test.offset), KeyUsages: []x509.ExtKeyUsage{test.usage}})
		if (err == nil) != test.valid {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestOpenSSLOpensWhatIsSealed(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("no openssl")
	}
	secret := []byte("a secret that is longer than one block of AES")
	sealed, key, err := Seal(secret)
	if err != nil || bytes.Contains(sealed, secret[:8]) {
		t.Fatalf("sealed to %q, %v", sealed, err)
	}
	openssl := exec.CommandContext(t.Context(), "openssl", "enc", "-d", "-aes-256-ctr", "-pbkdf2", "-iter", "1", "-md", "sha256", "-pass", "pass:"+key)
	openssl.Stdin = bytes.NewReader(sealed)
	if opened, err := openssl.Output(); err != nil || !bytes.Equal(opened, secret) {
		t.Errorf("openssl gave %q, %v", opened, err)
	}
	if _, otherKey, _ := Seal(secret); otherKey == key {
		t.Error("two seals share a key")
	}
}
