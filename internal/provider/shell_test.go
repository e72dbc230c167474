package provider_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform.local/local/terraform-provider-bay/internal/provider/providertest"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func TestMain(m *testing.M) { providertest.Main(m) }

// shell is a directory in which the test types Terraform's commands.
type shell struct {
	world
	*workspace.Workspace
}

func newShell(t *testing.T) shell {
	t.Parallel()
	s := shell{world: world{World: simtest.Start(t, simcloud.Config{PageSize: 100}), t: t}}
	s.Workspace = simtest.Must(workspace.With(t.Context(), t.TempDir(), simtest.Must(os.Executable())(t)))(t)
	s.Set(s.Env())
	s.write("versions.tf", workspace.Requirement)
	return s
}

func (s shell) write(name, text string) {
	s.t.Helper()
	if err := s.Write(name, []byte(text)); err != nil {
		s.t.Fatal(err)
	}
}

func (s shell) read(name string) string {
	s.t.Helper()
	return string(simtest.Must(os.ReadFile(filepath.Join(s.Dir, name)))(s.t))
}

func (s shell) try(args ...string) (string, error) {
	s.Set(map[string]string{"TF_CLI_ARGS": "-no-color"})
	out, err := s.Command(s.t.Context(), args...).CombinedOutput()
	return string(out), err
}

func (s shell) succeeds(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	if err != nil {
		s.t.Fatalf("terraform %v: %v\n%s", args, err, out)
	}
	return out
}

func (s shell) applyFails(phrases ...string) string {
	s.t.Helper()
	out, err := s.try("apply", "-auto-approve")
	if err == nil || !says(phrases...).MatchString(out) {
		s.t.Fatalf("the apply should have failed with %q:\n%s", phrases, out)
	}
	return out
}

func (s shell) equal(what string, got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s shell) said(out string, phrases ...string) {
	s.t.Helper()
	if !says(phrases...).MatchString(out) {
		s.t.Errorf("Terraform did not say %q:\n%s", phrases, out)
	}
}

// loseState also takes the configuration away.
func (s shell) loseState() {
	s.write("main.tf", s.provider())
	if err := os.Remove(filepath.Join(s.Dir, "terraform.tfstate")); err != nil {
		s.t.Fatal(err)
	}
}

// value applies a configuration that only reads, and returns an expression's value as JSON.
func (s shell) value(lookups, expression string) string {
	s.t.Helper()
	s.write("lookups.tf", fmt.Sprintf("%s\noutput \"value\" { value = %s }", lookups, expression))
	s.succeeds("apply", "-auto-approve")
	return strings.TrimSpace(s.succeeds("output", "-json", "value"))
}
