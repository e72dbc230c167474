terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "swarm" {
  name          = "swarm"
  coe           = "swarm"
  image         = "debian-12"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "apps" {
  name         = "apps"
  template     = bay_cluster_template.swarm.spec
  master_count = 3
  node_count   = 4
  node_labels  = { tier = "web" }
}

output "docker" {
  value     = bay_cluster.apps.docker_client
  sensitive = true
}
