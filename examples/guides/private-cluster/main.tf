terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name                = "prod"
  template            = bay_cluster_template.k8s.spec
  node_count          = 2
  floating_ip_enabled = false

  # A proxy that reaches the nodes' subnet. Leave it out if this machine does.
  api_proxy_url = "socks5://127.0.0.1:1080"
}

output "kubeconfig" {
  value     = bay_cluster.prod.kubeconfig.raw_config
  sensitive = true
}
