# A whole cluster, which "make demo" builds and destroys.

terraform {
  required_version = ">= 1.11"
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

provider "bay" {}

resource "bay_network_driver" "flannel" {
  driver = "flannel"
  labels = { flannel_backend = "vxlan" }
}

resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  network_driver_spec = bay_network_driver.flannel.spec
  labels              = var.labels
}

resource "bay_cluster" "this" {
  name          = var.name
  template      = bay_cluster_template.k8s.spec
  master_count  = 1
  node_count    = 2
  api_proxy_url = var.api_proxy_url
}
