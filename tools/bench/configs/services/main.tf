# Each service has the objects of ../general-service.
terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "subnet_id" {}
variable "services" { default = 1 }

resource "bay_service" "bench" {
  count        = var.services
  name         = format("bench-%03d", count.index)
  subnet_id    = var.subnet_id
  ports        = [for i in range(5) : { name = "p${i}", port = 8000 + i, target_port = 9000 + i }]
  endpoints    = [for i in range(10) : cidrhost("10.9.0.0/24", 100 + i)]
  health_check = { type = "TCP" }
}
