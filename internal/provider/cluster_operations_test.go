package provider_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
)

var (
	wholeKubeconfig   = planned("kubeconfig", knownvalue.MapPartial(map[string]knownvalue.Check{"raw_config": knownvalue.NotNull(), "client_key": knownvalue.NotNull()}))
	keylessKubeconfig = is("kubeconfig", knownvalue.MapPartial(map[string]knownvalue.Check{"host": knownvalue.NotNull(), "raw_config": knownvalue.Null()}))
)

func TestEditingATemplateRollsItsClusterWithTheCredentialsKnown(t *testing.T) {
	w := newWorld(t)
	config := func(version, cluster string) string {
		return w.config(`labels = { kube_tag = "`+version+`" }`, cluster)
	}
	w.run(
		resource.TestStep{Config: config("v1.34.3", "node_count = 2")},
		resource.TestStep{Config: config("v1.33.4", "node_count = 2"), ExpectError: says("cannot be downgraded")},
		resource.TestStep{
			Config: config("v1.35.12", "rollout = { max_surge = 0 }"),
			ConfigPlanChecks: before(plancheck.ResourceActionUpdate, wholeKubeconfig, planned("authority", knownvalue.NotNull()),
				planned("coe_version", knownvalue.StringExact("v1.35.12")), planned("changes", texts(
					"save a snapshot of etcd at v1.34.3, in the user's cache folder",
					"replace master prod-master-0: kube_tag v1.34.3 to v1.35.12; prod-master-10 takes its place",
					"replace worker prod-worker-0: kube_tag v1.34.3 to v1.35.12",
					"remove worker prod-worker-1: it is among the emptiest, with 0 pods",
				))),
			ConfigStateChecks: []statecheck.StateCheck{is("nodes", knownvalue.ListSizeExact(2)), is("health_status", knownvalue.StringExact("HEALTHY"))},
		},
	)
}

func TestProtectedClusterIsNeitherDestroyedNorReplaced(t *testing.T) {
	w := newWorld(t)
	protected := w.config("", "deletion_protection = true")
	w.run(
		resource.TestStep{Config: protected},
		resource.TestStep{Config: w.provider(), PlanOnly: true, ExpectError: says("is protected")},
		resource.TestStep{Config: w.config("apiserver_port = 8443", "allow_replace = true"), PlanOnly: true, ExpectError: says("is protected")},
		// The provider's own arguments touch nothing that runs.
		resource.TestStep{
			Config:           w.config("", "wait_for_ready = false\nallow_replace = true\ncreate_timeout = 5\nregion = \"RegionOne\""),
			ConfigPlanChecks: before(plancheck.ResourceActionUpdate, planned("status", knownvalue.StringExact("CREATE_COMPLETE"))),
		},
	)
}

func TestImportedClusterPlansNothing(t *testing.T) {
	w := newWorld(t)
	template := `
	resource "bay_cluster_template" "k8s" {
		name   = "k8s"
		coe    = "kubernetes"
		image  = "node"
		labels = { kube_tag = "v1.33.0" }
	}
	`
	config := w.provider() + template + `resource "bay_cluster" "prod" {
		name        = "prod"
		template    = bay_cluster_template.k8s.spec
		labels      = { kube_tag = "v1.34.1" }
		node_groups = { big = { node_count = 1, node_taints = ["a:NoSchedule"], flavor = null }, unwanted = null }
		rollout     = { max_surge = 2 }
		timeouts { update = "2h" }
	}
	`
	w.run(
		resource.TestStep{Config: config},
		resource.TestStep{Config: w.provider() + template + fmt.Sprintf("removed {\nfrom = %s\nlifecycle { destroy = false }\n}", prod)},
		resource.TestStep{
			Config:            config + fmt.Sprintf("import {\nto = %s\nid = \"prod\"\n}", prod),
			ConfigPlanChecks:  before(plancheck.ResourceActionNoop),
			ConfigStateChecks: []statecheck.StateCheck{is("nodes", knownvalue.ListSizeExact(3)), keylessKubeconfig},
		},
	)
}
