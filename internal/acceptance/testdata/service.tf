variable "subnet" { type = string }
variable "endpoints" { type = list(string) }
variable "target_port" { default = 9000 }
variable "tcp" { default = true }
variable "more_ports" { default = [] }
variable "health_check" { default = null }
variable "floating_ip" { default = null }
variable "session_affinity" { default = null }
variable "proxy_protocol" { default = null }
variable "source_ranges" { default = null }
variable "client_idle_timeout" { default = null }

resource "bay_service" "test" {
  name                = var.name
  subnet_id           = var.subnet
  endpoints           = var.endpoints
  health_check        = var.health_check
  external_network_id = var.external_network
  floating_ip         = var.floating_ip
  session_affinity    = var.session_affinity
  proxy_protocol      = var.proxy_protocol
  source_ranges       = var.source_ranges
  client_idle_timeout = var.client_idle_timeout

  ports = concat([for port in [
    { port = 8888, target_port = 8000, protocol = "TCP" },
    { port = 9999, target_port = var.target_port, protocol = "TCP" },
  ] : port if var.tcp], var.more_ports)
}
