package pki

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"

	"k8s.io/client-go/util/keyutil"
)

// Exchange is one side's key for a single ECDH exchange.
type Exchange struct {
	// Public is PEM, for the other side.
	Public  string
	private *ecdh.PrivateKey
}

// NewExchange makes a key on the curve P-256, which openssl also has in its FIPS mode.
func NewExchange() (Exchange, error) {
	private, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return Exchange{}, fmt.Errorf("generating a key: %w", err)
	}
	public, err := x509.MarshalPKIXPublicKey(private.PublicKey())
	return Exchange{Public: encode("PUBLIC KEY", public), private: private}, err
}

// Key is the same on both sides: what "openssl pkeyutl -derive | base64" prints.
func (e Exchange) Key(otherSide string) (string, error) {
	keys, err := keyutil.ParsePublicKeysPEM([]byte(otherSide))
	if err != nil {
		return "", err
	}
	elliptic, ok := keys[0].(*ecdsa.PublicKey)
	if !ok {
		return "", errors.New("the key is not on an elliptic curve")
	}
	public, err := elliptic.ECDH()
	if err != nil {
		return "", err
	}
	secret, err := e.private.ECDH(public)
	return base64.StdEncoding.EncodeToString(secret), err
}

// SealFor is Seal for the holder of a public key, who needs the sender's to open it.
func SealFor(recipient string, data []byte) (sealed []byte, sender string, err error) {
	exchange, err := NewExchange()
	if err != nil {
		return nil, "", err
	}
	key, err := exchange.Key(recipient)
	if err != nil {
		return nil, "", fmt.Errorf("reading the recipient's key: %w", err)
	}
	sealed, err = sealWith(key, data)
	return sealed, exchange.Public, err
}
