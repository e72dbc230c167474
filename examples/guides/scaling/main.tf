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
  node_count = 4 # the default group, which is named "worker"

  node_group {
    name        = "batch"
    node_count  = 2
    flavor      = "m1.xlarge"
    labels      = { boot_volume_size = 200 } # options of the provider
    node_labels = { workload = "batch" }     # Kubernetes labels
    node_taints = ["workload=batch:NoSchedule"]
  }
}
