// Package pkitest makes servers' certificates for tests.
package pkitest

import (
	"crypto/x509"
	"testing"

	certutil "k8s.io/client-go/util/cert"
)

// Server returns a certificate for the names, followed by that of a new CA, and its key.
func Server(t *testing.T, name string, more ...string) (chain, key string) {
	t.Helper()
	public, private, err := certutil.GenerateSelfSignedCertKey(name, nil, more)
	if err != nil {
		t.Fatal(err)
	}
	return string(public), string(private)
}

// Trusting returns the CAs of those chains.
func Trusting(chains ...string) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, chain := range chains {
		pool.AppendCertsFromPEM([]byte(chain))
	}
	return pool
}
