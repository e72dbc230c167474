variable "coe" { default = "kubernetes" }
variable "node_groups" { default = null }
variable "insecure_registry" { default = null }
variable "security_groups" { default = null }
variable "sctp_port" { default = null }

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = var.coe
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    insecure_registry   = var.insecure_registry
    labels              = var.labels
  }
  node_count      = var.node_groups == null ? 1 : 0
  node_groups     = var.node_groups
  security_groups = var.security_groups
}

resource "bay_service" "test" {
  count                 = var.sctp_port == null ? 0 : 1
  name                  = var.name
  subnet_id             = bay_cluster.test.subnet_id
  ports                 = [{ protocol = "SCTP", port = 3868, target_port = var.sctp_port }]
  endpoints             = bay_cluster.test.node_private_addresses
  loadbalancer_provider = "ovn"
}
