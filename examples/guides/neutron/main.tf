terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name           = "k8s"
  coe            = "kubernetes"
  image          = "ubuntu-24.04"
  flavor         = "m1.small"
  master_flavor  = "m1.medium"
  network_driver = "neutron"

  labels = {
    bay_agent_image = "registry.example.com/platform/bay-agent"
    bay_agent_tag   = "v1"
  }
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}
