terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "name" { type = string }
variable "template_json" { type = string }
variable "node_count" { type = number }

variable "api_proxy_url" {
  type      = string
  default   = null
  sensitive = true
}

resource "bay_cluster" "this" {
  name          = var.name
  template      = jsondecode(var.template_json)
  node_count    = var.node_count
  api_proxy_url = var.api_proxy_url
}

output "subnet_id" {
  value = bay_cluster.this.subnet_id
}

output "workers" {
  value = bay_cluster.this.node_private_addresses
}

output "kubeconfig" {
  value     = bay_cluster.this.kubeconfig.raw_config
  sensitive = true
}
