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
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}

resource "bay_service" "web" {
  name                = "web"
  subnet_id           = bay_cluster.prod.subnet_id
  endpoints           = bay_cluster.prod.node_private_addresses
  ports               = [{ name = "http", port = 80, target_port = 30080 }]
  health_check        = { type = "TCP" }
  external_network_id = "public" # leave it out for an internal load balancer
}

output "address" {
  value = bay_service.web.floating_ip
}
