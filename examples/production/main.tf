# A module for production: three masters, nodes spread over zones and without floating IPs, and a load balancer in front of the workers.

terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster" "this" {
  name         = var.name
  template     = var.template
  master_count = 3
  node_count   = var.node_count
  node_groups  = var.node_groups

  floating_ip_enabled = false
  deletion_protection = var.deletion_protection
  key_storage         = var.key_storage
  api_proxy_url       = var.api_proxy_url

  labels = {
    availability_zone             = join(",", var.zones)
    master_lb_floating_ip_enabled = true
    master_lb_allowed_cidrs       = join(",", var.api_allowed_cidrs)
    nodeport_allowed_cidrs        = var.nodeport_allowed_cidrs
    auto_healing_enabled          = true
  }
}

resource "bay_service" "ingress" {
  name                = "${var.name}-ingress"
  subnet_id           = bay_cluster.this.subnet_id
  endpoints           = [for node in bay_cluster.this.nodes : node.private_address if node.group == "worker"]
  ports               = [for port, node_port in var.ingress_ports : { port = tonumber(port), target_port = node_port }]
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}
