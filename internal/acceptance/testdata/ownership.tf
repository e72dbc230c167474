variable "cloud" { default = null }

provider "bay" {
  cloud = var.cloud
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
  wait_for_ready = false
  allow_replace  = true

  lifecycle {
    create_before_destroy = true
  }
}
