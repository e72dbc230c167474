variable "plain_subnet" { type = string }

# A folder with what kubectl has printed, once there is a cluster to ask.
variable "manifests" { default = null }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  labels              = var.labels
}

resource "bay_cluster" "test" {
  name       = var.name
  template   = bay_cluster_template.test.spec
  node_count = 2
}

resource "bay_service" "hcl" {
  name                = "${var.name}-hcl"
  subnet_id           = bay_cluster.test.subnet_id
  ports               = [{ port = 8888, target_port = 30800 }, { port = 9999, target_port = 30900 }]
  endpoints           = bay_cluster.test.node_private_addresses
  health_check        = { type = "TCP" }
  external_network_id = var.external_network
}

resource "bay_service" "nodes" {
  count               = var.manifests == null ? 0 : 1
  manifest            = file("${var.manifests}/nodes.yaml")
  subnet_id           = bay_cluster.test.subnet_id
  endpoints           = bay_cluster.test.node_private_addresses
  external_network_id = var.external_network
}

resource "bay_service" "plain" {
  count               = var.manifests == null ? 0 : 1
  manifest            = file("${var.manifests}/plain.yaml")
  subnet_id           = var.plain_subnet
  external_network_id = var.external_network
}
