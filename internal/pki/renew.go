package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// Term is the time for which a certificate was issued.
type Term struct{ Begin, End time.Time }

// Due reports whether it is time to renew. The window is cut to half the term,
// or one longer than a certificate's life would renew it for ever.
func (t Term) Due(window time.Duration, now time.Time) bool {
	return !t.End.IsZero() && !now.Before(t.End.Add(-min(window, t.End.Sub(t.Begin)/2)))
}

// TermOf returns the term of a certificate made here, or the zero one for anything unreadable.
func TermOf(certificate string) Term {
	c, err := Parse(certificate)
	if err != nil {
		return Term{}
	}
	return Term{Begin: c.NotBefore.Add(backdating), End: c.NotAfter}
}

// Parse reads the first certificate of a PEM text.
func Parse(certificate string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(certificate))
	if block == nil || block.Type != "CERTIFICATE" {
		return nil, errors.New("the text does not begin with a PEM certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

// Renew gives a client's key a new certificate from the CA p. Equal
// arguments give equal bytes, so a plan can know the result before the apply.
func (p Pair) Renew(old Pair, lifetime time.Duration, now time.Time) (Pair, error) {
	ca, err := p.open()
	if err != nil {
		return Pair{}, err
	}
	was, err := Parse(old.Public)
	if err != nil {
		return Pair{}, fmt.Errorf("reading the certificate to renew: %w", err)
	}
	template := Request{Name: was.Subject.CommonName, Groups: was.Subject.Organization, Lifetime: lifetime}.template(now)
	serial := sha256.Sum256(fmt.Appendf(nil, "%x %d %d", was.Raw, now.Unix(), lifetime))
	template.SerialNumber = new(big.Int).SetBytes(serial[:16])
	// Without a source of randomness, ECDSA signs as RFC 6979 says. RSA and Ed25519 need none.
	certificate, err := x509.CreateCertificate(nil, template, ca.Leaf, was.PublicKey, ca.PrivateKey)
	if err != nil {
		return Pair{}, fmt.Errorf("renewing the certificate of %s: %w", was.Subject.CommonName, err)
	}
	return Pair{Public: encode("CERTIFICATE", certificate), Private: old.Private}, nil
}
