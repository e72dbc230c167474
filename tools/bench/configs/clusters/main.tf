terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "clusters" {}
variable "api_proxy_url" {}

resource "bay_cluster" "bench" {
  count         = var.clusters
  name          = format("bench-%02d", count.index)
  template      = { coe = "kubernetes", image = "node", flavor = "m1.medium", master_flavor = "m1.medium" }
  master_count  = 3
  node_count    = 7
  api_proxy_url = var.api_proxy_url
}
