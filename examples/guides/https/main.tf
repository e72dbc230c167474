terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "certificate" {
  description = "The certificate in PEM, followed by those of its issuers."
  type        = string
}

variable "private_key" {
  description = "Its key in PEM."
  type        = string
  ephemeral   = true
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

resource "bay_service" "web" {
  name                = "web"
  cluster_id          = bay_cluster.prod.id
  subnet_id           = bay_cluster.prod.subnet_id
  external_network_id = "public"

  ports         = [{ port = 443, protocol = "TERMINATED_HTTPS", target_port = 30080 }]
  certificates  = [{ certificate = var.certificate, private_key_wo = var.private_key }]
  http_redirect = true

  routes = [
    { host = "www.example.com", path = "/api", target_port = 30081 },
    { host = "shop.example.com", target_port = 30082 },
  ]
}
