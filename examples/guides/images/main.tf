terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

resource "bay_cluster_template" "k8s" {
  name               = "k8s"
  coe                = "kubernetes"
  image              = "ubuntu-24.04"
  flavor             = "m1.small"
  master_flavor      = "m1.medium"
  docker_volume_size = 50 # GiB for container images
  keypair_id         = "ops"
  labels             = { ssh_allowed_cidrs = "192.0.2.0/24" }

  files = [{
    path    = "/etc/sysctl.d/90-search.conf"
    content = "vm.max_map_count = 262144\n"
  }]
  pre_join_commands = ["sysctl --load /etc/sysctl.d/90-search.conf"]
}

resource "bay_cluster" "prod" {
  name       = "prod"
  template   = bay_cluster_template.k8s.spec
  node_count = 2
}
