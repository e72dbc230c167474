//go:build linux

package boot

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestWriteFileKeepsALinkedDirectoryAndReplacesALinkedFile(t *testing.T) {
	const script = `source "$1"
mkdir -p usr/bin && ln -s usr/bin bin && echo old >other && ln -s ../../other usr/bin/tool
# Ubuntu 26.04's is not to be relied on.
install() { return 1; }
write_file 750 <(echo new) "$PWD/bin/tool"
write_file 644 other "$PWD/a/b/copy"
readlink bin && stat -c '%a %F' usr/bin/tool && cat usr/bin/* other a/b/copy`
	sources, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	bash := exec.CommandContext(t.Context(), "bash", "-euc", script, "test", filepath.Join(sources, "files", "host.sh"))
	bash.Dir, bash.Env = t.TempDir(), append(os.Environ(), "LC_ALL=C")
	if out, err := bash.CombinedOutput(); err != nil || string(out) != "usr/bin\n750 regular file\nnew\nold\nold\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
