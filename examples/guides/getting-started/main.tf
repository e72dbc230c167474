terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

# A template holds the settings that clusters share. It creates nothing in the cloud.
resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes" # the container orchestration engine
  image         = "ubuntu-24.04"
  flavor        = "m1.small"  # for the workers
  master_flavor = "m1.medium" # kubeadm requires two cores

  # If your cloud has several external networks, name one:
  # external_network_id = "public"
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}

output "kubeconfig" {
  value     = bay_cluster.prod.kubeconfig.raw_config
  sensitive = true
}
