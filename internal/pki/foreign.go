package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// This file reads user-supplied keys and certificates. No error repeats a key, and what is read is
// written anew, so that line ends and comments never look like another key.

// ReadCA checks a CA's certificate and key.
func ReadCA(certificate, key string) (Pair, error) {
	certificate = strings.TrimPrefix(certificate, "\ufeff")
	c, err := Parse(certificate)
	switch {
	case err != nil:
		return Pair{}, fmt.Errorf("the certificate cannot be read: %w", err)
	case strings.Count(certificate, "-----BEGIN") > 1:
		return Pair{}, errors.New("the certificate is followed by more; give the CA's own alone, as clients of any other would be admitted too")
	case !c.IsCA || (c.KeyUsage != 0 && c.KeyUsage&x509.KeyUsageCertSign == 0):
		return Pair{}, errors.New("the certificate may not sign others; give that of a certificate authority")
	}
	pair, err := ReadSigningKey(key)
	if err != nil {
		return Pair{}, err
	}
	pair.Public = encode("CERTIFICATE", c.Raw)
	if _, err := pair.open(); err != nil {
		return Pair{}, errors.New("the key is not that of the certificate; give the two that belong together")
	}
	return pair, nil
}

// ReadSigningKey returns a private key with its public half.
func ReadSigningKey(text string) (Pair, error) {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(strings.TrimPrefix(text, "\ufeff")))
	switch key.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
		return signingPair(key.(crypto.Signer))
	default:
		return Pair{}, errors.New("the key is not an unencrypted RSA or ECDSA key in PEM, which is what kubeadm takes")
	}
}

// ReadRequest checks a certificate signing request.
func ReadRequest(text string) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode([]byte(strings.TrimPrefix(text, "\ufeff")))
	if block == nil || !strings.HasSuffix(block.Type, "CERTIFICATE REQUEST") {
		return nil, errors.New("the text is no certificate request in PEM; make one with openssl req or tls_cert_request")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, fmt.Errorf("the request is corrupt (%w); make it again", err)
	}
	if request.Subject.CommonName == "" {
		return nil, errors.New("the request has no common name, which Kubernetes takes for the user's; give it one")
	}
	return request, nil
}

// Sign makes a client's certificate for a request. Only its key, common name and
// organizations are taken over, so the result can pose as no server and sign nothing.
func (p Pair) Sign(request *x509.CertificateRequest, lifetime time.Duration, now time.Time) (string, error) {
	ca, err := p.open()
	if err != nil {
		return "", err
	}
	template := Request{Name: request.Subject.CommonName, Groups: request.Subject.Organization, Lifetime: lifetime}.template(now)
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, request.PublicKey, ca.PrivateKey)
	if err != nil {
		return "", fmt.Errorf("signing the request of %s: %w", request.Subject.CommonName, err)
	}
	return encode("CERTIFICATE", certificate), nil
}

// Signed reports whether a certificate is from the CA p.
func (p Pair) Signed(certificate string) bool {
	ca, err := Parse(p.Public)
	c, other := Parse(certificate)
	return err == nil && other == nil && c.CheckSignatureFrom(ca) == nil
}
