terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.large" # was m1.small, so every worker is replaced
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 6

  rollout = {
    max_surge       = 2     # extra workers during the update; the default is 1
    max_unavailable = 0     # workers that the group may be short of
    drain_timeout   = "20m" # for each node; the default is 10m
  }
}
