variable "subnet" { default = null }
variable "endpoints" { type = list(string) }
variable "manifest" { default = null }
variable "routes" { default = null }
variable "chains" { type = list(string) }
variable "octavia_provider" { default = null }
variable "keys" {
  type      = list(string)
  ephemeral = true
}

resource "bay_service" "test" {
  name                  = var.name
  subnet_id             = var.subnet
  endpoints             = var.endpoints
  external_network_id   = var.external_network
  loadbalancer_provider = var.octavia_provider
  manifest              = var.manifest
  ports                 = var.manifest == null ? [{ port = 443, protocol = "TERMINATED_HTTPS", target_port = 8000 }] : null
  routes                = var.routes
  http_redirect         = var.manifest == null ? true : null

  certificates = [for i, chain in var.chains : { certificate = chain, private_key_wo = var.keys[i] }]
}
