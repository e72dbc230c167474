variable "rebuild" { default = null }

resource "bay_cluster" "test" {
  name = var.name
  template = {
    coe                 = "kubernetes"
    image               = var.image
    flavor              = var.flavor
    master_flavor       = var.master_flavor
    external_network_id = var.external_network
    labels              = var.labels
  }
  node_count = 2
  rebuild    = var.rebuild
}

resource "bay_service" "test" {
  name                = var.name
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  endpoints           = bay_cluster.test.node_private_addresses
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}
