package engine

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A data key encrypts Secrets in etcd, and its backups. None is ever dropped, so that every snapshot stays
// readable. They are stored only wrapped for the CAs, and so are exactly as safe as those, wherever they are kept.

const dataKeySize = 32

// DataKey is one of them. Its name is a stored format, as etcd has it before each value.
type DataKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// WithNewDataKey is for a new cluster. The keys must be able to sign.
func (k Keys) WithNewDataKey() (Keys, error) {
	key := make([]byte, dataKeySize)
	rand.Read(key)
	return k.wrapping(key)
}

// Rewrapped returns the keys with a data key for each name, wrapped for each of their sets and for no other.
// A new one follows from the CA and its name, so an apply that is killed cannot lose it.
func (k Keys) Rewrapped() (Keys, error) {
	all, err := k.unwrap()
	if err != nil {
		return k, err
	}
	for _, name := range lo.Drop(k.DataKeyNames, len(all)/dataKeySize-1) {
		key, err := k.CA.Derive("bay/1 data key " + name)
		if err != nil {
			return k, err
		}
		all, k.DataKey = append(all, key...), nil
	}
	return k.wrapping(all)
}

// OpenDataKeys returns the one in use, and then the others. It needs the private half of the signing set.
func (k Keys) OpenDataKeys() (keys []DataKey, err error) {
	all, err := k.unwrap()
	for secret := range slices.Chunk(all, dataKeySize) {
		keys = append(keys, DataKey{"bay", secret})
		if n := len(keys) - 1; n > 0 {
			keys[n].Name = fmt.Sprint("bay-", n)
		}
	}
	if i := k.dataKeyIndex(); err == nil {
		keys[0], keys[i] = keys[i], keys[0]
	}
	return keys, err
}

// BackupPasswords has one for each of OpenDataKeys, and none without the private half. They are a stored format.
func (k Keys) BackupPasswords() (passwords []string) {
	keys, _ := k.OpenDataKeys()
	for _, key := range keys {
		password, _ := hkdf.Key(sha256.New, key.Secret, nil, "bay/1 backup", dataKeySize) // only a far longer one can fail
		passwords = append(passwords, hex.EncodeToString(password))
	}
	return passwords
}

func (k Keys) dataKeyIndex() int { return slices.Index(k.DataKeyNames, k.DataKeyInUse) + 1 }

func (k Keys) unwrap() ([]byte, error) {
	all, err := k.CA.Unwrap(k.DataKey[k.ID()])
	if err != nil {
		return nil, fmt.Errorf("opening the key for Secrets: %w; restore the state from a backup", err)
	}
	return all, nil
}

func (k Keys) wrapping(all []byte) (_ Keys, err error) {
	wrapped := map[string][]byte{}
	for _, set := range []CAs{k.CAs, k.Also} {
		if have := k.DataKey[set.ID()]; have != nil {
			wrapped[set.ID()] = have
		} else if set.ID() != "" {
			if wrapped[set.ID()], err = set.CA.Wrap(all); err != nil {
				return k, fmt.Errorf("wrapping the key for Secrets: %w", err)
			}
		}
	}
	k.DataKey = wrapped
	return k, nil
}

// Keyring says which data keys a master has, by digests of their names. It is the zero one before the first rotation.
type Keyring struct {
	// Used is for those up to the one that it writes with.
	Used, All string
}

// Keyring returns that of a master made with these keys.
func (k Keys) Keyring() Keyring {
	return Keyring{digestOf(k.DataKeyNames[:k.dataKeyIndex()]), digestOf(k.DataKeyNames)}
}

func digestOf(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", names)))
}

// Cover reports whether the keys include all that a master with that keyring has encrypted with.
func (k Keys) Cover(r Keyring) bool {
	return slices.ContainsFunc(lo.Range(len(k.DataKeyNames)+1), func(n int) bool { return digestOf(k.DataKeyNames[:n]) == r.Used })
}

// String is a stored format.
func (r Keyring) String() string { return strings.TrimSuffix(r.Used+"/"+r.All, "/") }

// ParseKeyring reverses String.
func ParseKeyring(text string) (r Keyring) {
	r.Used, r.All, _ = strings.Cut(text, "/")
	return r
}
