variable "network_driver" {}
variable "insecure_registry" { default = null }
variable "pre_join_commands" { default = null }
variable "node_count" { default = 2 }
variable "more_labels" { default = {} }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  floating_ip_enabled = false
  network_driver      = var.network_driver
  insecure_registry   = var.insecure_registry
  pre_join_commands   = var.pre_join_commands
  labels              = merge(var.labels, { master_lb_floating_ip_enabled = true }, var.more_labels)
}

resource "bay_cluster" "test" {
  name       = var.name
  template   = bay_cluster_template.test.spec
  node_count = var.node_count
}
