terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

import {
  to = bay_cluster.prod
  id = "prod" # the cluster's name or ID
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
  node_count = 2
}
