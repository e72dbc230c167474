variable "master_count" { default = 1 }
variable "node_count" { default = 1 }
variable "floating_ip_enabled" { default = true }
variable "proxy" { default = null }
variable "insecure_registry" { default = null }
variable "pre_join_commands" { default = null }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  floating_ip_enabled = var.floating_ip_enabled
  network_driver      = "flannel"
  http_proxy          = var.proxy
  https_proxy         = var.proxy
  insecure_registry   = var.insecure_registry
  pre_join_commands   = var.pre_join_commands
  labels              = merge({ nodeport_allowed_cidrs = "0.0.0.0/0" }, var.labels)
}

resource "bay_cluster" "test" {
  name         = var.name
  template     = bay_cluster_template.test.spec
  master_count = var.master_count
  node_count   = var.node_count
}
