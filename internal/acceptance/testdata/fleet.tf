variable "master_count" { default = 1 }
variable "node_count" { default = 1 }
variable "node_groups" { default = {} }
variable "rollout" { default = null }
variable "ca_rotation" { default = null }
variable "insecure_registry" { type = string }
variable "pre_join_commands" { type = list(string) }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  floating_ip_enabled = false
  insecure_registry   = var.insecure_registry
  pre_join_commands   = var.pre_join_commands
  labels              = merge(var.labels, { master_lb_floating_ip_enabled = true })
}

resource "bay_cluster" "test" {
  name         = var.name
  template     = bay_cluster_template.test.spec
  master_count = var.master_count
  node_count   = var.node_count
  node_groups  = var.node_groups
  rollout      = var.rollout
  ca_rotation  = var.ca_rotation
}

resource "bay_service" "test" {
  name                = var.name
  cluster_id          = bay_cluster.test.id
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}
