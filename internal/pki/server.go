package pki

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/samber/lo"
	certutil "k8s.io/client-go/util/cert"
	"software.sslmate.com/src/go-pkcs12"
)

// Chain is a server's certificate, followed by those of its issuers.
type Chain []*x509.Certificate

// ReadChain reads PEM.
func ReadChain(text string) (Chain, error) {
	chain, err := certutil.ParseCertsPEM([]byte(strings.ReplaceAll(text, "\ufeff", "")))
	switch {
	case err != nil:
		return nil, errors.New("the text has no certificate in PEM; give the file's content, not its name")
	case len(chain) != strings.Count(text, "-----BEGIN CERTIFICATE"):
		return nil, errors.New("one of the certificates cannot be read; begin each on a line of its own, without indentation")
	case strings.Contains(text, "PRIVATE KEY"):
		return nil, errors.New("the text has a private key too, which is not to be stored with it; give the certificates alone")
	case chain[0].Subject.CommonName == "" && len(chain[0].DNSNames) == 0:
		return nil, errors.New("the first certificate has neither a DNS name nor a common name, and Octavia needs one; have it issued with one")
	}
	return chain, nil
}

// Fingerprint differs for each chain.
func (c Chain) Fingerprint() string {
	return fmt.Sprintf("%.10x", sha256.Sum256([]byte(c.encoded())))
}

func (c Chain) encoded() string {
	return strings.Join(lo.Map(c, func(one *x509.Certificate, _ int) string { return encode("CERTIFICATE", one.Raw) }), "")
}

// Names returns the hosts that the server's certificate is for.
func (c Chain) Names() []string {
	return lo.Union(lo.Map(c[0].DNSNames, func(name string, _ int) string { return strings.ToLower(name) }),
		lo.FilterMap(c[0].IPAddresses, func(ip net.IP, _ int) (string, bool) { return ip.String(), ip.To4() != nil }))
}

// Bundle returns the chain with its key as PKCS #12 with an empty password, which is what Octavia reads. OpenSSL up to 3.0 takes none that lacks a MAC.
func (c Chain) Bundle(key string) ([]byte, error) {
	pair, err := ReadSigningKey(key)
	if err != nil {
		return nil, errors.New("the key is not an unencrypted RSA or ECDSA key in PEM, which is what Octavia takes")
	}
	both, err := tls.X509KeyPair([]byte(c.encoded()), []byte(pair.Private))
	if err != nil {
		return nil, errors.New("the key is not that of the first certificate; give the two that belong together, with the issuers' after it")
	}
	return pkcs12.Modern2023.Encode(both.PrivateKey, c[0], c[1:], "")
}
