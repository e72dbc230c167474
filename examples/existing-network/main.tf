# A cluster on a subnet that exists already, and that it never changes or deletes.

terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "name" {
  description = "Name of the cluster, unique in its project."
  type        = string
}

variable "template" {
  description = "The spec of a bay_cluster_template."
  type        = any
}

variable "subnet" {
  description = "Name or ID of an IPv4 subnet with a router to the external network."
  type        = string
}

variable "api_floating_ip" {
  description = "An unassociated floating IP of the project, which outlives the cluster."
  type        = string
}

variable "api_proxy_url" {
  description = "Needed if this machine reaches floating IPs only through a proxy."
  type        = string
  default     = null
  sensitive   = true
}

resource "bay_cluster" "this" {
  name                = var.name
  template            = var.template
  fixed_subnet        = var.subnet
  floating_ip_enabled = false
  api_floating_ip     = var.api_floating_ip
  api_proxy_url       = var.api_proxy_url
}

output "api_address" {
  value = bay_cluster.this.api_address
}

output "health_status" {
  value = bay_cluster.this.health_status
}

output "subnet_id" {
  value = bay_cluster.this.subnet_id
}
