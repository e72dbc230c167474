package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/crypto/argon2"
)

// Setting is one thing that a server or an add-on is made from.
type Setting struct {
	Value string
	// Shown is the value in the user's terms; empty if it is long or may be secret.
	Shown string
	// Secret is for a value that may have a password in it.
	Secret bool
}

// Settings are all such things, by names that are a stored format.
type Settings map[string]Setting

// Hash returns the spec hash. It begins with its format, and is salted with the cluster's ID. It needs no
// key, so it outlasts the keys' rotation or loss. Whoever reads a server's metadata can
// test a guess against it, so the second format makes each guess at a secret costly.
func (s Settings) Hash(salt string) string {
	secrets := maps.Clone(s)
	maps.DeleteFunc(secrets, func(_ string, s Setting) bool { return !s.Secret })
	if len(secrets) == 0 {
		return "1:" + Digest(s.listed(salt))
	}
	return "2:" + Digest(append(stretch(secrets.listed(salt), salt), s.listed(salt)...))
}

func (s Settings) listed(salt string) []byte {
	text := []byte(salt)
	for _, name := range slices.Sorted(maps.Keys(s)) {
		text = fmt.Appendf(text, "%q=%q\n", name, s[name].Value)
	}
	return text
}

// Differences words how the settings differ from earlier ones.
func (s Settings) Differences(was Settings) (reasons []string) {
	for _, name := range SortedSet(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(s))) {
		switch old, wanted := was[name], s[name]; {
		case old.Value == wanted.Value:
		case old.Shown == wanted.Shown:
			reasons = append(reasons, name+" changed")
		default:
			reasons = append(reasons, fmt.Sprintf("%s %s to %s", name, cmp.Or(old.Shown, "unset"), cmp.Or(wanted.Shown, "unset")))
		}
	}
	return reasons
}

// Digest is a hash that is short enough for a server's metadata.
func Digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// stretched spares every node after the first the cost of stretch.
var stretched sync.Map

// stretch is Argon2id with two passes over 19 MiB.
func stretch(secret []byte, salt string) []byte {
	once, _ := stretched.LoadOrStore(salt+Digest(secret), sync.OnceValue(func() string {
		return string(argon2.IDKey(secret, []byte(salt), 2, 19<<10, 1, sha256.Size))
	}))
	return []byte(once.(func() string)())
}
