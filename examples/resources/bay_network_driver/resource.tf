resource "bay_network_driver" "fast" {
  driver = "flannel"
  labels = {
    flannel_backend      = "host-gw"
    flannel_network_cidr = "10.200.0.0/16"
  }
}

resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = "kube-1.36"
  network_driver_spec = bay_network_driver.fast.spec
}
