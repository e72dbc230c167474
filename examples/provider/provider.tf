terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

# Authenticates as the openstack client does: OS_CLOUD, the OS_* variables, or cloud = "...".
provider "bay" {}

resource "bay_cluster_template" "k8s" {
  name  = "k8s"
  coe   = "kubernetes"
  image = "kube-1.36"
}

resource "bay_cluster" "dev" {
  name          = "dev"
  template      = bay_cluster_template.k8s.spec
  master_flavor = "m1.medium"
  node_count    = 2
}

output "kubeconfig" {
  value     = bay_cluster.dev.kubeconfig.raw_config
  sensitive = true
}
