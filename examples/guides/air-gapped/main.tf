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

  # If your mirrors have certificates from a private CA:
  # extra_ca_bundle = file("company-ca.pem")

  labels = {
    kube_tag                 = "v1.36.8"
    container_infra_prefix   = "registry.example.com/k8s/"
    kube_binary_mirror       = "https://mirror.example.com/kubernetes"
    containerd_binary_mirror = "https://mirror.example.com/containerd"
    apt_mirror               = "https://mirror.example.com/ubuntu"
  }
}

resource "bay_cluster" "prod" {
  name                = "prod"
  template            = bay_cluster_template.k8s.spec
  node_count          = 2
  fixed_subnet        = "office" # an existing subnet that reaches the mirrors
  floating_ip_enabled = false
}
