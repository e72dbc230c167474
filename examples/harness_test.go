// Package examples tests the configurations in its folders, and the snippets of the manual.
package examples

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/provider/providertest"
	"terraform.local/local/terraform-provider-bay/internal/simcloud"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simnode"
	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

type values = map[string]any

func TestMain(m *testing.M) { providertest.Main(m) }

// desk is a folder in which Terraform runs against a simulated cloud.
type desk struct {
	*testing.T
	*workspace.Workspace
	cloud *simnode.World
}

func newDesk(t *testing.T) desk {
	t.Parallel()
	d := desk{t, simtest.Must(workspace.With(t.Context(), t.TempDir(), simtest.Must(os.Executable())(t)))(t), simtest.Start(t, simcloud.Config{Swift: true})}
	d.Set(d.cloud.Env())
	return d
}

func (d desk) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d desk) terraform(args ...string) string {
	d.Helper()
	out, err := workspace.Output(d.Command(d.Context(), args...))
	if err != nil {
		d.Fatalf("%s\n%v", out, err)
	}
	return out
}

// checkValid takes no warning either.
func (d desk) checkValid() {
	d.Helper()
	var result struct {
		Diagnostics []struct{ Summary, Detail string }
	}
	args := []string{"validate", "-json"}
	if _, err := os.Stat(d.Dir + "/main.tfquery.hcl"); err == nil {
		args = append(args, "-query")
		if !d.CanQuery(d.Context()) {
			d.Skip("this Terraform has no queries")
		}
	}
	d.check(json.Unmarshal([]byte(d.terraform(args...)), &result))
	for _, diagnostic := range result.Diagnostics {
		if !strings.Contains(diagnostic.Summary, "development overrides") {
			d.Errorf("%s: %s", diagnostic.Summary, diagnostic.Detail)
		}
	}
}
