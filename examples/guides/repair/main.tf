terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 3

  labels = {
    auto_healing_enabled = true
    auto_healing_delay   = "15m"

    # A released provider needs no such label.
    bay_agent_image = "registry.example.com/platform/bay-agent"
  }
}

output "health_status" {
  value = bay_cluster.prod.health_status
}
