variable "node_count" { default = 2 }
variable "protected" { default = true }
variable "kubelet_options" { default = "" }

# A new generation makes the count unknown to the plan.
variable "generation" { default = 0 }

resource "terraform_data" "count" {
  input            = var.node_count
  triggers_replace = var.generation
}

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    floating_ip_enabled = true
    labels              = var.labels
  }
  node_count          = terraform_data.count.output
  node_groups         = { late = { node_count = 1, labels = { kubelet_options = var.kubelet_options } } }
  deletion_protection = var.protected
}

resource "bay_service" "test" {
  name                = var.name
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  endpoints           = bay_cluster.test.node_private_addresses
  external_network_id = var.external_network
}
