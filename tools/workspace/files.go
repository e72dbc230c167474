package workspace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"terraform.local/local/terraform-provider-bay/internal/provider"
)

// Write puts a file in the workspace, with the folders that lead to it.
func (w *Workspace) Write(name string, content []byte) error {
	file := filepath.Join(w.Dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, content, 0o600))
}

// SetVariables gives the configuration's variables their values.
func (w *Workspace) SetVariables(values map[string]any) error {
	text, err := json.Marshal(values)
	if err != nil {
		return err
	}
	return w.Write("terraform.tfvars.json", text)
}

// CopyExample copies a folder of examples/, but only its configuration: someone may have state of their own there.
func (w *Workspace) CopyExample(name string) error {
	example := os.DirFS(filepath.Join(w.Checkout, "examples", name))
	return fs.WalkDir(example, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".tf", ".hcl", ".yaml"}, filepath.Ext(path)):
			return nil
		}
		content, err := fs.ReadFile(example, path)
		return errors.Join(err, w.Write(path, content))
	})
}

// NeedInit has "init" install the provider as it does a user's. Other providers come
// from the mirror, if one is given, and otherwise from their registry.
func (w *Workspace) NeedInit(mirror string) error {
	own := filepath.Join(w.Dir, "mirror")
	folder := filepath.Join(own, provider.Address, "0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
	others := fmt.Sprintf("direct { exclude = [%q] }", provider.Address)
	if mirror != "" {
		others = fmt.Sprintf("filesystem_mirror { path = %q }", mirror)
	}
	return errors.Join(
		os.MkdirAll(folder, 0o750),
		os.Symlink(w.provider, filepath.Join(folder, filepath.Base(w.provider))),
		os.WriteFile(w.CLIConfig, fmt.Appendf(nil, "provider_installation {\nfilesystem_mirror { path = %q }\n%s\n}\n", own, others), 0o600),
	)
}
