terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "zones" {
  description = "Availability zones, from: openstack availability zone list --compute"
  type        = list(string)
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name                = "prod"
  template            = bay_cluster_template.k8s.spec
  master_count        = 3
  node_count          = 3
  deletion_protection = true

  labels = {
    availability_zone          = join(",", var.zones)
    master_server_group_policy = "anti-affinity"
    master_lb_allowed_cidrs    = "192.0.2.0/24" # include the machine that runs Terraform
    auto_healing_enabled       = true
  }
}
