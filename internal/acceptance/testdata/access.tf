variable "issuer_ca" {}
variable "request" {}
variable "admin_rotation" { default = null }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  extra_ca_bundle     = file(var.issuer_ca)
  labels              = var.labels
}

resource "bay_cluster" "test" {
  name           = var.name
  template       = bay_cluster_template.test.spec
  node_count     = 0
  admin_rotation = var.admin_rotation
}

resource "bay_cluster_certificate" "test" {
  authority        = bay_cluster.test.authority
  cert_request_pem = var.request
  private_key_file = "rescuer.key"
}
