terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "alice_csr" {
  description = "Alice's certificate signing request, in PEM."
  type        = string
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}

resource "bay_cluster_certificate" "alice" {
  authority        = bay_cluster.prod.authority
  cert_request_pem = var.alice_csr
  private_key_file = "alice.key"
  lifetime         = "2160h"
}

output "alice_kubeconfig" {
  value = bay_cluster_certificate.alice.kubeconfig
}
