package pki

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"
)

func TestCAIsTheSameHoweverItWasSaved(t *testing.T) {
	ca, _ := NewCA("mine", time.Now())
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(ca.Private))
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(key)
	for name, save := range map[string]func(string) string{
		"CRLF":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":          func(s string) string { return "\ufeff" + s },
		"comment":      func(s string) string { return "subject=CN = mine\n" + s },
		"no last line": strings.TrimSpace,
		"PKCS 8":       strings.NewReplacer(ca.Private, encode("PRIVATE KEY", pkcs8)).Replace,
	} {
		if got, err := ReadCA(save(ca.Public), save(ca.Private)); err != nil || got != ca {
			t.Errorf("%s gives another pair, or %v", name, err)
		}
	}
}

func TestInvalidCAIsRefusedWithoutRepeatingTheKey(t *testing.T) {
	ca, _ := NewCA("mine", time.Now())
	client, _ := ca.Issue(Request{Name: "a", Lifetime: time.Hour}, time.Now())
	for want, pair := range map[string]Pair{
		"does not begin":   {ca.Private, ca.Public},
		"followed by more": {ca.Public + ca.Public, ca.Private},
		"may not sign":     client,
		"belong together":  {ca.Public, client.Private},
		"unencrypted":      {ca.Public, ca.Private[:100]},
	} {
		_, err := ReadCA(pair.Public, pair.Private)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), ca.Private[40:60]) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestRenewalIsDueInItsWindowButNeverInTheFirstHalf(t *testing.T) {
	begin := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ca, _ := NewCA("mine", begin)
	client, _ := ca.Issue(Request{Name: "a", Lifetime: 10 * time.Hour}, begin)
	for window, first := range map[time.Duration]time.Duration{time.Hour: 9 * time.Hour, 100 * time.Hour: 5 * time.Hour} {
		if term, at := TermOf(client.Public), begin.Add(first); term.Due(window, at.Add(-time.Second)) || !term.Due(window, at) {
			t.Errorf("with a window of %s, %v is not first due after %s", window, term, first)
		}
	}
}
