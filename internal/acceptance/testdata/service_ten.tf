variable "subnet" { type = string }
variable "endpoints" { type = list(string) }

resource "bay_service" "test" {
  count               = 10
  name                = "${var.name}-${count.index}"
  subnet_id           = var.subnet
  ports               = [for n in range(10) : { port = 7000 + n, target_port = 8000 }]
  endpoints           = var.endpoints
  external_network_id = var.external_network
}
