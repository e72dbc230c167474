resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "kube-1.36" # every reference takes a name or an ID
  flavor              = "m1.small"
  master_flavor       = "m1.medium"
  external_network_id = "public"
  network_driver      = "flannel"
  floating_ip_enabled = false # none for nodes; the label below keeps one for the API

  labels = {
    kube_tag                      = "v1.36.8"
    fixed_subnet_cidr             = "10.0.0.0/22"
    master_lb_floating_ip_enabled = true
  }
}
