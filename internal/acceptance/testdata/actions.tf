variable "node" {}
variable "replace" { default = [] }

action "bay_node_restart" "test" {
  config {
    record = bay_cluster.test.record
    node   = var.node
  }
}

action "bay_cluster_repair" "test" {
  config {
    record  = bay_cluster.test.record
    replace = var.replace
  }
}

action "bay_cluster_snapshot" "test" {
  config {
    record    = bay_cluster.test.record
    directory = "snapshots"
  }
}
