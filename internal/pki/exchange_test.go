package pki

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The commands are those of a node's rotation.
func TestOpensslOpensWhatIsSealedForItsKey(t *testing.T) {
	folder := t.TempDir()
	run := func(script string) string {
		command := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		command.Dir, command.Stderr = folder, t.Output()
		out, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	recipient := run("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out key; openssl pkey -in key -pubout")
	sealed, sender, err := SealFor(recipient, []byte("the secret"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{"sealed": sealed, "sender": []byte(sender)} {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	opened := run("openssl pkeyutl -derive -inkey key -peerkey sender | base64 | openssl enc -d -aes-256-ctr -pbkdf2 -iter 1 -md sha256 -pass stdin -in sealed")
	if opened != "the secret" || strings.Contains(string(sealed), opened) {
		t.Errorf("%q opens as %q", sealed, opened)
	}
}
