variable "master_count" { default = 1 }
variable "node_count" { default = 2 }
variable "node_groups" { default = {} }
variable "nodes_to_remove" { default = null }
variable "rebuild" { default = null }
variable "rollout" { default = null }
variable "ca_rotation" { default = null }
variable "downstream" { default = true }
variable "floating_ip_enabled" { default = false }
variable "repair" { default = null }
variable "protected" { default = null }
variable "pre_join_commands" { default = null }
variable "key_storage" { default = null }
variable "keys" { default = null }
variable "restore" { default = null }
variable "snapshots" { default = 0 }
variable "visitors" { default = 0 }
variable "request" { type = string }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  floating_ip_enabled = var.floating_ip_enabled
  pre_join_commands   = var.pre_join_commands
  labels              = merge(var.labels, { master_lb_floating_ip_enabled = true })
}

resource "bay_cluster" "test" {
  name            = var.name
  template        = bay_cluster_template.test.spec
  master_count    = var.master_count
  node_count      = var.node_count
  node_groups     = var.node_groups
  nodes_to_remove = var.nodes_to_remove
  rebuild         = var.rebuild
  rollout         = var.rollout
  ca_rotation     = var.ca_rotation
  repair          = var.repair
  key_storage     = var.key_storage
  keys_wo         = var.keys
  restore         = var.restore

  deletion_protection = var.protected
}

resource "bay_service" "test" {
  name                = var.name
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  endpoints           = bay_cluster.test.node_private_addresses
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}

resource "bay_cluster_certificate" "test" {
  authority        = bay_cluster.test.authority
  keys_wo          = var.keys
  cert_request_pem = var.request
}

resource "bay_cluster_snapshot" "test" {
  count     = var.snapshots
  authority = bay_cluster.test.authority
  directory = abspath("snapshots")
}

ephemeral "bay_cluster_kubeconfig" "visitor" {
  count     = var.visitors
  authority = bay_cluster.test.authority
  user      = "visitor"
  groups    = ["kubeadm:cluster-admins"]
  lifetime  = "1h"
}

# A provisioner is the one way for an ephemeral value to reach the test.
resource "terraform_data" "visitor" {
  count = var.visitors

  provisioner "local-exec" {
    command     = "printenv TEXT >visitor.yaml"
    environment = { TEXT = ephemeral.bay_cluster_kubeconfig.visitor[0].raw_config }
  }
}

provider "kubernetes" {
  host                   = bay_cluster.test.kubeconfig.host
  cluster_ca_certificate = bay_cluster.test.kubeconfig.cluster_ca_certificate
  client_certificate     = bay_cluster.test.kubeconfig.client_certificate
  client_key             = bay_cluster.test.kubeconfig.client_key
}

resource "kubernetes_config_map_v1" "downstream" {
  count = var.downstream ? 1 : 0
  metadata { name = "downstream" }
  data = { version = bay_cluster.test.coe_version }
}
