// Package pki makes a cluster's certificate authorities and certificates, and
// seals secrets for their trip to a node.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	// Year is near enough for a certificate's lifetime.
	Year = 365 * 24 * time.Hour

	caLifetime = 10 * Year
	// A new server's clock can be off by a time zone until NTP has run.
	backdating = 24 * time.Hour
)

// Pair is a certificate, or a public key, with its private key. Both are PEM.
type Pair struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// Request describes a certificate to issue.
type Request struct {
	Name     string
	Groups   []string
	Lifetime time.Duration
	// Addresses, if given, make it a server's certificate instead of a client's.
	Addresses []net.IP
	// Hosts are further names of such a server.
	Hosts []string
}

// NewCA makes a self-signed CA.
func NewCA(name string, now time.Time) (Pair, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, nil)
}

// Issue makes a key and a certificate signed by the CA p.
func (p Pair) Issue(r Request, now time.Time) (Pair, error) {
	ca, err := p.open()
	if err != nil {
		return Pair{}, err
	}
	return sign(r.template(now), ca)
}

func (p Pair) open() (*tls.Certificate, error) {
	ca, err := tls.X509KeyPair([]byte(p.Public), []byte(p.Private))
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	return &ca, nil
}

func (r Request) template(now time.Time) *x509.Certificate {
	usage := x509.ExtKeyUsageClientAuth
	if len(r.Addresses) > 0 {
		usage = x509.ExtKeyUsageServerAuth
	}
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.Name, Organization: r.Groups},
		IPAddresses:           r.Addresses,
		DNSNames:              r.Hosts,
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(r.Lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{usage},
		BasicConstraintsValid: true,
	}
}

// NewSigningKey makes a key for signing tokens. It is RSA because every OpenID
// Connect verifier accepts that.
func NewSigningKey() (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, fmt.Errorf("generating a signing key: %w", err)
	}
	return signingPair(key)
}

// signingPair encodes a private key with its public half.
func signingPair(key crypto.Signer) (Pair, error) {
	private, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return Pair{}, fmt.Errorf("encoding the key: %w", err)
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return Pair{Public: encode("PUBLIC KEY", public), Private: string(private)}, err
}

// sign makes a key and its certificate, self-signed if ca is nil.
func sign(template *x509.Certificate, ca *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, fmt.Errorf("generating a key: %w", err)
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	private, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Public: encode("CERTIFICATE", certificate), Private: string(private)}, err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// ClientTLS returns the TLS settings of a client with this certificate, which trusts the CAs of a PEM bundle.
func (p Pair) ClientTLS(bundle string) (*tls.Config, error) {
	certificate, err := tls.X509KeyPair([]byte(p.Public), []byte(p.Private))
	return &tls.Config{RootCAs: Pool(bundle), Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, err
}

// Pool returns the certificates of a PEM bundle.
func Pool(bundle string) *x509.CertPool {
	certificates := x509.NewCertPool()
	certificates.AppendCertsFromPEM([]byte(bundle))
	return certificates
}
