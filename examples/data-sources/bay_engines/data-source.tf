data "bay_engines" "all" {}

output "default_version" {
  value = data.bay_engines.all.engines["kubernetes"].labels["kube_tag"].default
}
