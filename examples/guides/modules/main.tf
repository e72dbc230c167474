terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "zones" {
  type = list(string)
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

module "prod" {
  source = "./modules/production"

  name              = "prod"
  template          = bay_cluster_template.k8s.spec
  zones             = var.zones
  api_allowed_cidrs = ["192.0.2.0/24"]
  external_network  = "public"
  node_groups       = { big = { node_count = 2, flavor = "m1.large" } }
}
