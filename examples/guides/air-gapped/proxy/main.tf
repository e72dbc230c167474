terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "proxy_credentials" {
  description = "user:password, if the proxy requires them."
  type        = string
  default     = null
  sensitive   = true
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
  http_proxy    = "http://proxy.example.com:3128"
  https_proxy   = "http://proxy.example.com:3128"
  no_proxy      = "registry.example.com" # the cluster's own ranges and domain are added
}

resource "bay_cluster" "prod" {
  name              = "prod"
  template          = bay_cluster_template.k8s.spec
  node_count        = 2
  proxy_credentials = var.proxy_credentials
}
