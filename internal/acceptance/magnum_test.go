package acceptance

import "testing"

// magnumState has a template as terraform-provider-openstack stores it.
const magnumState = `{"version": 4, "serial": 1, "lineage": "magnum", "resources": [{
	"mode": "managed", "type": "openstack_containerinfra_clustertemplate_v1", "name": "test", "provider": "provider[\"terraform.local/local/bay\"]",
	"instances": [{"schema_version": 0, "attributes": {"id": "1", "name": "k8s", "coe": "kubernetes", "image": "fedora-coreos"}}]}]}`

func TestAccMagnumConfiguration(t *testing.T) {
	d := newDesk(newScenario(t, "magnum.tf"))
	noError(t, d.Write("terraform.tfstate", []byte(magnumState)))
	contains(t, "the plan", d.succeed("plan"), "moved from openstack_containerinfra_clustertemplate_v1.test", "1 to add, 1 to change, 0 to destroy")
	d.live(func() { equal(t, "health_status", d.output("health_status"), "HEALTHY") })
}
