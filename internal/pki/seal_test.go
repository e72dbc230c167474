package pki

import (
	"encoding/base64"
	"testing"
)

// The bytes are from Python's cryptography. If they no longer open, no cluster's Secrets do.
func TestWrappedSecretKeepsItsStoredForm(t *testing.T) {
	wrapped, _ := base64.StdEncoding.DecodeString("AAECAwQFBgcICQoL8kvV76Dw+DqrA5I3lwLDYcBpD5fIqoMKM5g=")
	secret, err := Pair{Private: encode("EC PRIVATE KEY", []byte("stands for a key"))}.Unwrap(wrapped)
	if err != nil || string(secret) != "the secret" {
		t.Errorf("got %q, %v", secret, err)
	}
	for _, other := range []string{"", encode("EC PRIVATE KEY", []byte("another key"))} {
		if _, err := (Pair{Private: other}).Unwrap(wrapped); err == nil {
			t.Errorf("the key %q opens it", other)
		}
	}
}
