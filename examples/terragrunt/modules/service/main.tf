terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "name" { type = string }
variable "subnet_id" { type = string }
variable "endpoints" { type = set(string) }
variable "external_network" { type = string }

resource "bay_service" "web" {
  name                = "${var.name}-web"
  subnet_id           = var.subnet_id
  endpoints           = var.endpoints
  ports               = [{ port = 80, target_port = 30080 }]
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}

output "address" {
  value = bay_service.web.floating_ip
}
