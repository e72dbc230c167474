resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "kube-1.36" # every reference takes a name or an ID
  flavor              = "m1.small"
  master_flavor       = "m1.medium"
  external_network_id = "public"
  network_driver      = "flannel"

  labels = {
    kube_tag          = "v1.36.8"
    fixed_subnet_cidr = "10.0.0.0/22"
  }
}
