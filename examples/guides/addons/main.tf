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
  name        = "prod"
  template    = bay_cluster_template.k8s.spec
  node_count  = 2
  node_labels = { role = "ingress" } # Traefik runs on workers with this label

  labels = {
    ingress_controller        = "traefik"
    prometheus_monitoring     = true
    network_policy_controller = "kube-router"
  }
}

# One public address for all Ingresses.
resource "bay_service" "ingress" {
  name                = "prod-ingress"
  subnet_id           = bay_cluster.prod.subnet_id
  endpoints           = bay_cluster.prod.node_private_addresses
  ports               = [{ port = 80 }, { port = 443 }]
  health_check        = { type = "TCP" }
  external_network_id = "public"
}
