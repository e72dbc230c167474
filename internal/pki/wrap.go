package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
)

// These are part of a stored format, as are HKDF and AES-GCM with the nonce in front.
const (
	wrapPurpose = "bay/1 wrap"
	wrapKeySize = 32
)

// Wrap encrypts a secret for whoever has the pair's private key. The result may be public.
func (p Pair) Wrap(secret []byte) ([]byte, error) {
	wrapper, err := p.wrapper()
	if err != nil {
		return nil, err
	}
	return wrapper.Seal(nil, nil, secret, nil), nil
}

// Unwrap reverses Wrap, and fails for another key.
func (p Pair) Unwrap(wrapped []byte) ([]byte, error) {
	wrapper, err := p.wrapper()
	if err != nil {
		return nil, err
	}
	return wrapper.Open(nil, nil, wrapped, nil)
}

func (p Pair) wrapper() (cipher.AEAD, error) {
	private, _ := pem.Decode([]byte(p.Private))
	if private == nil {
		return nil, errors.New("the private key is not at hand")
	}
	key, err := hkdf.Key(sha256.New, private.Bytes, nil, wrapPurpose, wrapKeySize)
	if err != nil {
		return nil, fmt.Errorf("deriving the wrapping key: %w", err)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("preparing the cipher: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}
