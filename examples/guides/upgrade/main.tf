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
  labels        = { kube_tag = "v1.37.3" } # was v1.35.12
}

resource "bay_cluster" "prod" {
  name         = "prod"
  template     = bay_cluster_template.k8s.spec
  master_count = 3
  node_count   = 3

  # Optional: this group stays on the old version until you remove its label.
  node_groups = {
    legacy = { labels = { kube_tag = "v1.35.12" } }
  }
}

output "version" {
  value = bay_cluster.prod.coe_version
}
