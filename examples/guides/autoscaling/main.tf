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
  name     = "prod"
  template = bay_cluster_template.k8s.spec

  labels = {
    auto_scaling_enabled = true
    min_node_count       = 2 # these two are for the default group
    max_node_count       = 10

    # A released provider needs no such label.
    bay_agent_image = "registry.example.com/platform/bay-agent"
  }

  node_group {
    name                = "batch"
    max_node_count      = 50 # from zero
    flavor              = "m1.medium"
    alternative_flavors = ["m1.large", "m1.xlarge"]
    node_taints         = ["batch=true:NoSchedule"]
  }
}

resource "bay_service" "ingress" {
  name                = "ingress"
  subnet_id           = bay_cluster.prod.subnet_id
  cluster_id          = bay_cluster.prod.id
  worker_group        = "worker"
  ports               = [{ port = 80, target_port = 30080 }]
  health_check        = { type = "TCP" }
  external_network_id = "public"
}
