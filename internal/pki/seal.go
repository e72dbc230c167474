package pki

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
)

// The format is that of "openssl enc -aes-256-ctr -pbkdf2 -iter 1", because openssl is
// on every cloud image. It has no authentication: whoever could alter the sealed
// bytes could as well alter the script that travels beside them.
const (
	sealMagic      = "Salted__"
	sealSaltSize   = 8
	sealIterations = 1 // the key is random, so there is nothing to guess
	sealKeySize    = 32
)

// Seal encrypts data under a new random key.
func Seal(data []byte) (sealed []byte, key string, err error) {
	key = rand.Text()
	sealed, err = sealWith(key, data)
	return sealed, key, err
}

func sealWith(key string, data []byte) ([]byte, error) {
	salt := make([]byte, sealSaltSize)
	rand.Read(salt)
	body, err := crypt(data, key, salt)
	return slices.Concat([]byte(sealMagic), salt, body), err
}

// Unseal reverses Seal, as a node does with openssl.
func Unseal(sealed []byte, key string) ([]byte, error) {
	rest, ok := bytes.CutPrefix(sealed, []byte(sealMagic))
	if !ok || len(rest) < sealSaltSize {
		return nil, errors.New("the data is not sealed")
	}
	return crypt(rest[sealSaltSize:], key, rest[:sealSaltSize])
}

func crypt(in []byte, key string, salt []byte) ([]byte, error) {
	derived, err := pbkdf2.Key(sha256.New, key, salt, sealIterations, sealKeySize+aes.BlockSize)
	if err != nil {
		return nil, fmt.Errorf("deriving the sealing key: %w", err)
	}
	block, err := aes.NewCipher(derived[:sealKeySize])
	if err != nil {
		return nil, fmt.Errorf("preparing the cipher: %w", err)
	}
	out := make([]byte, len(in))
	cipher.NewCTR(block, derived[sealKeySize:]).XORKeyStream(out, in)
	return out, nil
}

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

// Derive returns a key of 32 bytes for that purpose alone, the same for whoever has the pair's private key.
func (p Pair) Derive(purpose string) ([]byte, error) {
	private, _ := pem.Decode([]byte(p.Private))
	if private == nil {
		return nil, errors.New("the private key is not at hand")
	}
	return hkdf.Key(sha256.New, private.Bytes, nil, purpose, wrapKeySize)
}

func (p Pair) wrapper() (cipher.AEAD, error) {
	key, err := p.Derive(wrapPurpose)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("preparing the cipher: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}
