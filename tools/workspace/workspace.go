// Package workspace runs the real Terraform with the provider as built from this
// checkout. It needs no "terraform init" and no network.
package workspace

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/provider"
)

// Requirement is the configuration that names the provider's source.
const Requirement = `terraform {
  required_providers {
    bay = { source = "` + provider.Address + `" }
  }
}
`

// Workspace is a directory that holds the provider, and is Terraform's working directory.
type Workspace struct {
	Dir string
	// Checkout is the root of the repository.
	Checkout string
	// Terraform is the path of the program, and CLIConfig that of its settings.
	Terraform, CLIConfig string

	provider string
	env      []string
}

// New builds the provider into dir, which must be absolute.
func New(ctx context.Context, dir string) (*Workspace, error) {
	w, err := prepare(ctx, dir)
	if err == nil {
		err = w.Build(ctx, w.Checkout)
	}
	return w, err
}

// Build makes the provider that of those sources.
func (w *Workspace) Build(ctx context.Context, sources string) error {
	_, err := Output(exec.CommandContext(ctx, "go", "build", "-C", sources, "-o", w.provider, "."))
	return err
}

// With is New for a program that serves the provider already.
func With(ctx context.Context, dir, program string) (*Workspace, error) {
	w, err := prepare(ctx, dir)
	if err == nil {
		err = os.Symlink(program, w.provider)
	}
	return w, err
}

func prepare(ctx context.Context, dir string) (*Workspace, error) {
	w := &Workspace{
		Dir: dir, Terraform: os.Getenv("TF_ACC_TERRAFORM_PATH"), CLIConfig: filepath.Join(dir, "terraformrc"),
		env: os.Environ(),
	}
	var err error
	if w.Checkout, err = Checkout(ctx); err != nil {
		return nil, err
	}
	if w.Terraform == "" {
		if w.Terraform, err = Output(exec.CommandContext(ctx, filepath.Join(w.Checkout, "tools", "find-terraform"))); err != nil {
			return nil, err
		}
	}

	bin := filepath.Join(dir, "bin")
	w.provider = filepath.Join(bin, "terraform-provider-bay")
	if err := os.MkdirAll(bin, 0o750); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("provider_installation {\n  dev_overrides {\n    %q = %q\n  }\n}\n", provider.Address, bin)
	if err := os.WriteFile(w.CLIConfig, []byte(config), 0o600); err != nil {
		return nil, err
	}

	// The caller's TF_CLI_ARGS, TF_DATA_DIR and the like are meant for other work.
	w.Unset(func(name string) bool { return strings.HasPrefix(name, "TF_") && !strings.HasPrefix(name, "TF_LOG") })
	w.Set(map[string]string{"TF_CLI_CONFIG_FILE": w.CLIConfig, "TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "CHECKPOINT_DISABLE": "1"})
	return w, nil
}

// Checkout returns the root of the repository that the working directory is in.
func Checkout(ctx context.Context) (string, error) {
	goMod, err := Output(exec.CommandContext(ctx, "go", "env", "GOMOD"))
	return filepath.Dir(goMod), err
}

// Set adds variables to Terraform's environment.
func (w *Workspace) Set(variables map[string]string) {
	for name, value := range variables {
		w.env = append(w.env, name+"="+value)
	}
}

// Unset removes the variables whose names match from Terraform's environment.
func (w *Workspace) Unset(match func(name string) bool) {
	w.env = slices.DeleteFunc(w.env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return match(name)
	})
}

// Command prepares a run of Terraform.
func (w *Workspace) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, w.Terraform, args...)
	cmd.Dir, cmd.Env = w.Dir, w.env
	// An interrupt at the terminal has reached Terraform too, which then saves its
	// state. A second signal would make it quit without.
	cmd.Cancel = nil
	return cmd
}

// CanQuery reports whether the program has the command "query", which Terraform has from 1.14.
func (w *Workspace) CanQuery(ctx context.Context) bool {
	help, _ := Output(w.Command(ctx, "-help"))
	return strings.Contains(help, "  query ")
}

// Output runs a command and returns what it printed, also when it fails. The
// error then has its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}
