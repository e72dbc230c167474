package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
)

func TestSpecIsKnownAtPlanTimeAndNeedsNoCloud(t *testing.T) {
	step := func(backend string) resource.TestStep {
		at := tfjsonpath.New("spec").AtMapKey("network_driver_spec").AtMapKey("labels").AtMapKey("flannel_backend")
		return resource.TestStep{
			Config: fmt.Sprintf(`
				resource "bay_network_driver" "fast" {
					driver = "flannel"
					labels = { flannel_backend = %q }
				}
				resource "bay_cluster_template" "k8s" {
					name                = "k8s"
					coe                 = "kubernetes"
					image               = "anything"
					tls_disabled        = false
					network_driver_spec = bay_network_driver.fast.spec
				}`, backend),
			ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{
				plancheck.ExpectKnownValue("bay_cluster_template.k8s", at, knownvalue.StringExact(backend)),
			}},
		}
	}
	newWorld(t).run(step("vxlan"), step("host-gw"))
}

func TestSpecSurvivesJSONAndMayLackFields(t *testing.T) {
	w := newWorld(t)
	config := func(template string) string {
		return w.provider() + fmt.Sprintf(`
			resource "bay_cluster_template" "k8s" {
				name   = "k8s"
				coe    = "kubernetes"
				image  = "node"
				labels = { boot_volume_size = 20 }
			}
			resource "bay_cluster" "prod" {
				name           = "prod"
				template       = %s
				api_proxy_url  = %q
			}`, template, w.ProxyURL())
	}
	w.run(
		resource.TestStep{Config: config("bay_cluster_template.k8s.spec")},
		resource.TestStep{Config: config("jsondecode(jsonencode(bay_cluster_template.k8s.spec))"), PlanOnly: true},
		resource.TestStep{Config: config("{ for name, value in jsondecode(jsonencode(bay_cluster_template.k8s.spec)) : name => value if value != null }"), PlanOnly: true},
	)
}

func TestFilesAndCommandsCrossJSONToo(t *testing.T) {
	s := newShell(t)
	config := s.config("files = [{ path = \"/etc/motd\", content = \"hello\" }]\npre_join_commands = [\"true\"]", "")
	s.apply(config)
	servers := s.servers("")
	s.apply(strings.Replace(config, "bay_cluster_template.k8s.spec", "jsondecode(jsonencode(bay_cluster_template.k8s.spec))", 1))
	s.equal("the servers", s.servers(""), servers)
}
