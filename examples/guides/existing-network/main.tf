terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

variable "api_floating_ip" {
  description = "Optional: an unassociated floating IP of the project, for the Kubernetes API."
  type        = string
  default     = null
}

resource "bay_cluster_template" "k8s" {
  name          = "k8s"
  coe           = "kubernetes"
  image         = "ubuntu-24.04"
  flavor        = "m1.small"
  master_flavor = "m1.medium"
}

resource "bay_cluster" "prod" {
  name            = "prod"
  template        = bay_cluster_template.k8s.spec
  node_count      = 2
  fixed_subnet    = "office" # a name or an ID
  api_floating_ip = var.api_floating_ip
}
