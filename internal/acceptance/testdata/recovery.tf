variable "directory" { type = string }
variable "request" { type = string }
variable "node_count" { default = 1 }
variable "snapshots" { default = 0 }
variable "snapshot_url" { default = null }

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
  master_count = 3
  node_count   = var.node_count
  key_storage  = "barbican"
  restore = var.snapshot_url == null ? null : {
    snapshot_url = var.snapshot_url
    sha256       = filesha256("${var.directory}/latest.db")
  }
}

resource "bay_cluster_certificate" "test" {
  authority        = bay_cluster.test.authority
  cert_request_pem = var.request
}

resource "bay_cluster_snapshot" "test" {
  count     = var.snapshots
  authority = bay_cluster.test.authority
  directory = var.directory
}
