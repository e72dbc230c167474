variable "insecure_registry" { default = null }
variable "node_count" { default = 1 }
variable "registry_enabled" { default = false }
variable "volume_driver" { default = null }
variable "rotation" { default = null }
variable "grafana_password" { default = null }
variable "more_labels" { default = {} }

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    insecure_registry   = var.insecure_registry
    registry_enabled    = var.registry_enabled
    volume_driver       = var.volume_driver
    floating_ip_enabled = true
    labels              = var.labels
  }
  node_count          = var.node_count
  node_labels         = { role = "edge" }
  labels              = var.more_labels
  credential_rotation = var.rotation
  grafana             = var.grafana_password == null ? null : { admin_password = var.grafana_password }
}
