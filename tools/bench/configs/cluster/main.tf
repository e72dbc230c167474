# The objects of ../general-cluster, and with a real image a working cluster.
terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "masters" { default = 3 }
variable "workers" { default = 8 }
variable "image" { default = "noop" }
variable "flavor" { default = "m1.tiny" }
variable "worker_flavor" { default = null }
variable "ca_rotation" { default = null }
variable "labels" { default = {} }
variable "driver" { default = null }
variable "registry" { default = null }
variable "groups" { default = null }
variable "rollout" { default = null }
variable "wait" { default = false }
variable "api_proxy_url" { default = null }

resource "bay_cluster" "bench" {
  name = "bench"
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = coalesce(var.worker_flavor, var.flavor)
    master_flavor       = var.flavor
    external_network_id = "public"
    floating_ip_enabled = false
    network_driver      = var.driver
    insecure_registry   = var.registry
    labels              = merge({ fixed_subnet_cidr = "10.0.0.0/22", master_lb_floating_ip_enabled = true }, var.labels)
  }
  master_count   = var.masters
  node_count     = var.workers
  node_groups    = var.groups
  rollout        = var.rollout
  ca_rotation    = var.ca_rotation
  wait_for_ready = var.wait
  api_proxy_url  = var.api_proxy_url
}

output "servers" {
  value = { for node in bay_cluster.bench.nodes : node.name => node.server_id }
}

output "kubeconfig" {
  value     = bay_cluster.bench.kubeconfig.raw_config
  sensitive = true
}
