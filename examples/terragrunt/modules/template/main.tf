terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "name" { type = string }
variable "image" { type = string }
variable "flavor" { type = string }
variable "master_flavor" { type = string }
variable "external_network" { type = string }
variable "labels" { type = map(string) }

resource "bay_cluster_template" "this" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  labels              = var.labels
}

output "spec" {
  value     = bay_cluster_template.this.spec
  sensitive = true # for its files and commands
}
