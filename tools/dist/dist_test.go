package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"terraform.local/local/terraform-provider-bay/internal/provider"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func TestMain(m *testing.M) { simtest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkUsable starts from a home folder with no settings in it.
func checkUsable(t *testing.T, home string) {
	t.Helper()
	w := simtest.Must(workspace.With(t.Context(), t.TempDir(), "unused"))(t)
	w.Unset(func(name string) bool { return name == "TF_CLI_CONFIG_FILE" || strings.HasPrefix(name, "XDG_") })
	w.Set(map[string]string{"HOME": home})
	check(t, w.Write("main.tf", []byte(workspace.Requirement+`data "bay_engines" "all" {}`)))
	for _, command := range []string{"init", "plan"} {
		simtest.Must(workspace.Output(w.Command(t.Context(), command)))(t)
	}
	program := filepath.Join(w.Dir, ".terraform", "providers", provider.Address, "1.2.3", thisPlatform, project+"_v1.2.3")
	if got := simtest.Must(workspace.Output(exec.CommandContext(t.Context(), program, "-version")))(t); got != "1.2.3" {
		t.Errorf("the program says that it is version %s", got)
	}
}

func TestInstalledProviderIsFoundWithoutSettings(t *testing.T) {
	t.Parallel()
	r, home := simtest.Must(newRelease(t.Context(), "v1.2.3"))(t), t.TempDir()
	check(t, r.install(t.Context(), filepath.Join(home, ".terraform.d", "plugins")))
	checkUsable(t, home)
}

func TestPackedReleaseIsAMirror(t *testing.T) {
	t.Parallel()
	r, home := simtest.Must(newRelease(t.Context(), "1.2.3"))(t), t.TempDir()
	folder := filepath.Join(home, ".terraform.d", "plugins", provider.Address)
	check(t, r.pack(t.Context(), folder, thisPlatform))
	checkUsable(t, home)

	read := func(name string) []byte { return simtest.Must(os.ReadFile(filepath.Join(folder, name)))(t) }
	want := ""
	for _, name := range []string{project + "_1.2.3_" + thisPlatform + ".zip", project + "_1.2.3_manifest.json"} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(name)), name)
	}
	if got := string(read(project + "_1.2.3_SHA256SUMS")); got != want {
		t.Errorf("the checksums are\n%s\nwant\n%s", got, want)
	}
}

func TestBadArgumentsNameTheRemedy(t *testing.T) {
	_, err := newRelease(t.Context(), "latest")
	simtest.WantError(t, err, `"latest"`, "set VERSION")
	simtest.WantError(t, simtest.Must(newRelease(t.Context(), ""))(t).pack(t.Context(), t.TempDir(), "linux/amd64"), "linux_amd64")
}

func TestGoReleaserBuildsTheSamePlatforms(t *testing.T) {
	var config struct{ Builds []struct{ Targets []string } }
	check(t, yaml.Unmarshal(simtest.Must(os.ReadFile("../../.goreleaser.yml"))(t), &config))
	if got := strings.Join(config.Builds[0].Targets, " "); got != allPlatforms {
		t.Errorf(".goreleaser.yml has %s, want %s", got, allPlatforms)
	}
}
