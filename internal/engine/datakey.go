package engine

import (
	"crypto/rand"
	"fmt"
)

// The data key encrypts Secrets in etcd. It is the same for a cluster's whole life,
// so that every snapshot stays readable. It is stored only wrapped for the
// CAs, and so is exactly as safe as they are, wherever they are kept.

const dataKeySize = 32

// WithNewDataKey is for a new cluster. The keys must be able to sign.
func (k Keys) WithNewDataKey() (Keys, error) {
	key := make([]byte, dataKeySize)
	if _, err := rand.Read(key); err != nil {
		return k, fmt.Errorf("generating the key for Secrets: %w", err)
	}
	return k.wrapping(key)
}

// Rewrapped returns the keys with the data key wrapped for each of their sets, and for no other.
func (k Keys) Rewrapped() (Keys, error) {
	key, err := k.OpenDataKey()
	if err != nil {
		return k, err
	}
	return k.wrapping(key)
}

// OpenDataKey needs the private half of the signing set.
func (k Keys) OpenDataKey() ([]byte, error) {
	key, err := k.CA.Unwrap(k.DataKey[k.ID()])
	if err != nil {
		return nil, fmt.Errorf("opening the key for Secrets: %w; restore the state from a backup", err)
	}
	return key, nil
}

func (k Keys) wrapping(key []byte) (_ Keys, err error) {
	wrapped := map[string][]byte{}
	for _, set := range []CAs{k.CAs, k.Also} {
		if have := k.DataKey[set.ID()]; have != nil {
			wrapped[set.ID()] = have
		} else if set.ID() != "" {
			if wrapped[set.ID()], err = set.CA.Wrap(key); err != nil {
				return k, fmt.Errorf("wrapping the key for Secrets: %w", err)
			}
		}
	}
	k.DataKey = wrapped
	return k, nil
}
