variable "insecure_registry" {}
variable "master_count" { default = 1 }
variable "s3" { default = null }
variable "rotation" { default = null }
variable "restore" { default = null }

resource "bay_cluster_template" "test" {
  name                = var.name
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  insecure_registry   = var.insecure_registry
  labels              = var.labels
}

resource "bay_cluster" "test" {
  name                 = var.name
  template             = bay_cluster_template.test.spec
  master_count         = var.master_count
  node_count           = 0
  s3_credential        = var.s3
  secrets_key_rotation = var.rotation
  restore              = var.restore
}
