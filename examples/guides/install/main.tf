terraform {
  required_providers {
    bay = { source = "terraform.local/local/bay" }
  }
}

data "bay_engines" "all" {}

output "default_kubernetes_version" {
  value = data.bay_engines.all.engines["kubernetes"].labels["kube_tag"].default
}
