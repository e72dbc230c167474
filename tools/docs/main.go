// Command docs generates docs/ with tfplugindocs, from templates/, examples/, the
// provider's schema and the tables of labels and versions.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/spec"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func main() {
	check := flag.Bool("check", false, "write nothing, and fail unless docs/ is current")
	flag.Parse()
	if err := run(context.Background(), *check); err != nil {
		fmt.Fprintln(os.Stderr, "docs:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, check bool) error {
	dir, err := os.MkdirTemp("", "bay-docs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	w, err := workspace.New(ctx, dir)
	if err != nil {
		return err
	}
	if err := generate(ctx, w); err != nil {
		return err
	}

	current, generated := filepath.Join(w.Checkout, "docs"), filepath.Join(dir, "docs")
	if check {
		if difference, err := workspace.Output(exec.CommandContext(ctx, "diff", "-ru", current, generated)); err != nil {
			return fmt.Errorf("docs/ is not current; run \"make docs\"\n%s\n%w", difference, err)
		}
		return nil
	}
	if err := os.RemoveAll(current); err != nil {
		return err
	}
	return os.CopyFS(current, os.DirFS(generated))
}

// generate writes docs/ in the workspace.
func generate(ctx context.Context, w *workspace.Workspace) error {
	for _, source := range []string{"templates", "examples"} {
		if err := os.CopyFS(filepath.Join(w.Dir, source), os.DirFS(filepath.Join(w.Checkout, source))); err != nil {
			return err
		}
	}
	schema := filepath.Join(w.Dir, "schema.json")
	if err := writeSchema(ctx, w, schema); err != nil {
		return err
	}
	if log, err := workspace.Output(exec.CommandContext(ctx, "go", "tool", "-C", filepath.Join(w.Checkout, "tools", "external"),
		"tfplugindocs", "generate", "--provider-dir", w.Dir, "--provider-name", providerName, "--providers-schema", schema)); err != nil {
		return fmt.Errorf("%s\n%w", log, err)
	}

	docs := filepath.Join(w.Dir, "docs")
	for page, names := range collapsed {
		for _, name := range names {
			if err := replace(filepath.Join(docs, "resources", strings.TrimPrefix(page, providerName+"_")+".md"), "`"+name+"` (Dynamic)", "`"+name+"` (Object)"); err != nil {
				return err
			}
		}
	}
	table := func(guide, of, text string) error {
		return replace(filepath.Join(docs, "guides", guide+".md"), "<!-- table of "+of+" -->\n", text)
	}
	return errors.Join(
		table("labels", "labels", labelTable(spec.Labels)),
		table("labels", "refused labels", refusalTable(spec.Labels)),
		table("magnum-support", "template arguments", supportTable(templateArguments, nil)),
		table("magnum-support", "cluster arguments", supportTable(clusterArguments, nil)),
		table("magnum-support", "node group arguments", supportTable(groupArguments, nil)),
		table("magnum-support", "Magnum's labels", supportTable(magnumLabels, spec.Labels)),
		table("versions", "versions", versionTable()),
		table("drivers", "drivers", driverTable()),
	)
}

// replace edits a page, which must have the old text.
func replace(page, old, text string) error {
	content, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	if !strings.Contains(string(content), old) {
		return fmt.Errorf("%s lacks %q", filepath.Base(page), old)
	}
	return os.WriteFile(page, []byte(strings.ReplaceAll(string(content), old, text)), 0o600)
}
