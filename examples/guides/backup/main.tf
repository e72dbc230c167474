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
  name         = "prod"
  template     = bay_cluster_template.k8s.spec
  master_count = 3
  node_count   = 3
  labels       = { backup_storage = "swift" }
}
