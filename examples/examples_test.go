package examples

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

func TestEveryExampleValidatesWithoutWarnings(t *testing.T) {
	w, err := workspace.New(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for example, configuration := range configurations(t) {
		t.Run(example, func(t *testing.T) {
			// The resources' pages leave out what the provider's page shows.
			if strings.Contains(example, "resources/") {
				configuration += workspace.Requirement
			}
			cmd := w.Command(t.Context(), "validate", "-json")
			cmd.Dir = t.TempDir()
			if err := os.WriteFile(filepath.Join(cmd.Dir, "main.tf"), []byte(configuration), 0o600); err != nil {
				t.Fatal(err)
			}
			out, err := workspace.Output(cmd)
			if err != nil {
				t.Fatalf("%v%s", err, out)
			}
			var result struct {
				Diagnostics []struct{ Summary, Detail string }
			}
			if err := json.Unmarshal([]byte(out), &result); err != nil {
				t.Fatal(err)
			}
			for _, d := range result.Diagnostics {
				if !strings.Contains(d.Summary, "development overrides") {
					t.Errorf("%s: %s", d.Summary, d.Detail)
				}
			}
		})
	}
}

// configurations returns the text of each directory's .tf files.
func configurations(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".tf" {
			return err
		}
		text, err := os.ReadFile(path)
		found[filepath.Dir(path)] += string(text)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d examples: %v", len(found), err)
	}
	return found
}
