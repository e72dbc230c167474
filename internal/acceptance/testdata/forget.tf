removed {
  from = bay_cluster.test
  lifecycle { destroy = false }
}
