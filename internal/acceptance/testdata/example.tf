variable "snapshots" { type = string }

resource "bay_network_driver" "fast" {
  driver = "flannel"
  labels = { flannel_backend = "host-gw" }
}

resource "bay_cluster_template" "k8s" {
  name                = "k8s"
  coe                 = "kubernetes"
  image               = var.image
  flavor              = var.flavor
  master_flavor       = var.master_flavor
  external_network_id = var.external_network
  network_driver_spec = bay_network_driver.fast.spec
  labels              = merge(var.labels, { fixed_subnet_cidr = "10.0.0.0/22" })
}

resource "bay_cluster" "test" {
  name           = var.name
  template       = bay_cluster_template.k8s.spec
  master_count   = 1
  node_count     = 1
  node_groups    = { big = { node_count = 1, flavor = var.master_flavor } }
  wait_for_ready = true
}

resource "bay_cluster_snapshot" "test" {
  authority = bay_cluster.test.authority
  directory = var.snapshots
}
