terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "node" {
  description = "The node to restart."
  type        = string
  default     = "prod-worker-0"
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
}

action "bay_node_restart" "one" {
  config {
    record = bay_cluster.prod.record
    node   = var.node
  }
}

action "bay_cluster_repair" "now" {
  config {
    record = bay_cluster.prod.record
  }
}

action "bay_cluster_snapshot" "now" {
  config {
    record    = bay_cluster.prod.record
    directory = "backups"
  }
}
