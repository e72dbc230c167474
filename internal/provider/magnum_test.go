package provider_test

import (
	"fmt"
	"strings"
	"testing"
)

// magnumState is shaped as terraform-provider-openstack stores it.
const magnumState = `{"version": 4, "serial": 1, "lineage": "magnum", "resources": [{
	"mode": "managed", "type": %q, "name": "old", "provider": "provider[\"terraform.local/local/bay\"]",
	"instances": [{"schema_version": 0, "attributes": {
		"id": "b9a45c5c-cd03-4958-82aa-b80bf93cb922", "name": "k8s", "coe": "kubernetes", "image": "node", "flavor": "m1.small", "master_flavor": "",
		"apiserver_port": 0, "cluster_distro": "ubuntu", "dns_nameserver": "", "docker_volume_size": 0, "floating_ip_enabled": false,
		"master_lb_enabled": true, "hidden": false, "labels": {"kube_tag": "v1.34.3"}, "network_driver": "flannel", "server_type": "vm",
		"region": "RegionOne", "project_id": "p", "created_at": "2024-01-01T00:00:00Z", "timeouts": null
	}}]}]}`

func TestMovedBlockCarriesAMagnumTemplateOver(t *testing.T) {
	s := newShell(t)
	s.write("terraform.tfstate", fmt.Sprintf(magnumState, "openstack_containerinfra_clustertemplate_v1"))
	s.write("main.tf", `
		moved {
			from = openstack_containerinfra_clustertemplate_v1.old
			to   = bay_cluster_template.k8s
		}
		resource "bay_cluster_template" "k8s" {
			name                = "k8s"
			coe                 = "kubernetes"
			image               = "node"
			flavor              = "m1.small"
			network_driver      = "flannel"
			server_type         = "vm"
			floating_ip_enabled = false
			master_lb_enabled   = true
			labels              = { kube_tag = "v1.34.3" }
		}`)
	out := s.succeeds("apply", "-auto-approve")
	s.said(out, "has moved to", "0 added, 0 changed, 0 destroyed")
	s.said(out, "The API has a floating IP by default here")
	s.equal("the spec", s.value("", "bay_cluster_template.k8s.spec.image"), `"node"`)
}

func TestAMagnumClusterIsNotAdopted(t *testing.T) {
	s := newShell(t)
	s.write("terraform.tfstate", fmt.Sprintf(magnumState, "openstack_containerinfra_cluster_v1"))
	s.write("main.tf", s.config("", "")+"moved {\nfrom = openstack_containerinfra_cluster_v1.old\nto = bay_cluster.prod\n}")
	s.applyFails("cannot be adopted", "build a bay_cluster beside it")
}

func TestARenamedMagnumConfigurationSaysWhatToChangeAndThenApplies(t *testing.T) {
	s := newShell(t)
	config := s.provider() + fmt.Sprintf(`
		resource "bay_cluster_template" "k8s" {
			name                  = "k8s"
			coe                   = "kubernetes"
			image                 = "node"
			flavor                = "m1.small"
			master_flavor         = "m1.medium"
			keypair_id            = "ops"
			dns_nameserver        = "192.0.2.53"
			network_driver        = "flannel"
			server_type           = "vm"
			master_lb_enabled     = true
			floating_ip_enabled   = false
			tls_disabled          = false
			docker_storage_driver = "overlay2"
			docker_volume_size    = 10
			volume_driver         = "cinder"
			labels = {
				kube_tag                 = "v1.34.3"
				monitoring_enabled       = "false"
				kube_dashboard_enabled   = "true"
				heat_container_agent_tag = "wallaby"
			}
		}
		resource "bay_cluster" "prod" {
			name                = "prod"
			cluster_template_id = bay_cluster_template.k8s.id
			master_count        = 3
			node_count          = 2
			keypair             = "ops"
			merge_labels        = true
			create_timeout      = 60
			api_proxy_url       = %q
		}`, s.ProxyURL())
	for _, step := range []struct{ from, to, remedy string }{
		{`heat_container_agent_tag = "wallaby"`, "", "pre_join_commands"},
		{"cluster_template_id = bay_cluster_template.k8s.id", "template = bay_cluster_template.k8s.spec", "Write `template = bay_cluster_template.<name>.spec`"},
	} {
		s.write("main.tf", config)
		s.applyFails(step.remedy)
		config = strings.Replace(config, step.from, step.to, 1)
	}
	s.write("main.tf", config)
	s.said(s.succeeds("apply", "-auto-approve"), "switch on the Cinder volume driver", "switch on the dashboard")
	s.equal("servers", len(s.Servers()), 5)
}
