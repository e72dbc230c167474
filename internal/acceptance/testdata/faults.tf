variable "node_count" { default = 1 }

provider "bay" {
  audit_log = "audit.jsonl"
}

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
  node_count     = var.node_count
  delete_volumes = true
}

resource "bay_service" "test" {
  name                = "${var.name}-web"
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 80, target_port = 30080 }]
  endpoints           = bay_cluster.test.node_private_addresses
  external_network_id = var.external_network
}

output "cluster" {
  value = { id = bay_cluster.test.id, subnet = bay_cluster.test.subnet_id, health = bay_cluster.test.health_status }
}
