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
  key_storage = "barbican"

  labels = {
    certificate_lifetime     = "8760h" # one year; the default is five
    certificate_renew_before = "2160h" # 90 days
  }
}

# With the keys in Barbican, the cluster's kubeconfig attribute has no client
# credentials. Configure the kubernetes or helm provider from this instead.
ephemeral "bay_cluster_kubeconfig" "admin" {
  authority = bay_cluster.prod.authority
  user      = "terraform"
  groups    = ["kubeadm:cluster-admins"]
}
