resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "kube-1.36"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name         = "prod"
  template     = bay_cluster_template.k8s.spec
  master_count = 3
  node_count   = 8

  node_groups = {
    big = { node_count = 2, flavor = "m1.large" }
  }

  labels = {
    master_lb_allowed_cidrs = "192.0.2.0/24"
  }

  timeouts {
    create = "90m"
  }
}

# terraform output -raw kubeconfig > kubeconfig.yaml
output "kubeconfig" {
  value     = bay_cluster.prod.kubeconfig.raw_config
  sensitive = true
}
