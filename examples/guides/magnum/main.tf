terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

moved {
  from = openstack_containerinfra_clustertemplate_v1.k8s
  to   = bay_cluster_template.k8s
}

resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "ubuntu-24.04" # was Fedora CoreOS
  flavor              = "m1.small"
  master_flavor       = "m1.medium"
  external_network_id = "public"
  network_driver      = "flannel"
  master_lb_enabled   = true
  labels              = { kube_tag = "v1.36.8" }
}

resource "bay_cluster" "prod" {
  name         = "prod"
  template     = bay_cluster_template.k8s.spec # was cluster_template_id
  master_count = 3
  node_count   = 3
}
