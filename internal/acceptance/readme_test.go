package acceptance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform.local/local/terraform-provider-bay/internal/versions"
	"terraform.local/local/terraform-provider-bay/tools/workspace"
)

// TestAccReadme applies the README's first example on a stock image, with no kube_tag.
func TestAccReadme(t *testing.T) {
	s := newScenario(t, "")
	s.probeImage = need(t, "BAY_TEST_STOCK_PROBE_IMAGE")
	s.addLabelsFrom("BAY_TEST_STOCK_LABELS")
	delete(s.labels, "kube_tag")
	d := desk{s, must(workspace.New(t.Context(), t.TempDir()))(t)}
	example := regexp.MustCompile("(?s)```terraform\n(.*?)```").FindSubmatch(must(os.ReadFile(filepath.Join(d.Checkout, "README.md")))(t))[1]
	noError(t, d.Write("main.tf", example))
	// Only what differs between clouds.
	noError(t, d.Write("override.tf.json", must(json.Marshal(vars{"resource": vars{
		"bay_cluster_template": vars{"k8s": vars{
			"image": need(t, "BAY_TEST_STOCK_IMAGE"), "flavor": s.variables["flavor"], "master_flavor": s.variables["master_flavor"],
			"labels": s.labels, "insecure_registry": orNil(os.Getenv("BAY_TEST_INSECURE_REGISTRY")),
		}},
		"bay_cluster": vars{"prod": vars{"name": s.name}},
		"bay_service": vars{"web": vars{"name": s.name, "external_network_id": s.variables["external_network"]}},
	}}))(t)))
	s.variables = vars{}
	lacks(t, "the plan", d.succeed("plan"), "end of life", "newer than this provider")
	d.live(func() {
		state := d.state()
		c := newCluster(s, state["bay_cluster.prod"])
		c.checkReady(t, 3, 8)
		c.deployWeb(t)
		c.checkVersion(t, versions.Default.Release)
		c.checkKubectl(t)
		eventually(t, "the service", func() error {
			answer, err := state["bay_service.web"].http(80, "/name")(t.Context())
			if err == nil && !strings.HasPrefix(answer, "web-") {
				t.Errorf("the service answers %q", answer)
			}
			return err
		})
	})
}

func orNil(text string) any {
	if text == "" {
		return nil
	}
	return text
}
