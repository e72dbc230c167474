package examples

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/simcloud/simtest"
)

func TestTerragruntStack(t *testing.T) {
	t.Parallel()
	for _, cli := range []string{"terraform", "tofu"} {
		t.Run(cli, func(t *testing.T) {
			s := newStack(t, cli)
			s.says(true, ".", "run --all destroy")
			s.says(true, ".", "run --all -- plan -out=mock.tfplan", "taken for a mock output")
			s.says(false, "clusters", "apply -auto-approve", "has no outputs")
			s.equal("objects made from mocks", len(s.cloud.Objects()), 0)

			// Terragrunt's own guard ends here: its dependency has outputs now, and the saved plan still has the mocks.
			s.says(true, "templates", "apply -auto-approve")
			refusal := map[string]string{"terraform": "taken for a mock output", "tofu": "Mismatch between input and plan"}
			s.says(false, "clusters", "apply mock.tfplan", refusal[cli])
			s.equal("objects made from a saved plan", len(s.cloud.Objects()), 0)

			s.says(true, ".", "run --all apply")
			census := simtest.Census(s.cloud)
			s.equal("servers, load balancers and members", []int{census["server"], census["loadbalancer"], census["member"]}, []int{3, 2, 3})
			state := string(simtest.Must(os.ReadFile(filepath.Join(s.Dir, "clusters", "terraform.tfstate")))(t))
			s.equal("the template's command has crossed whole", strings.Contains(state, `"echo '%{code} ${HOME}'"`), true)
			s.says(true, ".", "run --all -- plan -detailed-exitcode")
			s.says(true, ".", "run --all destroy")
			s.equal("what is left", len(s.cloud.Objects()), 0)
		})
	}
}

type stack struct{ desk }

func newStack(t *testing.T, cli string) stack {
	s := stack{newDesk(t)}
	terragrunt, err := exec.LookPath("terragrunt")
	if err != nil {
		t.Skip(err)
	}
	if cli, err = exec.LookPath(cli); err != nil {
		t.Skip(err)
	}
	s.Terraform = terragrunt
	s.Set(map[string]string{"TG_TF_PATH": cli, "TG_NON_INTERACTIVE": "true", "TG_NO_COLOR": "true", "TG_NO_AUTO_PROVIDER_CACHE_DIR": "true"})
	s.check(s.CopyExample("terragrunt"))
	s.check(s.NeedInit(""))
	s.check(s.Write("templates/override.tf", []byte(`resource "bay_cluster_template" "this" { post_join_commands = ["echo '%%{code} $${HOME}'"] }`)))
	s.check(s.Write("settings.yaml", simtest.Must(json.Marshal(values{
		"name": "stack", "image": "node", "flavor": "m1.small", "master_flavor": "m1.medium", "external_network": "public",
		"labels": values{}, "node_count": 2, "api_proxy_url": s.cloud.ProxyURL(),
	}))(t)))
	return s
}

// says runs Terragrunt in a unit. Phrases count however they are wrapped.
func (s stack) says(succeeds bool, unit, line string, phrases ...string) {
	s.Helper()
	cmd := s.Command(s.Context(), strings.Fields(line)...)
	cmd.Dir = filepath.Join(s.Dir, unit)
	cmd.Env = append(cmd.Env, "TG_TF_FORWARD_STDOUT=true")
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		s.Fatalf("terragrunt %s in %s: %v\n%s", line, unit, err, out)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), phrase) {
			s.Errorf("terragrunt %s in %s did not say %q:\n%s", line, unit, phrase, out)
		}
	}
}
